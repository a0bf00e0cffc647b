"""Uploads the finished runs that W&B does not have whole, from their folders."""

from dataclasses import replace
from pathlib import Path

from qa_lightning.errors import UserError, printable
from qa_lightning.runs.run import Run, find_runs
from qa_lightning.tracking.account import cause_of, end_helper, require_login
from qa_lightning.tracking.privacy import public_group
from qa_lightning.tracking.wandb_keys import Description
from qa_lightning.tracking.wandb_run import Destination, WandbFolder, WandbRun

_SIGNS_OF_AN_OUTAGE = ("timed out", "deadline exceeded")  # each further run would wait as long


def unsynced_runs(folder: Path) -> list[Run]:
    """Finished runs alone: an unfinished one sends its whole curve when it resumes."""
    return [
        run
        for run in find_runs(folder)
        if run.state == "finished"
        and run.config["logger"]["name"] == "wandb"
        and WandbFolder(run).awaits_upload()
    ]


def destination_of(run: Run) -> Destination:
    options = run.config["logger"]
    return WandbFolder(run).destination() or Destination(
        options.get("project"), options.get("entity"), public_group(str(run.path.resolve().parent))
    )


def sync_runs(folder: Path, project: str | None = None, entity: str | None = None) -> int:
    """Returns how many were uploaded. `project` and `entity` replace the runs' own."""
    if not (runs := unsynced_runs(folder)):
        return 0
    causes = []
    try:
        require_login()
        for run in runs:
            try:
                _upload(run, project, entity)
            except Exception as error:  # W&B's failures show as many types
                causes.append(cause_of(error))
                print(printable(f"Not uploaded: {run.path} ({causes[-1]})."), flush=True)
                if any(sign in causes[-1].lower() for sign in _SIGNS_OF_AN_OUTAGE):
                    break
    finally:
        end_helper()
    if causes:
        left = len(unsynced_runs(folder))
        raise UserError(f"{left} of {len(runs)} runs did not upload. The same command retries.")
    return len(runs)


def _upload(run: Run, project: str | None, entity: str | None) -> None:
    folder, destination = WandbFolder(run), destination_of(run)
    destination = replace(
        destination, project=project or destination.project, entity=entity or destination.entity
    )
    with folder.lock:
        if folder.awaits_upload():  # its job, or another `sync`, may have held the lock
            WandbRun(
                run,
                Description.of_run(run),
                destination,
                online=True,
                x_disable_stats=True,  # they would be this machine's, now
                stop_fn=lambda: None,  # a Stop on the site was meant for the training
            ).close(run.metrics)
