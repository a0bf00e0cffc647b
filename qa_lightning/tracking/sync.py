"""Uploads a sweep's offline W&B runs. `wandb sync` alone looks in one folder only."""

import subprocess
import sys
from pathlib import Path

from qa_lightning.errors import UserError
from qa_lightning.runs.run import find_runs
from qa_lightning.tracking.wandb_keys import require_login


def unsynced_runs(folder: Path) -> list[Path]:
    """Of finished jobs alone: an unfinished one writes its offline run anew when it resumes."""
    finished = (run.path for run in find_runs(folder) if run.state == "finished")
    files = (file for path in finished for file in path.glob("wandb/offline-run-*/*.wandb"))
    return [
        file.parent.resolve() for file in files if not file.with_suffix(".wandb.synced").exists()
    ]


def sync_runs(folder: Path) -> int:
    if not (runs := unsynced_runs(folder)):
        return 0
    require_login()
    subprocess.run([sys.executable, "-m", "wandb", "sync", *map(str, runs)], check=False)
    if left := set(runs) & set(unsynced_runs(folder)):  # its exit status is 0 either way
        raise UserError(
            f"{len(left)} of {len(runs)} runs did not upload. The same command retries."
        )
    return len(runs)
