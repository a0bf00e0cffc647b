"""A system's answers: official {id: text} JSON, or one object for each, as `predict` writes."""

import reprlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qa_lightning.data.examples import Example
from qa_lightning.data.files.content import decode, read_bytes
from qa_lightning.data.files.fields import simplify
from qa_lightning.data.files.json_files import json_values
from qa_lightning.data.files.values import as_list, as_offset, as_text
from qa_lightning.errors import UserError

_TEXT_KEYS = ("predictiontext", "prediction", "answer", "text")
_EXPECTED = 'expected one JSON object, {id: text}, or JSON Lines with "id" and "answer"'


class Prediction(NamedTuple):
    text: str
    """Empty for "no answer"."""
    start: int | None = None
    end: int | None = None
    score: float | None = None


def read_prediction_file(path: Path) -> dict[str, Prediction]:
    """Every prediction by its question's id. One whose text is null is left out, as missing."""
    found: dict[str, Prediction] = {}
    for name, given, place in _entries(path):
        if (prediction := _prediction(given, place)) is None:
            continue
        if found.setdefault(name, prediction).text != prediction.text:
            raise UserError(f"{place}: the id {reprlib.repr(name)} has two different predictions.")
    return found


def read_predictions(path: Path, examples: Sequence[Example]) -> list[str | None]:
    """Each example's predicted text; None where the file has none."""
    given = read_prediction_file(path)
    if not any(example.id in given for example in examples):
        raise UserError(f"{path} has none of the data's ids, such as {examples[0].id!r}.")
    return [given[example.id].text if example.id in given else None for example in examples]


def _entries(path: Path) -> Iterator[tuple[str, Any, str]]:
    text = decode(read_bytes(path), str(path), advice="save it as UTF-8 JSON")
    for value, place in json_values(text, str(path)):
        for item in as_list(value):
            if not isinstance(item, dict):
                raise UserError(f"{place}: {_EXPECTED}.")
            keyed = {simplify(key): part for key, part in item.items()} if len(item) < 100 else {}
            if "id" in keyed and any(key in keyed for key in _TEXT_KEYS):
                yield as_text(keyed["id"], "id", place).strip(), keyed, place
            else:
                for name, given in item.items():
                    yield name.strip(), given, f"{place}, id {name[:100]}"


def _prediction(given: Any, place: str) -> Prediction | None:
    keyed = (
        {simplify(k): v for k, v in given.items()} if isinstance(given, dict) else {"text": given}
    )
    if not (texts := [keyed[key] for key in _TEXT_KEYS if key in keyed]):
        raise UserError(f"{place}: {_EXPECTED}.")
    if texts[0] is None or (isinstance(texts[0], float) and texts[0] != texts[0]):
        return None
    score = keyed.get("score")
    return Prediction(
        as_text(texts[0], "prediction", place),
        as_offset(keyed.get("start"), place),
        as_offset(keyed.get("end"), place),
        float(score) if isinstance(score, int | float) and abs(score) < 1e300 else None,
    )
