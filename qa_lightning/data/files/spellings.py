"""Undoes what pandas and spreadsheets do to an answer that looks like a number, a date or a time.

They keep its value and lose its spelling: 1987 becomes 1987.0, 007 becomes 7, and 25% becomes 0.25.
The passage still has the spelling.
"""

import datetime
import math
import re

from qa_lightning.data.locate import has_word

_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?")
_NUMBER_IN_TEXT = re.compile(r"(?<![\d.])(?:\d{1,3}(?:,\d{3})++|\d++)(?:\.\d++)?%?|(?<!\w)\.\d++")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T]00:00:00)?|(\d\d?:\d\d:\d\d)")
_DATES = (
    *("%B %d, %Y", "%d %B %Y", "%b %d, %Y", "%d %b %Y"),
    *("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y"),
)
_MONTHS = ("%B %Y", "%b %Y")  # a spreadsheet takes these for the month's first day
_TIMES = ("%I:%M %p", "%H:%M", "%I %p")


def as_in_passage(text: str, passage: str) -> str:
    """The passage's own spelling of the same value, or else the text as it is."""
    bare = text.strip()
    if _NUMBER.fullmatch(bare):
        return text.replace(bare, _number(bare, passage))
    if (moment := _MOMENT.fullmatch(bare)) and bare not in passage:
        for spelling in _moment_spellings(*moment.groups()):
            if has_word(passage, spelling):
                return spelling
    return text


def _number(text: str, passage: str) -> str:
    digits = text.removeprefix("-")
    sign, plain = text[: -len(digits)], re.sub(r"\.0+$", "", digits)
    written = dict.fromkeys(_NUMBER_IN_TEXT.findall(passage))
    for spelling in (digits, plain):
        if spelling in written or f"{spelling}%" in written:
            return sign + spelling
    for spelling in written:
        value = float(spelling.replace(",", "").removesuffix("%"))
        if math.isclose(value / 100 if "%" in spelling else value, float(digits), rel_tol=1e-14):
            return sign + spelling
    return text if text in passage else sign + plain


def _moment_spellings(date: str | None, time: str | None) -> list[str]:
    try:
        moment = datetime.datetime.strptime(date or time or "", "%Y-%m-%d" if date else "%H:%M:%S")
    except ValueError:
        return []
    if date:
        patterns = _DATES + _MONTHS * (moment.day == 1)
    else:
        patterns = () if moment.second else _TIMES[: 2 if moment.minute else 3]
    padded = [moment.strftime(pattern) for pattern in patterns]
    return [s for text in padded for s in (text, re.sub(r"(?<![\d:])0(?=\d)", "", text))]
