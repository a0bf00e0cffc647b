"""Commands that talk to W&B."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.options import SweepFolder, say

Project = Annotated[
    str | None,
    Option(help="The W&B project; default: the runs' own, your W&B settings', or qa_lightning."),
]
Entity = Annotated[str | None, Option(help="The W&B team; default: the runs' own, or yours.")]


def dashboard(
    folder: Annotated[
        Path | None, Argument(help="A sweep's folder, for a view of that sweep alone.")
    ] = None,
    project: Project = None,
    entity: Entity = None,
) -> None:
    """Create the W&B workspace that compares runs, or update the one made before."""
    from qa_lightning.tracking.dashboard import save_workspace

    say(save_workspace(folder, project, entity))


def sync(folder: SweepFolder, project: Project = None, entity: Entity = None) -> None:
    """Upload the finished runs that were offline, or that W&B did not get whole."""
    from qa_lightning.tracking.sync import sync_runs

    say(f"Uploaded {sync_runs(folder, project, entity)} run(s).")
