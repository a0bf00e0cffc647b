"""The DCN's options beyond the printed model."""

import torch

from qa_lightning.models.dcn import DCN
from tests import reference
from tests.helpers import MODELS, SMALL_DCN, batch_of, random_source, small_model


def small_dcn(monkeypatch, **arguments):
    monkeypatch.setitem(MODELS, "variant", (DCN, SMALL_DCN | arguments))
    return small_model("variant")


def test_the_projected_encoder_is_one_lstm_and_a_tanh_layer_on_the_question(monkeypatch):
    model = small_dcn(monkeypatch, encoder="projected", hidden=7)
    plain = small_dcn(monkeypatch, encoder="plain", hidden=7)
    added = model.state_dict().keys() - plain.state_dict().keys()
    assert added == {"question_projection.weight", "question_projection.bias"}
    assert not model.encoder.filter
    batch = batch_of(random_source(0))
    torch.testing.assert_close(model(batch)[:2], reference.dcn(model, batch)[:2])
