import json
from pathlib import Path

import pytest

from qa_lightning.config import papers
from qa_lightning.data.examples import QUESTION_TYPES
from qa_lightning.data.toy import toy_corpus
from qa_lightning.storage import fingerprint, write_json
from qa_lightning.tracking.panels import sections
from tests.tracking.driving import run_whole, toy_job
from tests.tracking.server import HANG


def saved_view(server):
    """The newest view's settings, its set of runs, and its panels' configs by title."""
    section = json.loads(list(server.views.values())[-1]["spec"])["section"]
    configs = [p["config"] for s in section["panelBankConfig"]["sections"] for p in s["panels"]]
    return (
        section["workspaceSettings"],
        section["runSets"][0],
        {c["chartTitle"]: c for c in configs},
    )


def test_the_dashboard_is_made_once_then_updated_and_made_again_if_deleted(
    server, command, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.delenv("WANDB_API_KEY")
        assert "wandb login" in command("dashboard", status=1)
    printed = [command("dashboard", "--entity", "team") for _ in range(2)]
    assert printed[0] == printed[1] and "/team/qa_lightning" in printed[0]
    assert len(server.views) == 1
    settings, runs, panels = saved_view(server)
    assert settings["linePlot"]["maxRuns"] >= 13 and panels["Final dev F1"]["limit"] >= 13
    assert runs["grouping"] == [{"section": "config", "name": "system.value"}]
    assert len(panels["Hyperparameters and F1"]["columns"]) == 7
    server.views.clear()
    monkeypatch.setenv("WANDB_PROJECT", "mine")
    assert "/me/mine" in command("dashboard")
    assert command("dashboard", "--entity", "team", "--project", "qa_lightning") != printed[0]


def test_the_view_fits_a_search(server, command):
    for number, (rate, decay) in enumerate([(1e-4, 0.0), (1e-3, 0.1), (1e-2, 0.1)]):
        job = toy_job(out=f"search/{number}", group="multirun-abc123", seed=number)
        job.settings.optim.lr, job.settings.optim.weight_decay = rate, decay
        run_whole(job)
    list(server.runs.values())[-1].summary["train/own"] = 1
    for folder in ([], ["search"]):
        command("dashboard", *folder)
        _, runs, panels = saved_view(server)
        columns = panels["Hyperparameters and F1"]["columns"]
        assert [(column["accessor"], column.get("log")) for column in columns] == [
            ("config:rate.value", True),
            ("config:settings.value.optim/weight_decay", False),
            ("summary:final/f1", None),
        ]
        assert ("multirun-abc123" in json.dumps(runs["filters"])) == bool(folder)
        assert ("train/own" in panels) != bool(folder) and "F1" not in panels
    assert len(server.views) == 2


@pytest.mark.parametrize(
    ("operation", "failure"), [("Viewer", 401), ("UpsertView2", 403), ("UpsertView2", HANG)]
)
def test_a_failure_ends_in_one_sentence(server, command, monkeypatch, operation, failure):
    if failure == HANG:
        monkeypatch.setattr("wandb.Api._HTTP_TIMEOUT", 1)
    server.failures[operation] = failure
    (line,) = command("dashboard", status=1).splitlines()
    assert line.startswith("Error: W&B did not save the workspace")


def names_in(value):
    if isinstance(value, list):
        return {name for item in value for name in names_in(item)}
    if isinstance(value, str):
        return {value}
    return names_in(value.metric if hasattr(value, "metric") else value.name) if value else set()


def test_each_panel_names_a_logged_key_and_no_text_is_logged(server, train, data_dir, monkeypatch):
    rows = [
        {"id": f"secret{n}", "context": e.passage + " secret",
         "answer": e.references[0] if n else "secret lost",
         "question": f"{QUESTION_TYPES[n % 8]} secret?"}
        for n, e in enumerate(toy_corpus(8, 0)[0])
    ]  # fmt: skip
    for split in ("train", "dev"):
        write_json(data_dir / f"squad/{split}-v1.1.json", rows)
    monkeypatch.setitem(
        papers.SQUAD_CHECKSUMS, "dev", fingerprint(data_dir / "squad/dev-v1.1.json")
    )
    printed = train(
        "table1=row13", "budget=cpu", "embeddings=random", "embeddings.trainable=true", "out=run"
    )
    (run,) = server.runs.values()
    assert run.summary["paper/f1"] == 55.2 and "Not a reproduction" in printed
    logged = {*run.config, *run.summary, *(key for row in run.history for key in row)}
    named = {
        name
        for section in sections()
        for panel in section.panels
        for field in ("x", "y", "metrics", "columns")
        for name in names_in(getattr(panel, field, None))
    }
    assert len(named) > 20 and named <= logged
    assert "secret" in printed and not any("secret" in request for request in server.received)
    assert not any(
        b"secret" in path.read_bytes() for path in Path("run/wandb").rglob("*") if path.is_file()
    )
