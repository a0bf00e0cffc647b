"""F1 by kind of question."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from qa_lightning.data.examples import QUESTION_TYPES

_ANSWER_EDGES, _PASSAGE_EDGES = (1, 2, 3, 4, 6, 11), (0, 101, 151, 201, 301, 1001)


@dataclass
class Grouping:
    """A way to sort a test set's questions into groups."""

    title: str
    names: list[str]
    members: np.ndarray
    """Each question's index into `names`, or -1 if it is in no group."""

    @classmethod
    def of(cls, title: str, masks: Mapping[str, np.ndarray]) -> "Grouping":
        """Empty groups are dropped."""
        members = np.full(len(next(iter(masks.values()))), -1)
        names = [name for name, mask in masks.items() if mask.any()]
        for index, name in enumerate(names):
            members[masks[name]] = index
        return cls(title, names, members)

    @property
    def counts(self) -> list[int]:
        return [int((self.members == index).sum()) for index in range(len(self.names))]

    def table(self, f1: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
        """Each system's mean in each group, from its scores as (seeds, questions)."""
        masks = [self.members == index for index in range(len(self.names))]
        return {label: [float(own[:, mask].mean()) for mask in masks] for label, own in f1.items()}


def _by_length(lengths: np.ndarray, edges: tuple[int, ...]) -> dict[str, np.ndarray]:
    groups = {}
    for low, high in itertools.pairwise((*edges, np.inf)):
        name = f"{low}+" if high == np.inf else str(low) if high == low + 1 else f"{low}–{high - 1}"
        groups[name] = (lengths >= low) & (lengths < high)
    return groups


def groupings(
    types: Sequence[str] | np.ndarray,
    answer_lengths: np.ndarray,
    passage_lengths: np.ndarray,
    unanswerable: np.ndarray,
    unit: str,
) -> list[Grouping]:
    by_answer = {"no answer": unanswerable, **_by_length(answer_lengths, _ANSWER_EDGES)}
    return [
        Grouping.of("Question type", {name: np.array(types) == name for name in QUESTION_TYPES}),
        Grouping.of(f"Answer length, in {unit}", by_answer),
        Grouping.of(f"Passage length, in {unit}", _by_length(passage_lengths, _PASSAGE_EDGES)),
    ]
