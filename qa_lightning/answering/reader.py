"""Trained models answering raw text."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from qa_lightning import hardware
from qa_lightning.data.batches import Source, scoring_groups
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example, check_limits, question_type
from qa_lightning.data.lexicon import describe_words
from qa_lightning.errors import UserError
from qa_lightning.models.stored import StoredModel
from qa_lightning.models.windowed import read
from qa_lightning.spans.decoding import RULES, other_spans
from qa_lightning.spans.official import normalize
from qa_lightning.spans.scores import Distributions, average
from qa_lightning.threads import each_in_parallel

_CANDIDATES_PER_ANSWER = 50  # a long passage may repeat one answer without end
_Group = tuple[tuple[int, ...], np.ndarray]  # the members that answer, and their questions


@dataclass(frozen=True)
class Answer:
    text: str
    """Always `passage[start:end]`."""
    start: int
    end: int
    score: float
    """The start's probability times the end's, over the whole passage."""


def prediction_line(name: str, answers: list[Answer], with_others: bool) -> str:
    """A line of `predict`'s output. No answer is an empty slice with a score of zero."""
    best, *others = (
        {"answer": a.text, "start": a.start, "end": a.end, "score": a.score}
        for a in answers or [Answer("", 0, 0, 0.0)]
    )
    return json.dumps({"id": name, **best, **({"others": others} if with_others else {})}) + "\n"


class _Member:
    def __init__(self, stored: StoredModel, device: str, precision: str) -> None:
        self.model, self.vectors = stored.model().to(device), stored.vectors()
        if precision == "auto":  # as in the run's own validation, if this machine does that well
            same = stored.precision == hardware.best_precision(device)
            precision = stored.precision if same else "32-true"
        self.bf16 = precision == "bf16-mixed"
        self.specialty = self.model.hparams["question_type"]

    def source(self, encoded: Encoded) -> Source:
        tuned = self.model.hparams["tuned_words"]
        return Source(encoded, describe_words(encoded.tokens.words, self.vectors, tuned))

    @torch.inference_mode()
    def distributions(self, source: Source, questions: np.ndarray) -> Distributions:
        with torch.autocast(self.model.device.type, torch.bfloat16, enabled=self.bf16):
            return Distributions.of(read(self.model, source, questions))


class Reader:
    """One trained model, or several that answer together by averaging their distributions.

    A model trained with `data.question_type` is a specialist. A question goes to the specialists
    for its type if there are any, and otherwise to the other models.
    """

    def __init__(
        self, models: Sequence[StoredModel], device: str = "auto", precision: str = "auto"
    ) -> None:
        if not models:
            raise UserError("A reader needs at least one run, checkpoint or exported folder.")
        if precision not in ("auto", "32", "32-true", "bf16-mixed"):
            raise UserError(
                f"The precision must be auto, 32-true or bf16-mixed, not {precision!r}."
            )
        self.models = models
        self._device = hardware.best_device(device)
        self._members = [_Member(model, self._device, precision) for model in models]
        self.rules = [r for r in RULES if all(r in m.model.rules for m in self._members)]
        own = models[0].arguments["decode"]
        self.decode: str = own if own in self.rules else "best_span"
        self.max_answer_tokens: int = max(m.arguments["max_answer_tokens"] for m in models)

    @classmethod
    def load(
        cls, *paths: str | PathLike, device: str = "auto", precision: str = "auto"
    ) -> "Reader":
        """Each path is a run's folder, a checkpoint or an exported reader."""
        return cls([StoredModel.load(Path(path)) for path in paths], device, precision)

    def answer(
        self,
        question: str,
        passage: str,
        top_k: int = 1,
        *,
        decode: str | None = None,
        max_answer_tokens: int | None = None,
    ) -> list[Answer]:
        """Up to `top_k` answers, best first, that neither overlap nor repeat each other.

        The list is empty for a blank question or passage.
        """
        return self.answer_many(
            [(question, passage)], top_k, decode=decode, max_answer_tokens=max_answer_tokens
        )[0]

    def answer_many(
        self,
        pairs: Sequence[tuple[str, str]],
        top_k: int = 1,
        *,
        decode: str | None = None,
        max_answer_tokens: int | None = None,
        batch_size: int | None = None,
    ) -> list[list[Answer]]:
        """`answer` for each (question, passage), in order, and much faster than one at a time."""
        rule = decode or self.decode
        if rule not in self.rules:
            raise UserError(f"This reader can't decode with {rule}: use {', '.join(self.rules)}.")
        limits = {"top_k": top_k, "max_answer_tokens": max_answer_tokens, "batch_size": batch_size}
        for name, value in limits.items():
            if value is not None and value < 1:
                raise UserError(f"{name} must be at least 1, not {value}.")
        examples = []
        for number, (question, passage) in enumerate(pairs, 1):
            if not (isinstance(question, str) and isinstance(passage, str)):
                raise UserError(f"Question {number}: the question and the passage must be strings.")
            check_limits(question, passage, f"Question {number}")
            examples.append(Example(str(number), question, passage))
        encoded, longest = Encoded(examples), max_answer_tokens or self.max_answer_tokens
        answers: list[list[Answer]] = [[] for _ in examples]
        if not encoded.readable.any():
            return answers
        sources = [member.source(encoded) for member in self._members]

        def answer_group(group: _Group) -> None:
            team, questions = group
            found = average([self._members[i].distributions(sources[i], questions) for i in team])
            spans = RULES[rule](found, longest)
            if max_answer_tokens:  # the papers' rules know no limit, so their spans are cut
                spans[:, 1] = spans[:, 1].minimum(spans[:, 0] + longest - 1)
            for row, (question, span) in enumerate(zip(questions, spans.tolist(), strict=True)):
                length = encoded.passage_length[question]
                own = Distributions(found.start[row, None, :length], found.end[row, None, :length])
                answers[question] = _top(encoded, question, own, span, top_k, longest)

        groups = list(self._groups(encoded, batch_size))
        if self._device == "cpu":
            tokens = [int(encoded.passage_length[questions].sum()) for _, questions in groups]
            each_in_parallel(answer_group, groups, tokens)
        else:
            for group in groups:
                answer_group(group)
        return answers

    def _groups(self, encoded: Encoded, batch_size: int | None) -> Iterator[_Group]:
        teams = [self._team(example.question) for example in encoded.examples]
        for team in dict.fromkeys(teams):
            chosen = np.array([own == team for own in teams])
            for questions in scoring_groups(encoded, batch_size, chosen):
                yield team, questions

    def _team(self, question: str) -> tuple[int, ...]:
        for wanted in (question_type(question), None):
            if team := tuple(i for i, m in enumerate(self._members) if m.specialty == wanted):
                return team
        return tuple(range(len(self._members)))


def _top(
    encoded: Encoded,
    question: int,
    found: Distributions,
    first: list[int],
    count: int,
    longest: int,
) -> list[Answer]:
    """The rule's own span, then the best of the others."""
    start, end = first
    spans: Iterator[tuple[int, int]] = iter([(start, end)] if start <= end else [])
    if count > 1:
        others = other_spans(found, (start, end) if start <= end else (0, -1), longest)
        spans = itertools.chain(spans, itertools.islice(others, count * _CANDIDATES_PER_ANSWER))
    offsets = encoded.tokens.offsets[encoded.passage_first[question] :]
    answers: dict[tuple[str, ...], Answer] = {}
    for start, end in spans:
        low, high = int(offsets[start, 0]), int(offsets[end, 1])
        text = encoded.examples[question].passage[low:high]
        score = float((found.start[0, start] + found.end[0, end]).exp())
        answers.setdefault(normalize(text), Answer(text, low, high, score))
        if len(answers) == count:
            break
    return list(answers.values())
