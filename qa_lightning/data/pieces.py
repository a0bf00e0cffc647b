"""Rows of a batch as a transformer's word pieces."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Tokenizer

from qa_lightning.data.batches import RowText
from qa_lightning.data.cleaning import clean
from qa_lightning.data.scripts import PieceScripts
from qa_lightning.errors import UserError

_MOST_PIECES = 512
_QUESTION_PIECES = 64
_OVERLAP = 128  # pieces that the sequences of one row share
_ROUND = 8  # lengths are multiples of this, so that kernels are used again


class Pieces(NamedTuple):
    """A row that is too long for the model becomes several sequences."""

    ids: np.ndarray  # (sequences, length)
    types: np.ndarray  # (sequences, length) which text each piece belongs to
    mask: np.ndarray  # (sequences, length)
    offsets: list[np.ndarray]  # each piece's place in its row's passage; (0, 0) outside it
    rows: list[int]  # each sequence's row


class PieceTokenizer:
    """Lays out "[CLS] question [SEP] passage [SEP]" in whatever way the model's tokenizer does."""

    def __init__(self, definition: str, longest: int, padding: int) -> None:
        self.longest, self.padding = longest, padding
        self.tokenizer: Any = Tokenizer.from_str(definition)
        self.covers = PieceScripts(self.tokenizer).covers
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        sample = self.tokenizer.encode("a", "b")
        question, passage = (
            [i for i, s in enumerate(sample.sequence_ids) if s == n] for n in (0, 1)
        )
        if not (question and passage and question[0]):
            raise UserError("This model is not BERT-like: it puts no [CLS] before the question.")
        ids, types = sample.ids, sample.type_ids
        self._before, self._after = ids[: question[0]], ids[passage[-1] + 1 :]
        self._between = ids[question[-1] + 1 : passage[0]]
        self._types = types[0], types[passage[0]]
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is only text

    @classmethod
    def of(cls, definition: dict[str, Any]) -> "PieceTokenizer":
        """From a transformer's `config` and `tokenizer`."""
        padding = definition["config"].get("pad_token_id") or 0
        positions = definition["config"].get("max_position_embeddings", _MOST_PIECES)
        # RoBERTa's positions start after its padding id.
        longest = min(positions - 2 * bool(padding), _MOST_PIECES)
        return cls(definition["tokenizer"], longest, padding)

    def _split(self, text: str) -> tuple[list[int], np.ndarray]:
        """Pieces of the clean words, with their places in the unaltered text."""
        cleaned, origin = clean(text)
        encodable = cleaned.encode(errors="replace").decode()  # JSON can hold half a surrogate pair
        pieces = self.tokenizer.encode(encodable, add_special_tokens=False)
        offsets = np.array(pieces.offsets, int).reshape(-1, 2)
        if origin is not None:
            real = offsets[:, 1] > offsets[:, 0]
            offsets[real] = origin[offsets[real] - [0, 1]] + [0, 1]
        return pieces.ids, offsets

    def _sequences(
        self, texts: Sequence[RowText]
    ) -> Iterator[tuple[int, list[int], int, np.ndarray]]:
        """Each one's row, its ids, where its passage begins, and that passage's offsets."""
        passages = {passage: self._split(passage) for passage in {text.passage for text in texts}}
        for row, text in enumerate(texts):
            question, _ = self._split(text.question.strip())
            kept = min(_QUESTION_PIECES, self.longest // 4)
            head = [*self._before, *question[:kept], *self._between]
            (ids, offsets), room = (
                passages[text.passage],
                self.longest - len(head) - len(self._after),
            )
            last = max(0, len(ids) - room)
            for first in (*range(0, last, room - min(_OVERLAP, room // 2)), last):
                part = slice(first, first + room)
                yield row, [*head, *ids[part], *self._after], len(head), offsets[part]

    def __call__(self, texts: Sequence[RowText]) -> Pieces:
        sequences = list(self._sequences(texts))
        lengths = np.array([len(ids) for _, ids, _, _ in sequences])
        length = min(self.longest, -(-lengths.max() // _ROUND) * _ROUND)
        ids = np.full((len(sequences), length), self.padding)
        types, offsets = np.full_like(ids, self._types[0]), np.zeros((*ids.shape, 2), int)
        for number, (_, own, head, places) in enumerate(sequences):
            ids[number, : len(own)], types[number, head:] = own, self._types[1]
            offsets[number, head : head + len(places)] = places
        mask = np.arange(length) < lengths[:, None]
        return Pieces(ids, types, mask, list(offsets), [row for row, *_ in sequences])
