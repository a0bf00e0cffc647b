"""A batch's distinct words as vectors."""

import torch
from torch import Tensor, nn

from qa_lightning.data.lexicon import ALPHABET, Words
from qa_lightning.layers.ops import compute_dtype, rows_at
from qa_lightning.layers.recurrent import LSTM


def look_up(table: Tensor, tokens: Tensor) -> Tensor:
    """Each token's row of a per-word table: (V, width) at (B, T) gives (B, T, width)."""
    return table.index_select(0, tokens.flatten()).view(*tokens.shape, -1)


class WordEmbedding(nn.Module):
    """Frozen vectors, a learned one for unknown words, and learned offsets for tuned words."""

    def __init__(self, dim: int, has_unknown: bool, tuned_words: int) -> None:
        super().__init__()
        self.unknown = nn.Parameter(torch.randn(dim) * 0.1) if has_unknown else None
        self.offsets = None
        if tuned_words:
            self.offsets = nn.Embedding(tuned_words + 1, dim, padding_idx=0)
            nn.init.zeros_(self.offsets.weight)

    def forward(self, words: Words[Tensor], dtype: torch.dtype) -> Tensor:
        table = words.vectors.to(dtype)
        if self.unknown is not None:
            table = table + words.unknown[:, None] * self.unknown
        if self.offsets is not None:
            table = table + self.offsets(words.tuned)
        return table.to(compute_dtype(table))


class CharacterEmbedding(nn.Module):
    """The last state of an LSTM over a word's characters, computed once per distinct word."""

    _ROUND_WORDS = 128

    def __init__(self, hidden: int, character_dim: int = 20) -> None:
        super().__init__()
        self.characters = nn.Embedding(ALPHABET, character_dim)
        self.lstm = LSTM(character_dim, hidden)

    def forward(self, words: Words[Tensor]) -> Tensor:
        count = words.characters.shape[0]
        # Each new row count would compile a new LSTM kernel.
        characters = nn.functional.pad(words.characters, (0, 0, 0, -count % self._ROUND_WORDS))
        mask = characters > 0
        states = self.lstm(look_up(self.characters.weight, characters), mask)
        return rows_at(states[:count], mask[:count].sum(1, keepdim=True) - 1)[:, 0]
