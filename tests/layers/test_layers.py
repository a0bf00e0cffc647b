"""Each layer against the printed equations in float64, in values and gradients, and by hand."""

import math

import pytest
import torch

from qa_lightning import hardware
from qa_lightning.layers.coattention import coattend
from qa_lightning.layers.dropout import Dropout
from qa_lightning.layers.encoders import ContextEncoder, relevance_filter
from qa_lightning.layers.features import word_features
from qa_lightning.layers.matching import PerspectiveMatching
from qa_lightning.layers.pointing import HighwayMaxout
from qa_lightning.layers.recurrent import LSTM, BiLSTM
from tests import reference
from tests.helpers import batch_of, example, source_of

P_MASK = torch.arange(7) < torch.tensor([[7], [1], [4]])
Q_MASK = torch.arange(5) < torch.tensor([[2], [5], [1]])


@pytest.fixture
def texts():
    torch.manual_seed(0)
    return [torch.randn(3, length, 6, dtype=torch.float64, requires_grad=True) for length in (7, 5)]


def assert_same(ours, printed, *inputs):
    ours, printed = ours[P_MASK], printed[P_MASK]
    torch.testing.assert_close(ours, printed)
    direction = torch.randn_like(ours)
    torch.testing.assert_close(
        *(torch.autograd.grad(out, inputs, direction) for out in (ours, printed))
    )


@pytest.mark.parametrize("kind", [LSTM, BiLSTM])
def test_lstms_equal_packed_ones(kind, texts):
    layer, passage = kind(6, 4).double(), texts[0]
    printed = reference.packed_lstm(layer, passage, P_MASK)
    assert_same(layer(passage, P_MASK), printed, passage, *layer.parameters())


def test_filter(texts):
    assert_same(
        relevance_filter(*texts, Q_MASK), reference.relevance_filter(*texts, Q_MASK), *texts
    )


def test_filter_by_hand():
    passage, question = (
        torch.tensor([[[3.0, 4.0], [0.0, 0.0]]]),
        torch.tensor([[[2.0, 0.0], [0.0, 1.0]]]),
    )
    filtered = relevance_filter(passage, question, torch.tensor([[True, False]]))
    torch.testing.assert_close(filtered, torch.tensor([[[1.8, 2.4], [0.0, 0.0]]]))  # cos = 3/5


def test_coattention(texts):
    printed = reference.coattention(*(text.transpose(1, 2) for text in texts), P_MASK, Q_MASK)
    assert_same(coattend(*texts, P_MASK, Q_MASK), printed.transpose(1, 2), *texts)


def test_coattention_normalises_over_the_right_axes():
    # With one question word, A^D is all ones, and A^Q weighs the passage 1/4 to 3/4.
    passage, question = torch.tensor([[[0.0], [math.log(3)]]]), torch.tensor([[[1.0]]])
    context = coattend(passage, question, torch.ones(1, 2).bool(), torch.ones(1, 1).bool())
    torch.testing.assert_close(context, torch.tensor([[[1.0, 0.75 * math.log(3)]] * 2]))


@pytest.mark.parametrize("pool", [1, 4, 16])
def test_highway_maxout(pool, texts):
    layer, encoding = HighwayMaxout(3, pool).double(), texts[0]
    state, guess = (torch.randn(3, w, dtype=torch.float64, requires_grad=True) for w in (3, 12))
    printed = reference.highway_maxout(layer, encoding, state, *guess.chunk(2, 1))
    ours = layer(layer.prepare(encoding), state, guess)
    assert_same(ours, printed, encoding, state, guess, *layer.parameters())


@pytest.mark.parametrize(
    "cosine", [reference.weighted_cosine, reference.weighted_cosine_by_products]
)
@pytest.mark.parametrize("strategies", [("full", "max", "mean"), ("max",), ("mean", "full")])
def test_matching(strategies, cosine, texts):
    layer = PerspectiveMatching(3, 4, strategies).double()
    with torch.no_grad():
        layer.weight.normal_()
    printed = reference.matching(layer, *texts, Q_MASK, cosine)
    assert_same(layer(*texts, Q_MASK), printed, *texts, layer.weight)


def test_two_context_readers_start_equal_but_are_separate(texts):
    encoder = ContextEncoder(BiLSTM(6, 4), shared=False, filter=False).double()
    torch.testing.assert_close(*encoder(texts[0], texts[0], P_MASK, P_MASK))
    assert len(list(encoder.parameters())) == 16


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.7])
def test_dropout_is_elementwise_unbiased_and_seeded(rate):
    layer, ones = Dropout(rate), torch.ones(50, 101, 41)
    torch.manual_seed(0)
    first, second = layer(ones), layer(ones)
    dropped = first == 0
    assert dropped.float().mean() == pytest.approx(rate, abs=0.005)
    assert first.mean() == pytest.approx(1, abs=0.015)
    for other in (dropped.roll(1, 1), dropped.roll(1, 2), second == 0):
        assert (dropped & other).float().mean() == pytest.approx(rate**2, abs=0.005)
    torch.manual_seed(0)
    assert layer(ones).equal(first)
    assert layer.eval()(ones).equal(ones)


def test_word_features_by_hand():
    batch = batch_of(source_of([example("Ships sailed 1952 7 Ships", "ships sail 7")]))
    passage, _ = word_features(batch)
    assert passage[0, :4].tolist() == [
        [0, 1, 1, 0.5, 1, 0, 0],
        [0, 0, 1, 1, 0, 0, 0],
        [0, 0, 0, 1, 0, 1, 1],
        [1, 1, 1, 1, 0, 1, 0],
    ]


@pytest.mark.skipif(not hardware.has_onednn_bf16(), reason="needs bf16")
def test_in_bf16_a_large_term_that_all_tokens_share_neither_blurs_them_nor_gets_a_gradient():
    torch.manual_seed(0)
    layer, encoding = HighwayMaxout(8, 4), torch.randn(3, 40, 16)
    with torch.no_grad():
        layer.first_summary.bias.normal_(0, 1000)

    def log_probabilities():
        return layer(layer.prepare(encoding), torch.ones(3, 8), torch.ones(3, 32)).log_softmax(1)

    with torch.autocast("cpu", torch.bfloat16):
        rough = log_probabilities()
    torch.testing.assert_close(rough, log_probabilities(), atol=0.02, rtol=0)
    rough[:, 0].sum().backward()
    assert layer.first_summary.bias.grad.abs().max() < 1e-5
