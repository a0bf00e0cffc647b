"""F1 by question type and by length, and examples worth reading."""

import functools
import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qa_lightning.data.examples import QUESTION_TYPES, Example, surroundings
from qa_lightning.data.files import read_corpus
from qa_lightning.report.system import System

_ANSWER_EDGES, _PASSAGE_EDGES = (1, 2, 3, 4, 6, 11), (1, 101, 151, 201, 301, 1001)
_EXAMPLES = 3
_SAME_EXCERPT = 400  # characters between two marks, beyond which they are shown apart


@dataclass
class Breakdown:
    title: str
    groups: list[tuple[str, int]]
    """Each column's name and its number of questions."""
    rows: list[tuple[System, list[float]]]


def _by_length(lengths: np.ndarray, edges: tuple[int, ...]) -> dict[str, np.ndarray]:
    groups = {}
    for low, high in itertools.pairwise((*edges, np.inf)):
        name = f"{low}+" if high == np.inf else str(low) if high == low + 1 else f"{low}–{high - 1}"
        groups[name] = (lengths >= low) & (lengths < high)
    return groups


def breakdowns(systems: Sequence[System]) -> list[Breakdown]:
    """For finished systems that were scored on the same questions."""
    column = systems[0].column
    splits = {
        "Question type": {name: column("type") == name for name in QUESTION_TYPES},
        "Answer length, in tokens": _by_length(column("answer_tokens"), _ANSWER_EDGES),
        "Passage length, in tokens": _by_length(column("passage_tokens"), _PASSAGE_EDGES),
    }
    f1 = [system.question_f1() for system in systems]
    found = []
    for title, groups in splits.items():
        masks = {name: mask for name, mask in groups.items() if mask.any()}
        means = [[float(own[mask].mean()) for mask in masks.values()] for own in f1]
        counts = [(name, int(mask.sum())) for name, mask in masks.items()]
        found.append(Breakdown(title, counts, list(zip(systems, means, strict=True))))
    return found


class Mark(NamedTuple):
    source: System | str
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


@functools.lru_cache(maxsize=2)
def _examples_by_id(path: Path) -> dict[str, Example]:
    return {example.id: example for example in read_corpus(path).examples}


def _sample(system: System, candidates: np.ndarray) -> list[tuple[int, Example]]:
    """Drawn at random, so that they are typical and not flattering."""
    run, indices = system.finished[0], np.flatnonzero(candidates).tolist()
    chosen = random.Random(0).sample(indices, min(_EXAMPLES, len(indices)))
    return [(i, _examples_by_id(run.files.dev)[run.answers["id"][i]]) for i in chosen]


def disagreements(first: System, second: System) -> list[Case]:
    """Questions that one answers well and the other badly, in both directions."""
    answers = [system.finished[0].answers["rules"][system.rule] for system in (first, second)]
    gap = np.subtract(answers[0]["f1"], answers[1]["f1"])
    sides = list(zip((first, second), answers, ("first", "second"), strict=True))
    cases = []
    for index, example in _sample(first, gap > 60) + _sample(first, gap < -60):
        marks = []
        for system, own, style in sides:
            start, end = own["characters"][index]
            marks.append(Mark(system, start, end, style))
        cases.append(Case(example, marks))
    return cases


def changed_guesses(system: System) -> tuple[float, list[Case]]:
    """The share of questions on which the decoder's last guess is not its first, and some."""
    guesses = np.array(system.finished[0].answers["guesses"])  # (H, questions, 2)
    changed = (guesses[0] != guesses[-1]).any(1)
    styles = ["first", *[""] * (len(guesses) - 2), "second"]
    cases = []
    for index, example in _sample(system, changed):
        steps = enumerate(zip(guesses[:, index].tolist(), styles, strict=True), 1)
        cases.append(
            Case(example, [Mark(f"guess {n}", a, b, style) for n, ((a, b), style) in steps])
        )
    return float(changed.mean()), cases
