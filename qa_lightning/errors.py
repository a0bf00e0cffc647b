"""Failures that the user can mend, and how the commands word them."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_LEFT_OUT = (
    "torch",
    "lightning",
    "transformers",
    "hydra",
    "omegaconf",
    "pyarrow",
    "scipy",
    "wandb",
)
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class UserError(ValueError):
    """Bad input or settings. The message is complete: it needs no traceback."""


def choose[T](what: str, name: str, choices: Mapping[str, T]) -> T:
    if name not in choices:
        raise UserError(f"There is no {what} {name!r}: choose from {', '.join(choices)}.")
    return choices[name]


def printable(text: str) -> str:
    """Users' text with nothing in it that a terminal would obey, or could not encode."""
    return _UNPRINTABLE.sub("\ufffd", text.replace("\r\n", "\n"))


def explain(error: BaseException) -> str | None:
    """One sentence for a failure that is no bug of ours; None for anything else."""
    if isinstance(error, UserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    if isinstance(error, ModuleNotFoundError) and error.name in _LEFT_OUT:
        return (
            f"This needs {error.name}, which the install for answering alone leaves out: use "
            "builtin:fast or an ONNX export, or install qa-lightning in full."
        )
    # torch reports a failed allocation as a plain RuntimeError on the CPU.
    if isinstance(error, MemoryError) or any(
        sign in str(error) for sign in ("out of memory", "can't allocate memory")
    ):
        return "Out of memory: lower the batch size, or run fewer jobs at once."
    return None


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (sentence := explain(error)) is None:
            raise
        print(f"Error: {printable(sentence)}", file=sys.stderr)
        sys.exit(1)
