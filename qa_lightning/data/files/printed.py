"""Reads back the lists and dicts that pandas, NumPy and `datasets` print into table cells.

`ast.literal_eval` would not do: NumPy prints a list without commas, `['a' 'b']`, which Python reads
as the one text "ab", and wraps values in calls such as `array([3], dtype=int32)`. So the cell is
cut into tokens, commas count as spaces, and a call stands for what it wraps. Nothing is evaluated.
"""

import ast
import json
import re
import warnings
from typing import Any

from qa_lightning.data.files.content import MAX_DEPTH

_OPENING = re.compile(r"""\s*(?:[\[{]|\(['"]|(?:np\.)?array\()""")
_TOKEN = re.compile(
    r"""[\s,]*+ (?: dtype=(?:\w+|'[^']*')
    | (?P<text> '(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+" )
    | (?P<open> [\[{] | [\w.]{0,20}\( )
    | (?P<close> [\]})] )
    | (?P<colon> : )
    | (?P<word> [-+.\w]++ ) )""",
    re.VERBOSE | re.DOTALL,
)
_WORDS = {"None": None, "True": True, "False": False}


def looks_printed(value: Any) -> bool:
    return isinstance(value, str) and _OPENING.match(value) is not None


def unprint(value: Any) -> Any:
    """The list or dict that a cell shows, or else the cell as it is."""
    if not looks_printed(value):
        return value
    for parse in (json.loads, _parse):
        try:
            return parse(value.strip())
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    return value


def _parse(cell: str) -> Any:
    items: list[Any] = []
    outer: list[tuple[str, list[Any]]] = []  # each open bracket, and the items before it
    position, has_colon = 0, False
    while token := _TOKEN.match(cell, position):
        position = token.end()
        if token["open"]:
            if len(outer) == MAX_DEPTH:
                raise ValueError
            outer.append((token["open"], items))
            items = []
        elif token["close"]:
            if not outer:
                raise ValueError
            inner = items
            bracket, items = outer.pop()
            if bracket == "{" and has_colon:
                items.append(dict(zip(map(str, inner[::2]), inner[1::2], strict=True)))
            else:
                items.append(inner[0] if len(bracket) > 1 and len(inner) == 1 else inner)
        elif token["colon"]:
            has_colon = True
        elif text := token["text"]:
            items.append(_unescape(text) if "\\" in text else text[1:-1])
        elif word := token["word"]:
            items.append(_WORDS[word] if word in _WORDS else float(word))
    if position < len(cell) or outer or len(items) != 1:
        raise ValueError
    return items[0]


def _unescape(literal: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # about escapes that Python doesn't know
        return ast.literal_eval(literal)
