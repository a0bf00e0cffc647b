"""Sends a job's rows to W&B as it trains, and goes on without W&B whenever that fails."""

import shlex
from collections.abc import Mapping
from typing import Any

from qa_lightning.errors import printable
from qa_lightning.runs.job import Job
from qa_lightning.tracking.account import cause_of, end_helper, is_logged_in, user_settings
from qa_lightning.tracking.privacy import public_group
from qa_lightning.tracking.wandb_keys import Description
from qa_lightning.tracking.wandb_run import Destination, WandbFolder, WandbRun


class WandbSink:
    """W&B's failures show as many types of exception, so each `except` here takes them all."""

    def __init__(self, job: Job, resumed: bool) -> None:
        self._job, self._folder = job, WandbFolder(job.run)
        self._run: WandbRun | None = None
        self._helper_died = False
        try:
            self._start(resumed)
        except Exception as error:
            self._warn("did not start", error)
        except BaseException:  # Ctrl-C
            self.close(None)
            raise

    def _start(self, resumed: bool) -> None:
        job, options, users = self._job, self._job.settings.logger, user_settings()
        mode = users.mode if options.mode == "auto" else options.mode
        if mode == "disabled":
            return
        self._destination = Destination(
            project=options.project or users.project,
            entity=options.entity or users.entity,
            group=users.run_group or (public_group(job.group) if job.group else None),
            name=job.settings.name or users.run_name,
        )
        self._folder.lock.acquire()
        if not (resumed and self._folder.id_file.exists()):
            self._folder.new_id()
        self._folder.expect_upload(self._destination)
        if mode not in ("offline", "dryrun") and is_logged_in():
            try:
                print(f"W&B: {self._open(online=True).url}", flush=True)
                return
            except Exception as error:
                self._warn("can't be used now", error)
        self._open(online=False)
        why = "" if is_logged_in() else " (no `wandb login` yet)"
        print(printable(f"W&B: offline{why}, in {job.run.path / 'wandb'}"), flush=True)

    def _open(self, online: bool) -> WandbRun:
        self._run = WandbRun(
            self._job.run, Description.of_job(self._job), self._destination, online
        )
        self._run.drop_older_logs()
        return self._run

    def log(self, row: Mapping[str, float]) -> None:
        if self._run and not self._helper_died:
            try:
                self._run.log(row)
            except Exception as error:  # as when Slurm signals every process of a job
                self._helper_died = True
                print(f"W&B stopped answering ({cause_of(error)}); the curve is kept.", flush=True)

    def close(self, metrics: dict[str, Any] | None) -> None:
        try:
            if self._run and not self._helper_died:
                self._run.close(metrics)
            elif self._run and metrics is not None:
                end_helper()
                self._open(self._run.online).close(metrics)
        except Exception as error:
            self._warn("did not get the whole run", error)
        finally:
            end_helper()
            self._folder.lock.release()

    def _warn(self, what: str, error: Exception) -> None:
        command = f"qa-lightning sync {shlex.quote(str(self._job.run.path))}"
        message = (
            f"W&B {what} ({cause_of(error)}). Once the run has finished, `{command}` uploads it."
        )
        print(printable(message), flush=True)
