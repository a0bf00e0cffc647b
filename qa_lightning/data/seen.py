"""What a reader was trained on, in a form that gives away no text."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from qa_lightning.data.scripts import main_script

_NOT_A_LETTER_OR_DIGIT = re.compile(r"[\W_]+")


def passage_hash(passage: str) -> int:
    """63 bits that ignore case, spacing and punctuation, which tools change in passing."""
    plain = _NOT_A_LETTER_OR_DIGIT.sub("", unicodedata.normalize("NFKC", passage).casefold())
    return int.from_bytes(hashlib.blake2b(plain.encode(), digest_size=8).digest()) >> 1


@dataclass(frozen=True)
class Seen:
    hashes: frozenset[int] = frozenset()
    scripts: frozenset[str] = frozenset()
    """Those of at least 1% of the passages."""

    @classmethod
    def of(cls, passages: Iterable[str]) -> "Seen":
        distinct = set(passages)
        scripts = Counter(map(main_script, distinct))
        common = (script for script, count in scripts.items() if count * 100 >= len(distinct))
        return cls(frozenset(map(passage_hash, distinct)), frozenset(common))

    def state(self) -> dict[str, Any]:
        """As a checkpoint holds it."""
        import torch

        hashes = torch.tensor(sorted(self.hashes), dtype=torch.int64)
        return {"seen_passages": hashes, "seen_scripts": sorted(self.scripts)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Seen":
        return cls(frozenset(state["seen_passages"].tolist()), frozenset(state["seen_scripts"]))

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(self.hashes | other.hashes, self.scripts | other.scripts)

    def __contains__(self, passage: str) -> bool:
        return passage_hash(passage) in self.hashes

    def each(self, passages: Iterable[str]) -> list[bool]:
        """Whether each was trained on. A passage that several questions share is hashed once."""
        passages = list(passages)
        known = {passage: passage in self for passage in set(passages)}
        return [known[passage] for passage in passages]
