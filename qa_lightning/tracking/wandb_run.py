"""One run's copy on W&B, which no failure of W&B can cost the run, or hold up for long.

The run's folder is the record: curve.csv, config.yaml and metrics.json hold all that W&B is told.
So every way of connecting does the same thing. It opens the W&B run under the id kept in the
folder, and goes through the whole curve. A row's number follows from the curve alone, and rows up
to the last number that the server has are skipped, so each row arrives once. That covers a resumed
job, an outage, a helper process that died, and `sync`. The folder is marked as uploaded only when
a finished run has been closed without an error.
"""

import os
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from qa_lightning.runs.curve import read_curve
from qa_lightning.runs.run import Run
from qa_lightning.storage import read_json, write_json, write_text
from qa_lightning.tracking.account import DEFAULT_PROJECT, end_helper, user_settings
from qa_lightning.tracking.wandb_keys import Description

# These apply wherever the user's own W&B settings are silent.
_DEFAULTS: dict[str, Any] = {
    # Seconds. Left alone, the client waits 90 at the start, and for days at the end.
    "init_timeout": 10,
    "finish_timeout": 15,
    # The console shows text from the user's files, and the rest would name them.
    "console": "off",
    "disable_git": True,
    "save_code": False,
    "sagemaker_disable": True,
    "x_disable_meta": True,
    "x_save_requirements": False,
}


@dataclass
class Destination:
    """Where on W&B a run belongs. None leaves it to the user's W&B settings."""

    project: str | None = None
    entity: str | None = None
    group: str | None = None
    name: str | None = None


class WandbFolder:
    """The `wandb` folder of a run: the client's own files, and our notes beside them."""

    def __init__(self, run: Run) -> None:
        self.path = run.path.resolve() / "wandb"
        self.id_file, self._uploaded = self.path / "id", self.path / "uploaded"
        self._destination = self.path / "destination.json"
        self.lock = FileLock(self.path / ".lock")
        """Held while the run is open on W&B, so that `sync` and a job never both send it."""

    def new_id(self) -> None:
        write_text(self.id_file, uuid.uuid4().hex[:12])

    def expect_upload(self, destination: Destination) -> None:
        write_json(self._destination, asdict(destination), 1)
        self._uploaded.unlink(missing_ok=True)

    def destination(self) -> Destination | None:
        """None for a run of release 0.1.0, which kept no note of it."""
        return Destination(**read_json(self._destination)) if self._destination.exists() else None

    def offline_logs(self) -> list[Path]:
        return list(self.path.glob("offline-run-*/*.wandb"))

    def awaits_upload(self) -> bool:
        logs = self.offline_logs()
        if self._uploaded.exists() or any(_synced_mark(log).exists() for log in logs):
            return False
        return self.id_file.exists() and (self._destination.exists() or bool(logs))

    def mark_uploaded(self) -> None:
        for mark in (self._uploaded, *map(_synced_mark, self.offline_logs())):
            mark.touch()


def _synced_mark(log: Path) -> Path:
    """The file by which `wandb sync` knows that it has nothing to do."""
    return log.with_suffix(".wandb.synced")


class WandbRun:
    """An open W&B run that has been sent the curve so far. Any method can raise any exception."""

    def __init__(
        self, run: Run, about: Description, destination: Destination, online: bool, **settings: Any
    ) -> None:
        self.folder, self.about, self.online = WandbFolder(run), about, online
        self._last_number = -1
        try:
            self._client = self._connect(destination, settings)
        except Exception as error:
            if "deleted" not in str(error):
                raise
            self.folder.new_id()  # W&B never accepts the id of a deleted run again
            self._client = self._connect(destination, settings)
        self._client.define_metric("*", step_metric="step")
        if self._client.resumed:  # its `step` stays 0 until it gets a row; this one it discards
            self._client.log({}, step=-1, commit=False)
        self._first_new_number = self._client.step
        for row in read_curve(run.files.curve):
            self.log(row, replaying=True)

    def _connect(self, destination: Destination, settings: dict[str, Any]) -> Any:
        import wandb

        users = user_settings()
        defaults = {k: v for k, v in _DEFAULTS.items() if k not in users.model_fields_set}
        try:
            return wandb.init(
                dir=self.folder.path.parent,
                id=self.folder.id_file.read_text(),
                mode="online" if self.online else "offline",
                project=destination.project or users.project or DEFAULT_PROJECT,
                entity=destination.entity,
                group=destination.group,
                name=destination.name or self.about.default_name(),
                config=self.about.config(),
                settings=wandb.Settings(
                    **defaults | settings,
                    resume="allow" if self.online else None,
                    finish_timeout_raises=True,
                    host=os.environ.get("WANDB_HOST", ""),
                    program="qa_lightning",
                    use_dot_wandb=False,
                ),
            )
        except Exception:
            end_helper()  # it would go on holding the run's id
            raise

    @property
    def url(self) -> str:
        return self._client.url

    def log(self, row: Mapping[str, float], replaying: bool = False) -> None:
        """Numbers the row by its step, or by the next free number where rows share a step."""
        self._last_number = max(self._last_number + 1, int(row["step"]))
        if self._last_number >= self._first_new_number:
            # The user's own calls to `wandb.log` use up numbers too.
            first_free = 0 if replaying else self._client.step
            self._client.log(dict(row), step=max(self._last_number, first_free), commit=True)

    def drop_older_logs(self) -> None:
        """Offline logs of earlier attempts hold only a part of what this one does."""
        for log in self.folder.offline_logs():
            if not log.parent.samefile(self._client.settings.sync_dir):
                shutil.rmtree(log.parent)

    def close(self, metrics: dict[str, Any] | None) -> None:
        """`metrics` are those of a finished run, or None for one that stopped or failed."""
        client_log = Path(self._client.settings.log_internal)
        if metrics is not None:
            self._client.summary.update(self.about.summary(metrics))
        self._client.finish(exit_code=1 if metrics is None else 0)
        # After a refusal, such as of an expired key, `finish` returns as if all had gone well.
        if b"filestream: fatal error" in client_log.read_bytes():
            raise ConnectionError("the server refused part of the run")
        if self.online and metrics is not None:
            self.folder.mark_uploaded()
