"""Train and compare extractive question-answering readers."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qa_lightning.answering.reader import Answer, Reader

__all__ = ["Answer", "Reader"]


def __getattr__(name: str) -> Any:
    # Importing the reader imports torch, which `--help` and `check` should not wait for.
    if name in __all__:
        from qa_lightning.answering import reader

        return getattr(reader, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
