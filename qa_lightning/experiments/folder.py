"""A run's folder: what is in it, who may write it, and how far the run has come."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from qa_lightning.errors import UserError
from qa_lightning.experiments.settings import Settings, identity
from qa_lightning.storage import read_json, require_format, write_json, write_text

RUN_FORMAT = 1


@dataclass
class Job:
    settings: Settings
    terms: list[str]
    """The row or model and the overrides, which name the job in tables."""
    fingerprints: dict[str, str]
    group: str
    """The sweep that it belongs to, if any."""

    @property
    def folder(self) -> "RunFolder":
        assert self.settings.out is not None
        return RunFolder(Path(self.settings.out))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest, self.config = path / "run.json", path / "config.yaml"
        self.last, self.best = path / "last.ckpt", path / "best.ckpt"
        self.curve, self.progress = path / "curve.csv", path / "progress.json"
        self.log, self.error = path / "log.txt", path / "error.txt"
        self.predictions, self.answers = path / "predictions.json", path / "answers.json.gz"
        self.dev, self.metrics = path / "dev.json.gz", path / "metrics.json"

    @property
    def state(self) -> str:
        if self.metrics.exists():
            return "finished"
        if self.error.exists():
            return "failed"
        return "unfinished" if self.last.exists() else "not started"

    def read_manifest(self) -> dict[str, Any]:
        manifest = read_json(self.manifest)
        require_format(manifest.get("format"), RUN_FORMAT, self.manifest)
        return manifest

    def read_config(self) -> dict[str, Any]:
        return dict(OmegaConf.to_container(OmegaConf.load(self.config)))  # type: ignore[arg-type]

    def read_progress(self) -> dict[str, float]:
        """`step`, `steps`, and `seconds` of training so far."""
        return read_json(self.progress) if self.progress.exists() else {}

    def check(self, job: Job) -> None:
        """Refuses a folder that holds the work of other settings or data, or somebody's files."""
        if not self.manifest.exists():
            for file in (value for value in vars(self).values() if value.is_file()):
                raise UserError(f"{file} exists and is not part of a run: choose another out=.")
            return
        if not (self.last.exists() or self.metrics.exists()):
            return
        there, here = identity(self.read_config()), identity(job.settings.model_dump())
        differences = [
            f"{key} is {there.get(key)} there and {here.get(key)} here"
            for key in sorted(there.keys() | here.keys())
            if there.get(key) != here.get(key)
        ]
        stored = self.read_manifest()["fingerprints"]
        differences += [
            f"the {key} fingerprint is {str(stored.get(key))[:12]} there "
            f"and {str(job.fingerprints.get(key))[:12]} here"
            for key in sorted(stored.keys() | job.fingerprints.keys())
            if stored.get(key) != job.fingerprints.get(key)
        ]
        if differences:
            raise UserError(
                f"{self.path} holds a different run ({'; '.join(differences)}): "
                "choose another out=, or delete that folder."
            )

    @contextmanager
    def claim(self, job: Job) -> Iterator[None]:
        """Holds the folder for this process alone, and describes `job` in it."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(timeout=1)
        except Timeout:
            raise FolderInUse(f"Another process is already writing {self.path}.") from None
        with held:
            self.check(job)
            if not self.metrics.exists():
                for leftover in (self.error, *self.path.glob(".*.partial")):
                    leftover.unlink(missing_ok=True)
                about = {"terms": job.terms, "fingerprints": job.fingerprints}
                write_json(self.manifest, {"format": RUN_FORMAT, **about}, 1)
                write_text(self.config, OmegaConf.to_yaml(job.settings.model_dump()))
            yield


class FolderInUse(UserError):
    pass
