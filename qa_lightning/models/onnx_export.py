"""Turns a model into an int8 ONNX graph for one unpadded row.

The graph is a trace of one forward pass. A trace silently fixes whatever Python computed along the
way, so the graph must then give the model's scores on rows of other lengths, or it is refused.
"""

import logging
import tempfile
import warnings
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from qa_lightning.data import windows
from qa_lightning.data.batches import Arrays, BatchOf, Source
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example
from qa_lightning.data.lexicon import Words, describe_words
from qa_lightning.data.vectors import WordVectors
from qa_lightning.errors import UserError
from qa_lightning.layers.recurrent import BiLSTM
from qa_lightning.models.base import SpanModel
from qa_lightning.models.encoder import Encoder
from qa_lightning.models.onnx_network import OnnxNetwork, word_inputs

_OPSET = 17
_SAMPLES = (
    Example("traced", "When did the old mill open?", "The mill on Weir Lane opened in 1952."),
    Example("short", "Who?", "Ada"),
    Example(
        "long",
        "How many boats did the harbour of Dovenby hold after the storm?",
        " ".join(f"By {1900 + n} the harbour held {n * n} boats." for n in range(40)),
    ),
)


class _BothWays(nn.Module):
    """A `BiLSTM` as one operator, which is right where there is no padding."""

    def __init__(self, source: BiLSTM) -> None:
        super().__init__()
        self.lstm = nn.LSTM(
            source.rightward.input_size, source.rightward.hidden_size, bidirectional=True
        )
        leftward = {f"{k}_reverse": v for k, v in source.leftward.state_dict().items()}
        self.lstm.load_state_dict({**source.rightward.state_dict(), **leftward})

    def forward(self, inputs: Tensor, mask: Tensor) -> Tensor:
        return self.lstm(inputs.transpose(0, 1))[0].transpose(0, 1)


class _TokenByToken(nn.Module):
    """A linear layer that first brings each token's inputs to the same size.

    int8 has one scale for all of a row's tokens. Within a transformer's feed-forward block, a few
    tokens are so much larger than the others that those would round to nearly nothing.
    """

    def __init__(self, source: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = source.weight, source.bias

    def forward(self, inputs: Tensor) -> Tensor:
        size = inputs.amax(-1, keepdim=True).clamp_min(1)  # activations are never far below zero
        outputs = nn.functional.linear(inputs * (1 / size), self.weight) * size
        return outputs if self.bias is None else outputs + self.bias


class _Row(nn.Module):
    """The model as a function of the arrays that `OnnxNetwork` gives."""

    def __init__(self, model: SpanModel) -> None:
        super().__init__()
        self.model = model
        for name, layer in list(model.named_modules()):
            if type(layer) is BiLSTM:
                model.set_submodule(name, _BothWays(layer))
            elif isinstance(model, Encoder) and _narrows(layer):
                model.set_submodule(name, _TokenByToken(layer))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if isinstance(self.model, Encoder):
            return (self.model.piece_scores(*inputs),)
        *words, passage, question = inputs
        absent: Any = None
        scores = self.model(
            BatchOf(
                Words(*words), passage, passage >= 0, question, question >= 0,
                gold=absent, may_lack_answer=absent, ids=("",), texts=absent,
            )
        )  # fmt: skip
        sides = torch.stack([scores.start, scores.end], 1)
        return (sides, scores.log_length) if self.model.predicts_length else (sides,)


def _narrows(layer: nn.Module) -> TypeGuard[nn.Linear]:
    """Whether it is the second layer of a feed-forward block, which the head of two is not."""
    return type(layer) is nn.Linear and layer.in_features > layer.out_features > 2


def _sample(model: SpanModel, vectors: WordVectors) -> Arrays:
    encoded = Encoded(_SAMPLES)
    source = Source(encoded, describe_words(encoded.tokens.words, vectors, model.tuned_words))
    return source.arrays(windows.whole(encoded, np.arange(len(encoded))))


def _trace(model: SpanModel, sample: Arrays, path: Path) -> None:
    if isinstance(model, Encoder):
        model.transformer.set_attn_implementation("eager")
        pieces = model.pieces(sample.texts[:1])
        inputs = {"ids": pieces.ids, "types": pieces.types}
    else:
        inputs = word_inputs(sample, 0)
    # The default exporter unrolls an LSTM for the sample's length.
    torch.onnx.export(
        _Row(model).eval(), tuple(map(torch.from_numpy, inputs.values())), path,
        input_names=list(inputs), opset_version=_OPSET, dynamo=False,
        dynamic_axes={name: [0 if name in Words._fields else 1] for name in inputs},
    )  # fmt: skip


def _quantize(exact: Path, path: Path) -> None:
    model = onnx.load(exact)
    weights = {weight.name: weight for weight in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "Identity" and node.input[0] in weights:
            weights[node.output[0]] = weights[node.input[0]]
    # The quantizer damages the weights of an LSTM that is used twice, so each use gets a copy.
    for number, node in enumerate(node for node in model.graph.node if node.op_type == "LSTM"):
        for place in (1, 2):
            copy = model.graph.initializer.add()
            copy.CopyFrom(weights[node.input[place]])
            copy.name = node.input[place] = f"lstm_{number}_{place}"
    logging.disable(logging.WARNING)  # it advises on the root logger
    try:
        # Weights take seven bits, as a processor without VNNI overflows on eight.
        quantize_dynamic(model, path, ["MatMul", "LSTM"], per_channel=True, reduce_range=True)
    finally:
        logging.disable(logging.NOTSET)


def write_graph(model: SpanModel, vectors: WordVectors, path: Path) -> bool:
    """Says whether the graph reads an encoder's pieces. The model is of no use afterwards."""
    pieces, sample = model.pieces if isinstance(model, Encoder) else None, _sample(model, vectors)
    with torch.no_grad():
        expected = model.logits(sample, 0).sides
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        exact = Path(scratch, "float32.onnx")
        try:
            with warnings.catch_warnings(action="ignore"), torch.no_grad():
                _trace(model, sample, exact)
            actual = OnnxNetwork(exact.read_bytes(), pieces).logits(sample, 0).sides
            # Later guesses hang on which of two nearly equal scores wins.
            if not np.allclose(actual[:, :, 0], expected[:, :, 0], rtol=1e-3, atol=1e-2):
                raise ValueError("its graph gives other scores on passages of other lengths")
            _quantize(exact, path)
            OnnxNetwork(path.read_bytes(), pieces).logits(sample, 0)
        except (OSError, MemoryError):
            raise
        except Exception as error:  # the tracer's and the runtime's errors share no base class
            cause = str(error).strip().partition("\n")[0][:200]
            raise UserError(
                f"{type(model).__name__} can't be exported to ONNX ({cause}). A model must compute "
                "with the batch's tensors alone, and take sizes from `.shape`, not from `len`."
            ) from None
    return pieces is not None
