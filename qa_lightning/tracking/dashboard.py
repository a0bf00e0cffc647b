"""The W&B workspace, built from code."""

import os

import platformdirs
import wandb
import wandb_workspaces.reports.v2 as panels
import wandb_workspaces.workspaces as workspaces

from qa_lightning.data.examples import QUESTION_TYPES
from qa_lightning.errors import UserError
from qa_lightning.storage import digest, write_text
from qa_lightning.tracking.wandb_keys import require_login

HYPERPARAMETERS = ("d", "l", "H", "rate", "dropout", "loss")


def sections() -> list[workspaces.Section]:
    def bars(title: str, *keys: str) -> panels.BarPlot:
        return panels.BarPlot(title=title, metrics=[panels.SummaryMetric(key) for key in keys])

    axes: list = [*map(panels.Config, HYPERPARAMETERS), panels.SummaryMetric("final/f1")]
    layout: dict[str, list] = {
        "Which run won": [
            bars("Final dev F1", "final/f1"),
            bars("Final dev EM", "final/em"),
            panels.ParallelCoordinatesPlot(
                title="Hyperparameters and F1",
                columns=[panels.ParallelCoordinatesPlotColumn(metric=axis) for axis in axes],
            ),
        ],
        "Curves": [
            panels.LinePlot(title="Loss", x="epoch", y=["train/loss", "dev/loss"]),
            panels.LinePlot(title="Dev F1", x="epoch", y=["dev/f1"]),
            panels.LinePlot(title="Dev EM", x="epoch", y=["dev/em"]),
            panels.LinePlot(title="Learning rate", x="epoch", y=["train/lr"]),
        ],
        "Question types": [bars("F1 by type", *(f"type/{name}/f1" for name in QUESTION_TYPES))],
        "Ours against the paper's, under the paper's decoding rule": [
            bars("F1", "paper_rule/f1", "paper/f1"),
            bars("EM", "paper_rule/em", "paper/em"),
            panels.ScatterPlot(
                title="F1: ours (y) and the paper's (x)",
                x=panels.SummaryMetric("paper/f1"),
                y=panels.SummaryMetric("paper_rule/f1"),
            ),
        ],
    }
    return [workspaces.Section(name=name, panels=own, is_open=True) for name, own in layout.items()]


def save_workspace(project: str, entity: str | None) -> str:
    """Returns its address. W&B makes a new view on each save, so the first one's is remembered."""
    require_login()
    try:
        entity = entity or os.environ.get("WANDB_ENTITY") or wandb.Api().default_entity
        key = digest(wandb.setup().settings.base_url, entity, project)[:16]
        memo = platformdirs.user_state_path("qa_lightning") / f"workspace-{key}.txt"
        try:
            workspace = workspaces.Workspace.from_url(memo.read_text())
        except (FileNotFoundError, ValueError):  # never made, or deleted since
            workspace = workspaces.Workspace(
                entity=str(entity), project=project, name="qa_lightning"
            )
        workspace.sections = sections()
        workspace.save()
    except wandb.Error as error:
        raise UserError(f"W&B refused the workspace for {entity}/{project}: {error}") from None
    write_text(memo, workspace.url)
    return workspace.url
