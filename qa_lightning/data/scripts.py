"""Which writing system a text is in."""

import functools
import unicodedata
from collections import Counter
from typing import Any

LATIN = "Latin"
_EAST_ASIAN = dict.fromkeys(("Cjk", "Hiragana", "Katakana"), "Chinese or Japanese")
_SAMPLE = 20_000  # characters, spread evenly over a longer text


@functools.cache
def _script(letter: str) -> str:
    name = unicodedata.name(unicodedata.normalize("NFKC", letter)[0], LATIN)
    script = name.replace("-", " ").split()[0].title()
    return _EAST_ASIAN.get(script, script)


def main_script(text: str) -> str:
    """The script of most of its letters, such as "Cyrillic"; Latin for a text with none."""
    letters: Counter[str] = Counter()
    if not text.isascii():
        for character, count in Counter(text[:: len(text) // _SAMPLE + 1]).items():
            if character.isalpha():
                letters[_script(character)] += count
    return max(letters, key=letters.__getitem__, default=LATIN)


class PieceScripts:
    """The scripts of a subword vocabulary, which is decoded only if a text needs it."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    @functools.cached_property
    def _counts(self) -> Counter[str]:
        indices = range(self._tokenizer.get_vocab_size())
        return Counter(main_script(self._tokenizer.decode([index])) for index in indices)

    def covers(self, script: str) -> bool:
        """Whether it has words of this script, and not merely its alphabet."""
        return self._counts[script] >= min(1000, self._counts.total() / 10)
