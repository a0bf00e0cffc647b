"""Single values, whatever type the file gave them."""

import datetime
import decimal
import reprlib
from typing import Any

from qa_lightning.errors import UserError

# How pandas, Python, R, databases and spreadsheets print a gap.
GAPS = frozenset(("nan", "<na>", "na", "n/a", "#n/a", "none", "null", "\\n"))
YES_OR_NO = ("yes", "no", "true", "false")
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def as_text(value: Any, what: str, place: str) -> str:
    """A gap is the empty text, and a whole number has no ".0"."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if type(value) is int or isinstance(value, decimal.Decimal | datetime.date | datetime.time):
        return str(value)
    raise UserError(f"{place}: the {what} should be text, not {type(value).__name__}.")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_gap(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip() or value.strip().lower() in GAPS
    return value is None or value != value


def as_offset(value: Any, place: str) -> int | None:
    if is_gap(value):
        return None
    try:
        offset = float(value)
        return int(offset) if offset >= 0 else None
    except (TypeError, ValueError, OverflowError):
        raise UserError(
            f"{place}: the answer's offset {reprlib.repr(value)} is not a number of characters."
        ) from None


def as_flag(value: Any, what: str, place: str) -> bool | None:
    if isinstance(value, bool):
        return value
    if is_gap(value):
        return None
    if (flag := _FLAGS.get(as_text(value, what, place).strip().lower())) is None:
        raise UserError(f"{place}: {what} should be true or false, not {reprlib.repr(value)}.")
    return flag
