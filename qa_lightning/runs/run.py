"""A run: the folder of one training, finished or not."""

from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from qa_lightning.errors import UserError
from qa_lightning.outputs import is_run_folder
from qa_lightning.storage import read_json, require_format

RUN_FORMAT = 1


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
        manifest = read_json(self.files.manifest)
        require_format(manifest.get("format"), RUN_FORMAT, self.files.manifest)
        return manifest

    @property
    def terms(self) -> list[str]:
        return self._manifest["terms"]

    @property
    def fingerprints(self) -> dict[str, str]:
        return self._manifest["fingerprints"]

    @property
    def position(self) -> int:
        """Its place among the jobs that its sweep was asked for."""
        return self._manifest.get("position", 0)

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(OmegaConf.to_container(OmegaConf.load(self.files.config)))  # type: ignore[arg-type]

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
        return read_json(self.files.progress) if self.files.progress.exists() else {}


def find_runs(folder: Path) -> list[Run]:
    runs = [Run(path.parent) for path in sorted(folder.rglob("run.json"))]
    runs = [run for run in runs if run.files.config.exists()]
    if not runs:
        raise UserError(f"There are no runs in {folder}.")
    return runs
