"""Commands that talk to W&B."""

from typing import Annotated

from typer import Option

from qa_lightning.cli.options import SweepFolder, say


def dashboard(
    project: Annotated[str, Option(help="The W&B project.")] = "qa_lightning",
    entity: Annotated[str | None, Option(help="The W&B team; default: your own.")] = None,
) -> None:
    """Create the W&B workspace that compares runs, or update the one made before."""
    from qa_lightning.tracking.dashboard import save_workspace

    say(save_workspace(project, entity))


def sync(folder: SweepFolder) -> None:
    """Upload the offline W&B runs of a sweep's finished jobs."""
    from qa_lightning.tracking.sync import sync_runs

    say(f"Uploaded {sync_runs(folder)} run(s).")
