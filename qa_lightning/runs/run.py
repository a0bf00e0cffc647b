"""A run: the folder of one training, finished or not."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf
from pydantic import BaseModel, Field, ValidationError

from qa_lightning.config.schema import validate
from qa_lightning.config.settings import Settings
from qa_lightning.errors import UserError
from qa_lightning.formats import upgrade_run
from qa_lightning.outputs import is_run_folder
from qa_lightning.storage import read_json


class RunFiles(NamedTuple):
    manifest: Path = Path("run.json")
    config: Path = Path("config.yaml")
    last: Path = Path("last.ckpt")
    best: Path = Path("best.ckpt")
    curve: Path = Path("curve.csv")
    progress: Path = Path("progress.json")
    log: Path = Path("log.txt")
    error: Path = Path("error.txt")
    predictions: Path = Path("predictions.json")
    answers: Path = Path("answers.json.gz")
    dev: Path = Path("dev.json.gz")
    metrics: Path = Path("metrics.json")


class _Manifest(BaseModel):
    terms: list[str] = Field(min_length=1)
    fingerprints: dict[str, str]
    position: int = 0


class Run:
    """A file's content is read on first use, and then remembered."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = RunFiles(*(path / name for name in RunFiles()))

    @property
    def is_ours(self) -> bool:
        return is_run_folder(self.path)

    @property
    def state(self) -> str:
        if self.files.metrics.exists():
            return "finished"
        if self.files.error.exists():
            return "failed"
        return "unfinished" if self.files.last.exists() else "not started"

    @cached_property
    def _manifest(self) -> dict[str, Any]:
        path, stored = self.files.manifest, read_json(self.files.manifest)
        try:
            manifest = upgrade_run(stored if isinstance(stored, dict) else {}, path)
            return _Manifest.model_validate(manifest).model_dump()
        except ValidationError as error:
            key = error.errors()[0]["loc"][0]
            raise UserError(f"{path} is damaged: its {key} are missing or misshapen.") from None

    @property
    def terms(self) -> list[str]:
        return self._manifest["terms"]

    @property
    def fingerprints(self) -> dict[str, str]:
        return self._manifest["fingerprints"]

    @property
    def position(self) -> int:
        """Its place among the jobs that its sweep was asked for."""
        return self._manifest["position"]

    @cached_property
    def config(self) -> dict[str, Any]:
        """With today's defaults for the settings that have been added since it was written."""
        path = self.files.config
        content = path.read_bytes()
        try:
            settings = validate(
                Settings, OmegaConf.to_container(OmegaConf.create(content.decode()))
            )
        except Exception as error:  # from the YAML parser, OmegaConf or the schema
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise UserError(f"{path} is damaged: {cause}.") from None
        if not isinstance(settings.model.get("name"), str):
            raise UserError(f"{path} is damaged: it has no model.name.")
        return settings.model_dump()

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Empty until the run has finished."""
        return read_json(self.files.metrics) if self.state == "finished" else {}

    @cached_property
    def answers(self) -> dict[str, Any]:
        """One entry per dev question in each column; see `training.scoring`."""
        return read_json(self.files.answers)

    def read_progress(self) -> dict[str, float]:
        """`step`, `steps`, and `seconds` of training so far."""
        with suppress(OSError, UserError, TypeError, KeyError):  # it only feeds a progress bar
            progress = read_json(self.files.progress)
            if progress["steps"] > 0:
                return {key: float(progress[key]) for key in ("step", "steps", "seconds")}
        return {}


def find_runs(folder: Path) -> list[Run]:
    runs = [Run(path.parent) for path in sorted(folder.rglob("run.json"))]
    runs = [run for run in runs if run.files.config.exists()]
    if not runs:
        raise UserError(f"There are no runs in {folder}.")
    return runs
