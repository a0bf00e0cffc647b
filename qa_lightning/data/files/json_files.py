"""JSON and JSON Lines."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from qa_lightning.data.files.content import too_deep
from qa_lightning.errors import UserError

_NOT_SPACE = re.compile(r"[^\s\ufeff]")  # files joined end to end keep their byte-order marks


def json_values(text: str, name: str) -> Iterator[tuple[Any, str]]:
    """Each value and its place. A file is one value or several in a row, whatever its suffix."""
    decoder = json.JSONDecoder(strict=False)
    position, line, counted = 0, 1, 0
    while found := _NOT_SPACE.search(text, position):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        place = f"{name}, line {line}"
        try:
            value, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise UserError(
                f"{name}, line {error.lineno}, column {error.colno}: not valid JSON ({cause})."
            ) from None
        except RecursionError:
            raise too_deep(place) from None
        except ValueError:
            digits = sys.get_int_max_str_digits()
            raise UserError(f"{place}: a number has more than {digits:,} digits.") from None
        whole_file = line == 1 and not _NOT_SPACE.search(text, position)
        yield value, name if whole_file else place
