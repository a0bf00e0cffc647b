"""Tells a file that was misread from one with a few bad answers, and names the likely cause."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence

from qa_lightning.data.examples import Example
from qa_lightning.data.files.answers import sounds_like_no_answer
from qa_lightning.data.files.fields import Fields, advice
from qa_lightning.data.files.printed import looks_printed
from qa_lightning.data.files.values import YES_OR_NO
from qa_lightning.data.layout import option

_SAMPLE = 200


def misread(
    examples: Sequence[Example], lost: Sequence[int], fields: Fields, name: str
) -> str | None:
    """Why these examples can't be trusted, if so. `lost` lists those whose answer wasn't found."""
    texts = [examples[index].references[0] for index in lost]
    answered = sum(bool(example.references) for example in examples)
    if 2 * len(lost) > answered:
        return (
            f"{name}: {len(lost):,} of {answered:,} answers are not in their passages, such as "
            f"{reprlib.repr(texts[0])}; {_cause(examples, lost[:_SAMPLE], fields.met)}."
        )
    if fields.no_answer is None and (marker := next(filter(sounds_like_no_answer, texts), None)):
        return f"{name}: {_marker_advice(marker)}."
    return None


def _marker_advice(marker: str) -> str:
    return (
        f"the answer {reprlib.repr(marker)} seems to mark unanswerable questions: if so, give it "
        f"with {option('no_answer', 'TEXT')}"
    )


def _cause(examples: Sequence[Example], lost: Sequence[int], columns: Iterable[str]) -> str:
    """The explanation that fits the most of the lost answers."""
    repeats = Counter(examples[index].references[0] for index in lost)

    def explain(index: int) -> str:
        text, passage = examples[index].references[0], examples[index].passage
        pieces = [piece.strip() for piece in re.split(r"[|;,\n]", text.strip("[]"))]
        if not passage.strip():
            return "their passages are blank: repeat the passage on every row"
        if text.lower() in YES_OR_NO:
            return "they are yes or no, and a reader can only point at words in the passage"
        if sounds_like_no_answer(text) or (repeats[text] > 2 and 2 * repeats[text] > len(lost)):
            return _marker_advice(text)
        if (len(pieces) > 1 and all(piece in passage for piece in pieces)) or looks_printed(text):
            return 'a cell seems to hold several answers: write them as ["a", "b"], or one to a row'
        if text.isdigit():
            return f"they may be offsets or labels, and {advice(columns, 'answer')}"
        if re.search("[ÃÂâ][^\x00-\x7f]|\ufffd", text + passage):
            return f"the text seems garbled: check its encoding, {option('encoding', 'NAME')}"
        if any(text in other.passage for other in examples[max(index - 3, 0) : index + 4]):
            return "they are in other rows' passages, so a column seems to be shifted or sorted"
        if text in examples[index].question or len(passage) < len(text):
            return f"columns seem to be swapped, and {advice(columns, 'context', 'answer')}"
        return (
            "either they are reworded, where they must be copied from the passage, or the wrong "
            f"column was read, and {advice(columns, 'context', 'answer')}"
        )

    return Counter(map(explain, lost)).most_common(1)[0][0]
