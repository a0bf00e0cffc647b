"""Dev questions worth reading, with answers marked in their passages."""

import itertools
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qa_lightning.data.examples import Example, surroundings
from qa_lightning.data.files import read_corpus
from qa_lightning.errors import UserError
from qa_lightning.report.system import System
from qa_lightning.runs.run import Run

FAR_APART = 60  # F1
_EXAMPLES = 3
_SAME_EXCERPT = 400  # characters between two marks, beyond which they are shown apart


class Mark(NamedTuple):
    source: str
    start: int
    end: int
    style: str


@dataclass
class Case:
    example: Example
    marks: list[Mark]

    def text(self, mark: Mark) -> str:
        return self.example.passage[mark.start : mark.end]

    def pieces(self) -> list[tuple[str, str]]:
        """The passage around the marks, cut wherever one begins or ends: (text, styles)."""
        passage = self.example.passage
        marks = [mark for mark in self.marks if mark.start < mark.end]
        cuts = sorted({place for mark in marks for place in (mark.start, mark.end)}) or [0]
        before, after = surroundings(passage, cuts[0], cuts[-1])
        pieces = [(before, "")]
        for low, high in itertools.pairwise(cuts):
            styles = " ".join(m.style for m in marks if m.start <= low and high <= m.end)
            text, half = passage[low:high], _SAME_EXCERPT // 2
            pieces.append(
                (f"{text[:half]} … {text[-half:]}" if len(text) > 3 * half else text, styles)
            )
        return [*pieces, (after, "")]


def dev_examples(run: Run) -> list[Example]:
    """In the order of the run's answers; none if it was kept without its text."""
    if not (run.files.dev.exists() and run.answers.get("id")):
        return []
    examples = read_corpus(run.files.dev, need_answers=False).examples
    by_id = {example.id: example for example in examples}
    if not by_id.keys() >= set(run.answers["id"]):
        raise UserError(f"{run.files.dev} lacks some of the questions in {run.files.answers}.")
    return [by_id[name] for name in run.answers["id"]]


def _sample(examples: list[Example], candidates: np.ndarray) -> list[tuple[int, Example]]:
    """Drawn at random, so that they are typical and not flattering."""
    indices = np.flatnonzero(candidates).tolist() if examples else []
    return [
        (i, examples[i]) for i in random.Random(0).sample(indices, min(_EXAMPLES, len(indices)))
    ]


def disagreements(first: System, second: System, examples: list[Example]) -> list[Case]:
    """Questions that one answers well and the other badly, in both directions."""
    answers = [system.finished[0].answers["rules"][system.rule] for system in (first, second)]
    if not all(own.get("characters") for own in answers):
        return []
    gap = np.subtract(answers[0]["f1"], answers[1]["f1"])
    sides = list(zip((first, second), answers, ("first", "second"), strict=True))
    cases = []
    for index, example in _sample(examples, gap > FAR_APART) + _sample(examples, gap < -FAR_APART):
        marks = []
        for system, own, style in sides:
            start, end = own["characters"][index]
            marks.append(Mark(system.title, start, end, style))
        cases.append(Case(example, marks))
    return cases


def iterates(system: System) -> bool:
    return len(system.finished[0].answers.get("guesses") or []) > 1


def changed_guesses(system: System, examples: list[Example]) -> tuple[float, list[Case]]:
    """The share of questions on which the decoder's last guess is not its first, and some."""
    guesses = np.array(system.finished[0].answers["guesses"])  # (H, questions, 2)
    changed = (guesses[0] != guesses[-1]).any(1)
    styles = ["first", *[""] * (len(guesses) - 2), "second"]
    cases = []
    for index, example in _sample(examples, changed):
        steps = enumerate(zip(guesses[:, index].tolist(), styles, strict=True), 1)
        cases.append(
            Case(example, [Mark(f"guess {n}", a, b, style) for n, ((a, b), style) in steps])
        )
    return float(changed.mean()), cases
