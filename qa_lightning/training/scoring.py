"""A finished run's predictions and scores, written to its folder."""

from typing import Any

import numpy as np
import torch
from lightning import Callback, LightningModule, Trainer

from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import question_type, to_squad
from qa_lightning.models.predictions import NO_SPAN, Predictions
from qa_lightning.models.stored import weights_digest
from qa_lightning.runs.run import Run
from qa_lightning.spans.official import score_answers, summarize
from qa_lightning.storage import write_json


class DevPredictions(Callback):
    """Collects what the latest pass over dev returned."""

    def __init__(self) -> None:
        self._batches: list[Predictions] = []
        self._weights = ""

    def on_validation_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._batches = []

    def on_validation_batch_end(
        self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any, **__: Any
    ) -> None:
        if not self._batches:
            self._weights = weights_digest(pl_module.state_dict())
        self._batches.append(outputs)

    def are_final(self, trainer: Trainer, questions: int) -> bool:
        """Whether they cover all of dev with the present weights, which a callback may change."""
        covered = sum(len(batch.questions) for batch in self.gathered(trainer))
        same_weights = self._weights == weights_digest(trainer.lightning_module.state_dict())
        return trainer.strategy.reduce_boolean_decision(covered == questions and same_weights)

    def gathered(self, trainer: Trainer) -> list[Predictions]:
        """From every process, all of which must call this."""
        if trainer.world_size == 1:
            return self._batches
        everyone: list[Any] = [None] * trainer.world_size
        torch.distributed.all_gather_object(everyone, self._batches)
        return [batch for batches in everyone for batch in batches]


def write_answers(
    run: Run, dev: Encoded, batches: list[Predictions], decode: str
) -> dict[str, Any]:
    """Writes the predictions and what the report needs, and returns the scores of every rule."""
    examples, everyone = dev.examples, np.arange(len(dev))
    spans = {rule: np.full((len(dev), 2), NO_SPAN) for rule in batches[0].spans}
    guesses = np.full((len(dev), max(batch.guesses.shape[1] for batch in batches), 2), NO_SPAN)
    for batch in batches:
        guesses[batch.questions] = batch.guesses
        for rule, own in batch.spans.items():
            spans[rule][batch.questions] = own
    assert sum(len(batch.questions) for batch in batches) == len(dev)
    texts = {rule: dev.texts(own) for rule, own in spans.items()}
    ids = [example.id for example in examples]
    write_json(run.files.predictions, dict(zip(ids, texts[decode], strict=True)))
    write_json(run.files.dev, to_squad(examples))

    start, end = dev.gold.T
    answers = {
        "id": ids,
        "document": [example.document for example in examples],
        "type": [question_type(example.question) for example in examples],
        "answerable": [bool(example.references) for example in examples],
        "scored": [example.labelled for example in examples],
        "passage_tokens": dev.passage_length.tolist(),
        "answer_tokens": np.where(start >= 0, end - start + 1, 0).tolist(),
        "guesses": [dev.characters(everyone, g).tolist() for g in guesses.transpose(1, 0, 2)],
        "rules": {
            rule: {
                "characters": dev.characters(everyone, own).tolist(),
                "f1": np.nan_to_num(score_answers(texts[rule], examples)[:, 1]).tolist(),
            }
            for rule, own in spans.items()
        },
    }
    write_json(run.files.answers, answers)
    rules = {rule: summarize(texts[rule], examples) for rule in texts}
    return {**rules[decode], "decode": decode, "rules": rules}
