"""Saves the W&B workspace that compares runs: a project's, or one sweep's."""

from itertools import islice
from pathlib import Path

import platformdirs
import wandb
import wandb_workspaces.workspaces as workspaces

from qa_lightning.errors import UserError
from qa_lightning.runs.curve import read_curve
from qa_lightning.runs.run import Run, find_runs
from qa_lightning.storage import digest, write_text
from qa_lightning.tracking.account import (
    DEFAULT_PROJECT,
    cause_of,
    end_helper,
    require_login,
    user_settings,
)
from qa_lightning.tracking.panels import MOST_SYSTEMS, Logged, sections
from qa_lightning.tracking.sync import destination_of
from qa_lightning.tracking.wandb_keys import Description
from qa_lightning.tracking.wandb_run import Destination

_NEWEST_RUNS = 200  # of a project: they decide its panels


def save_workspace(folder: Path | None, project: str | None, entity: str | None) -> str:
    """Returns its address. With a folder, the view shows the sweeps in that folder alone."""
    runs = find_runs(folder) if folder else []
    destinations = [destination_of(run) for run in runs] or [Destination()]
    groups = sorted({place.group for place in destinations if place.group})
    if folder and not groups:
        raise UserError(f"The runs in {folder} are of no sweep: leave the folder out.")
    try:
        require_login()
        users = user_settings()
        project = project or destinations[0].project or users.project or DEFAULT_PROJECT
        entity = entity or destinations[0].entity or users.entity or wandb.Api().default_entity
        if not entity:
            raise UserError("Your W&B account has no default team: name one with --entity.")
        logged = list(map(_from_folder, runs)) or _from_server(entity, project)
        return _save(entity, project, groups, logged)
    except (UserError, PermissionError):
        raise
    except Exception as error:  # W&B's failures show as many types
        raise UserError(f"W&B did not save the workspace: {cause_of(error)}.") from None
    finally:
        end_helper()


def _from_folder(run: Run) -> Logged:
    about = Description.of_run(run)
    rows = [*read_curve(run.files.curve), about.summary(run.metrics) if run.metrics else {}]
    return Logged(about.config(), {key for row in rows for key in row})


def _from_server(entity: str, project: str) -> list[Logged]:
    try:
        runs = wandb.Api().runs(f"{entity}/{project}", order="-created_at", lazy=False)
        logged = [
            Logged(run.config, set(run.summary_metrics)) for run in islice(runs, _NEWEST_RUNS)
        ]
    except ValueError:  # the project has had no run yet
        return []
    return [run for run in logged if isinstance(run.config.get("settings"), dict)]


def _save(entity: str, project: str, groups: list[str], runs: list[Logged]) -> str:
    """W&B makes a new view of each new `Workspace`, so the first one's address is remembered."""
    key = digest(user_settings().base_url, entity, project, *groups)[:16]
    memo = platformdirs.user_state_path("qa_lightning") / f"workspace-{key}.txt"
    try:
        workspace = workspaces.Workspace.from_url(memo.read_text())
    except (FileNotFoundError, ValueError):  # never made, or deleted since
        name = " ".join(["qa_lightning", *groups[:3]])
        workspace = workspaces.Workspace(entity=entity, project=project, name=name)
    workspace.sections = sections(runs)
    workspace.settings.max_runs = MOST_SYSTEMS
    workspace.runset_settings = workspaces.RunsetSettings(
        filters=[workspaces.Metric("Group").isin(groups)] if groups else "",
        groupby=[workspaces.Config("system")],
        order=[workspaces.Ordering(workspaces.Summary("final/f1"), ascending=False)],
    )
    workspace.save()
    write_text(memo, address := workspace.url)
    return address
