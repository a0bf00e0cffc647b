"""A job: the settings of one training, and the name that they give it."""

from dataclasses import dataclass, field
from pathlib import Path

from qa_lightning.config.naming import folder_name, naming_terms
from qa_lightning.config.settings import Settings
from qa_lightning.runs.run import Run


@dataclass
class Job:
    settings: Settings
    overrides: dict[str, str]
    """What was asked for by name, on the command line or in a sweep."""
    fingerprints: dict[str, str] = field(default_factory=dict)
    """Of the data and vectors; empty until `training.prepare` has fetched them."""
    group: str = ""
    """The sweep that it belongs to, if any."""
    position: int = 0
    """Its place among the jobs that the sweep was asked for."""

    @property
    def terms(self) -> list[str]:
        """The row or model, then the overrides: the job's label in tables."""
        row = self.settings.row
        head = self.settings.model["name"] if row is None else f"row{row:02}"
        return [head, *naming_terms(self.overrides)]

    @property
    def name(self) -> str:
        """The default name of its folder."""
        return folder_name([*self.terms, f"seed={self.settings.seed}"])

    @property
    def run(self) -> Run:
        assert self.settings.out is not None
        return Run(Path(self.settings.out))
