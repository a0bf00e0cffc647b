"""Trained models answering raw text."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from os import PathLike

import numpy as np

from qa_lightning.answering.answer import Answer
from qa_lightning.answering.member import Member
from qa_lightning.answering.skim import Pairs, Shortcut, answer_marked, mark
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example, check_limits, question_type
from qa_lightning.data.order import scoring_groups
from qa_lightning.data.scripts import main_script
from qa_lightning.errors import UserError
from qa_lightning.models import predictions
from qa_lightning.models.predictions import NO_SPAN
from qa_lightning.models.stored import StoredModel
from qa_lightning.spans.confidence import judge
from qa_lightning.spans.decoding import other_spans
from qa_lightning.spans.official import normalize
from qa_lightning.spans.scores import Distributions, average

_CANDIDATES_PER_ANSWER = 50  # a long passage may repeat one answer without end

Opinions = dict[Member, Distributions]
"""What each of the members that answer a group of questions makes of them."""


class UnreadableWarning(UserWarning):
    """Some passages got no answer, as they are in a script that the reader can't read."""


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
        if device not in ("auto", "cpu", "gpu", "cuda"):
            raise UserError(f"The device must be auto, cpu or gpu, not {device!r}.")
        self.models = models
        self._members = [_member(model, device, precision) for model in models]
        networks = [member.model for member in self._members]
        self.rules = [r for r in networks[0].rules if all(r in n.rules for n in networks)]
        self.decode: str = networks[0].decode if networks[0].decode in self.rules else "best_span"
        self.max_answer_tokens: int = max(network.max_answer_tokens for network in networks)
        self.declines = any(network.declines for network in networks)
        self._bare_punctuation = all(network.bare_punctuation for network in networks)

    @classmethod
    def load(
        cls,
        *readers: str | PathLike,
        device: str = "auto",
        precision: str = "auto",
        trust: bool = False,
    ) -> "Reader":
        """Each is a run's folder, a checkpoint, an export, `hf:NAME` or `builtin:fast`.

        `trust` lets one import a class from outside this package, which runs that class's module.
        """
        return cls([StoredModel.load(reader, trust) for reader in readers], device, precision)

    def trained_on(self, passages: Sequence[str]) -> list[bool] | None:
        """Whether it was trained on each passage; None if no member has a record of that."""
        records = [member.seen.each(passages) for member in self._members if member.seen]
        return [any(flags) for flags in zip(*records, strict=True)] if records else None

    def cannot_read(self, passage: str) -> str | None:
        """Why the reader can't read this passage, if it can't."""
        script = main_script(passage)
        if not passage.strip() or all(m.can_read(passage, script) for m in self._members):
            return None
        return (
            f"This reader can't read the passage: it is in {script} script, which the reader was "
            "not trained on and its vocabulary does not cover."
        )

    def answer(
        self,
        question: str,
        passage: str,
        top_k: int = 1,
        *,
        decode: str | None = None,
        max_answer_tokens: int | None = None,
        always_answer: bool = False,
        skim: bool | None = None,
        fast_above: float | None = None,
    ) -> list[Answer]:
        """Up to `top_k` answers, best first, that neither overlap nor repeat each other.

        The list is empty for a blank question or passage, and where the reader declines, unless
        `always_answer` is given. A passage that it can't read is an error. With `skim`, it reads
        only the sentences that `builtin:fast` chooses. `fast_above` skims too, and takes
        that reader's own answer where it scores above this.
        """
        if isinstance(passage, str) and (reason := self.cannot_read(passage)):
            raise UserError(reason)
        return self.answer_many(
            [(question, passage)], top_k, decode=decode, max_answer_tokens=max_answer_tokens,
            always_answer=always_answer, skim=skim, fast_above=fast_above,
        )[0]  # fmt: skip

    def answer_many(
        self,
        pairs: Sequence[tuple[str, str]],
        top_k: int = 1,
        *,
        decode: str | None = None,
        max_answer_tokens: int | None = None,
        batch_size: int | None = None,
        always_answer: bool = False,
        skim: bool | None = None,
        fast_above: float | None = None,
    ) -> list[list[Answer]]:
        """`answer` for each (question, passage), in order, and much faster than one at a time.

        A passage that it can't read gets no answer, with an `UnreadableWarning`.
        """
        if (name := decode or self.decode) not in self.rules:
            raise UserError(f"This reader can't decode with {name}: use {', '.join(self.rules)}.")
        limits = {"top_k": top_k, "max_answer_tokens": max_answer_tokens, "batch_size": batch_size}
        for limit, value in limits.items():
            if value is not None and value < 1:
                raise UserError(f"{limit} must be at least 1, not {value}.")
        _check(pairs)

        def answer(pairs: Pairs) -> list[list[Answer]]:
            encoded, answers = self._encode(pairs), dict[int, list[Answer]]()

            def keep(questions: np.ndarray, opinions: Opinions) -> None:
                options = top_k, name, max_answer_tokens, always_answer
                answers.update(self.answers_in(encoded, questions, opinions, *options))

            self.each_group(encoded, keep, batch_size)
            return [answers.get(number, []) for number in range(len(pairs))]

        shortcut = Shortcut.of(fast_above, skim, top_k, max_answer_tokens)
        if skim or shortcut:
            return answer_marked(answer, pairs, mark(pairs, (), shortcut))
        return answer(pairs)

    def answers_in(
        self,
        encoded: Encoded,
        questions: np.ndarray,
        opinions: Opinions,
        top_k: int,
        decode: str | None,
        max_answer_tokens: int | None,
        always_answer: bool,
    ) -> dict[int, list[Answer]]:
        """For one group of `each_group`, the answers of those questions that have any."""
        found = average(list(opinions.values()))
        rule = self._members[0].model.rules[decode or self.decode]
        longest = max_answer_tokens or self.max_answer_tokens
        best = predictions.decode(rule, found, encoded, questions, longest, self._bare_punctuation)
        if max_answer_tokens:  # the papers' rules know no limit, so their spans are cut
            best[:, 1] = np.minimum(best[:, 1], best[:, 0] + longest - 1)
        chosen = [
            (row, span)
            for row, question in enumerate(questions)
            for span in self._top(found, row, encoded, question, best[row], top_k, longest)
        ]
        if not chosen:
            return {}
        rows, spans = map(np.array, zip(*chosen, strict=True))
        scores, declined = _judge(opinions, found, rows, spans)
        places = encoded.characters(questions[rows], spans).tolist()
        answers: dict[int, list[Answer]] = {}
        for question, (start, end), score, decline in zip(
            questions[rows].tolist(), places, scores.tolist(), declined, strict=True
        ):
            if always_answer or not decline:
                text = encoded.examples[question].passage[start:end]
                answers.setdefault(question, []).append(Answer(text, start, end, score))
        return answers

    def _encode(self, pairs: Sequence[tuple[str, str]]) -> Encoded:
        examples = [Example(str(number), *pair) for number, pair in enumerate(pairs, 1)]
        encoded = Encoded(examples)
        reasons = {passage: self.cannot_read(passage) for passage in {e.passage for e in examples}}
        if unreadable := [n for n, example in enumerate(examples) if reasons[example.passage]]:
            encoded.readable[unreadable] = False
            first = examples[unreadable[0]]
            warnings.warn(
                f"{len(unreadable):,} question(s) got no answer, from question {first.id} on. "
                f"{reasons[first.passage]}", UnreadableWarning, stacklevel=3,
            )  # fmt: skip
        return encoded

    def each_group(
        self,
        encoded: Encoded,
        use: Callable[[np.ndarray, Opinions], None],
        batch_size: int | None = None,
    ) -> None:
        """Reads the questions in groups, and calls `use` with each; on a CPU, from threads."""
        if not encoded.readable.any():
            return
        sources = {member: member.source(encoded) for member in self._members}
        teams = [self._team(example.question) for example in encoded.examples]
        narrowest = min(member.model.windowing for member in self._members)
        groups = [
            (team, questions)
            for team in dict.fromkeys(teams)
            for questions in scoring_groups(
                encoded, batch_size, np.array([own == team for own in teams]), narrowest
            )
        ]

        def read_group(group: tuple[tuple[Member, ...], np.ndarray]) -> None:
            team, questions = group
            length = int(encoded.passage_length[questions].max())
            opinions = {m: m.distributions(sources[m], questions) for m in team}
            use(questions, {m: found.cut(length) for m, found in opinions.items()})

        tokens = [int(encoded.passage_length[questions].sum()) for _, questions in groups]
        # torch's threads need sharing out, so a member on torch leads.
        leader = min(self._members, key=lambda member: member.stored.onnx is not None)
        leader.each(read_group, groups, tokens)

    def _team(self, question: str) -> tuple[Member, ...]:
        for wanted in (question_type(question), None):
            if team := tuple(m for m in self._members if m.model.question_type == wanted):
                return team
        return tuple(self._members)

    def _top(
        self,
        found: Distributions,
        row: int,
        encoded: Encoded,
        question: int,
        best: np.ndarray,
        count: int,
        longest: int,
    ) -> Iterator[tuple[int, int]]:
        """The rule's own span, then the best of the others whose words differ."""
        first = [] if best[0] == NO_SPAN else [(int(best[0]), int(best[1]))]
        if count == 1:
            yield from first
            return
        length = encoded.passage_length[question]
        own = Distributions(found.start[row, None, :length], found.end[row, None, :length])
        others = other_spans(own, first[0] if first else (0, -1), longest)
        given: set[tuple[str, ...]] = set()
        for span in itertools.chain(
            first, itertools.islice(others, count * _CANDIDATES_PER_ANSWER)
        ):
            (text,) = predictions.span_texts(encoded, np.array([question]), np.array([span]))
            allowed = self._bare_punctuation or not predictions.is_bare_punctuation(text)
            if allowed and normalize(text) not in given:
                given.add(normalize(text))
                yield span
                if len(given) == count:
                    return


def _check(pairs: Sequence[tuple[str, str]]) -> None:
    for number, (question, passage) in enumerate(pairs, 1):
        if not (isinstance(question, str) and isinstance(passage, str)):
            raise UserError(f"Question {number}: the question and the passage must be strings.")
        check_limits(question, passage, f"Question {number}")


def _member(stored: StoredModel, device: str, precision: str) -> Member:
    """Only the runtime that it needs is imported."""
    if stored.onnx:
        from qa_lightning.answering.on_onnx import OnnxMember

        return OnnxMember(stored)
    from qa_lightning.answering.on_torch import TorchMember

    return TorchMember(stored, device, precision)


def _judge(
    opinions: Opinions, found: Distributions, rows: np.ndarray, spans: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each span's score, and whether it is declined.

    Of the members that can decline, it is the mean score, and the wish of the majority.
    """
    verdicts = []
    for member, own in opinions.items():
        if member.model.declines:
            span, presence = predictions.evidence(own, rows, spans)
            verdicts.append(judge(span, presence, member.model.calibration))
    if not verdicts:
        start, end = spans.T
        return np.exp(found.start[rows, start] + found.end[rows, end]), np.zeros(len(rows), bool)
    scores, declined = np.mean(verdicts, 0)
    return scores, declined > 0.5
