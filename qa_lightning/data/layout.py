"""What the user says about a data file that the file can't say for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, str] = field(default_factory=dict)
    """The file's own name for each of our fields, such as {"context": "review"}."""
    no_answer: str | None = None
    """The text that marks a question as unanswerable."""
    encoding: str | None = None
    """UTF-8 unless named."""


def option(setting: str, value: str) -> str:
    """Both spellings of one of these settings, for a message: a command's and a training run's."""
    flag = setting.replace("_", "-") + " "
    if setting.startswith("columns."):
        flag = setting.replace("columns.", "column ") + "="
    return f"--{flag}{value} (in training, data.{setting}={value})"
