"""Train and compare extractive question-answering readers."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qa_lightning.answering.answer import Answer
    from qa_lightning.answering.reader import Reader
    from qa_lightning.documents.answer import DocumentAnswer
    from qa_lightning.documents.collection import Documents

__all__ = ["Answer", "DocumentAnswer", "Documents", "Reader"]
_MODULES = {
    "Answer": "answering.answer",
    "DocumentAnswer": "documents.answer",
    "Documents": "documents.collection",
    "Reader": "answering.reader",
}


def __getattr__(name: str) -> Any:
    # Importing the reader imports torch, which `--help` and `check` should not wait for.
    if name in _MODULES:
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
