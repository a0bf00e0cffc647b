"""An exported graph on ONNX Runtime, which needs no torch.

int8 products scale their inputs by the largest value in the batch. So the graph takes one unpadded
row at a time, which keeps answers independent of the other questions, and rows go side by side,
one to a core.
"""

import functools
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import onnxruntime

from qa_lightning import process
from qa_lightning.data.batches import Arrays
from qa_lightning.data.pieces import PieceTokenizer
from qa_lightning.data.units import UNCOVERED, overlaps
from qa_lightning.models.network import Network
from qa_lightning.spans.scores import Logits

Inputs = dict[str, np.ndarray]


@functools.cache
def _workers(process_id: int) -> ThreadPoolExecutor:
    """One for each process, as a fork would inherit the pool without its threads."""
    return ThreadPoolExecutor(process.cores())


def word_inputs(batch: Arrays, row: int) -> Inputs:
    """One row of a batch, with only its own words."""
    passage = batch.passage[row, batch.passage_mask[row]]
    question = batch.question[row, batch.question_mask[row]]
    distinct, local = np.unique(np.concatenate([passage, question]), return_inverse=True)
    texts = {"passage": local[None, : len(passage)], "question": local[None, len(passage) :]}
    return batch.words.at(distinct)._asdict() | texts


class OnnxNetwork(Network):
    """`pieces` is an encoder's tokenizer; a model on word vectors has none."""

    def __init__(self, graph: bytes, pieces: PieceTokenizer | None, **common: Any) -> None:
        super().__init__(**common)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        options.enable_mem_pattern = False  # it would keep a plan for every shape that it meets
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._input_names = [given.name for given in self._session.get_inputs()]
        self._pieces = pieces

    def reads_script(self, script: str) -> bool | None:
        return self._pieces.covers(script) if self._pieces else None

    def _run(self, inputs_of: Callable[[int], Inputs], rows: int) -> Iterable[list[np.ndarray]]:
        def run(row: int) -> list[np.ndarray]:
            inputs = inputs_of(row)
            return self._session.run(None, {name: inputs[name] for name in self._input_names})

        return _workers(os.getpid()).map(run, range(rows))

    def logits(self, batch: Arrays, job_tokens: int) -> Logits:
        if self._pieces:
            return self._logits_of_pieces(batch, self._pieces)
        outputs = list(self._run(lambda row: word_inputs(batch, row), len(batch.ids)))
        shape = (len(outputs), *outputs[0][0].shape[1:3], batch.passage.shape[1])
        sides = np.full(shape, -np.inf, np.float32)
        for row, (own, *_) in enumerate(outputs):
            sides[row, ..., : own.shape[3]] = own[0]
        lengths = np.concatenate([own[1] for own in outputs]) if self.predicts_length else None
        return Logits(sides, lengths)

    def _logits_of_pieces(self, batch: Arrays, tokenizer: PieceTokenizer) -> Logits:
        pieces = tokenizer(batch.texts)
        lengths, scores = pieces.mask.sum(1), np.zeros((*pieces.ids.shape, 2), np.float32)

        def inputs_of(sequence: int) -> Inputs:
            own = sequence, None, slice(lengths[sequence])
            return {"ids": pieces.ids[own], "types": pieces.types[own]}

        for sequence, (own,) in enumerate(self._run(inputs_of, len(lengths))):
            scores[sequence, : lengths[sequence]] = own[0]
        source, target, penalty = overlaps(pieces.offsets, scores.shape[1], batch, pieces.rows)
        best = np.full((batch.passage.size, 2), UNCOVERED, np.float32)
        best[target] = -np.inf
        np.maximum.at(best, target, scores.reshape(-1, 2)[source] - penalty)
        best[~batch.passage_mask.ravel()] = -np.inf
        return Logits(best.reshape(*batch.passage.shape, 1, 2).transpose(0, 3, 2, 1))
