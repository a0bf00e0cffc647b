"""int8 readers on ONNX Runtime, which answer without torch."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch

from qa_lightning import Reader
from qa_lightning.data import windows
from qa_lightning.data.vectors import open_vectors
from qa_lightning.errors import UserError
from qa_lightning.models import onnx_export
from qa_lightning.models.base import SpanModel
from qa_lightning.models.export import export_reader
from qa_lightning.models.onnx_network import OnnxNetwork
from tests.helpers import call, load, random_source, small_model

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def exported(toy_run, tmp_path_factory):
    export_reader(toy_run, folder := tmp_path_factory.mktemp("onnx") / "reader", onnx=True)
    return folder


@pytest.mark.parametrize("name", ["fc_dcn", "dcn", "mpcm_full", "dcn_fast"])
def test_the_graph_gives_the_models_scores_before_rounding_to_int8(name, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_export, "_quantize", shutil.copyfile)
    model, source = small_model(name, decode="length_prior").float().eval(), random_source(0)
    batch = source.arrays(windows.whole(source.encoded, np.arange(4)))
    expected = model.logits(batch, 0)
    onnx_export.write_graph(model, open_vectors("random", 8), tmp_path / "graph")
    graph = OnnxNetwork((tmp_path / "graph").read_bytes(), None, decode="length_prior")
    for ours, theirs in zip(graph.logits(batch, 0), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)


class Counts(SpanModel):
    def forward(self, batch):
        scores = self.embed(batch)[0][..., 0] * len(batch.passage[0])
        return self.single_guess(scores, scores, batch)


def test_a_model_that_a_trace_would_get_wrong_is_refused(tmp_path):
    vectors = open_vectors("random", 4)
    with pytest.raises(UserError, match=r"Counts can't be exported.*other lengths"):
        onnx_export.write_graph(Counts(vectors=vectors.recipe), vectors, tmp_path / "graph")


def test_it_scores_as_its_source_at_any_batch_size_and_trains_on(exported, toy_run, command, train):
    dev = toy_run / "dev.json.gz"
    scores = json.loads(command("evaluate", exported, dev, "--json", "--output", "all.json"))
    assert scores["f1"] == pytest.approx(load(toy_run / "metrics.json")["f1"], abs=0.5)
    command("evaluate", exported, dev, "--batch-size", 1, "--output", "each.json")
    assert load(Path("each.json")) == load(Path("all.json"))
    assert "F1" in command("evaluate", exported, toy_run, dev)
    train(f"init_from={exported}", "data=toy", "trainer.max_steps=1", "optim.lr=1e-9", "logger=csv",
          "trainer.precision=32", "out=more")  # fmt: skip
    assert load(Path("more/predictions.json")) == load(toy_run / "predictions.json")


def test_a_long_passage_is_read_in_windows(exported):
    passage = "Hugo sells tea. " * 400 + "Ada lives in Cape Town. " + "Hugo sells tea. " * 50
    (answer,) = Reader.load(exported).answer("Where does Ada live?", passage)
    assert answer.text == passage[answer.start : answer.end] == "Cape Town"


def test_a_damaged_graph_is_named(exported, tmp_path):
    graph = shutil.copytree(exported, tmp_path / "copy") / "model.onnx"
    graph.write_bytes(graph.read_bytes()[:-400] + bytes(400))
    with pytest.raises(UserError, match=r"model\.onnx is damaged"):
        Reader.load(graph.parent)


def test_answering_needs_only_what_the_small_install_has(exported):
    full, small = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "answer-only")
    )
    assert small["version"] == full["version"]
    assert set(small["dependencies"]) < set(full["dependencies"])
    without_training = (
        "import sys; from qa_lightning import cli, errors;"
        "sys.modules.update(dict.fromkeys(errors._LEFT_OUT)); cli.main()"
    )
    ask = [sys.executable, "-c", without_training, "ask"]
    asked = ["Where does Ada live?", "--passage", ROOT / "examples" / "passage.txt"]
    assert "[[Cape Town]]" in call(ask, exported, *asked, "--skim")
    torch.save({}, checkpoint := exported.parent / "last.ckpt")
    assert "install qa-lightning in full" in call(ask, checkpoint, *asked, status=1)
