"""Reads real offline W&B files back. Nothing here reaches a server."""

import json
import os
import signal
import struct
import subprocess
from pathlib import Path

import psutil
import pytest
from wandb.proto.wandb_internal_pb2 import Record

from qa_lightning.config import papers
from qa_lightning.data.examples import QUESTION_TYPES
from qa_lightning.data.toy import toy_corpus
from qa_lightning.runs.curve import read_curve
from qa_lightning.storage import fingerprint, write_json
from qa_lightning.tracking import dashboard, sync
from qa_lightning.tracking.wandb_keys import is_logged_in
from tests.helpers import CLI, SHORT, call, load, once_at

BLOCK, HEADER = 32768, 7


def records(path):
    """W&B's log is LevelDB's: blocks of checksummed pieces, after a seven-byte file header."""
    data, position, pending = path.read_bytes(), HEADER, b""
    while position + HEADER <= len(data):
        if (room := -position % BLOCK) < HEADER:
            position += room
        _, size, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + HEADER : position + HEADER + size]
        position += HEADER + size
        if kind in (1, 4):  # whole, or last
            yield Record.FromString(pending)
            pending = b""


def offline_run(folder):
    (path,) = Path(folder).glob("wandb/offline-run-*/*.wandb")

    def values(items):
        return {
            item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items
        }

    found = list(records(path))
    run = next(record.run for record in found if record.HasField("run"))
    return {
        "id": run.run_id,
        "group": run.run_group,
        "config": values(run.config.update),
        "history": [values(r.history.item) for r in found if r.HasField("history")],
        "summary": values(item for record in found for item in record.summary.update),
        "exit": [record.exit.exit_code for record in found if record.HasField("exit")],
    }


def test_a_sweep_makes_one_offline_run_per_job_in_one_group(tmp_path, command, monkeypatch):
    call(CLI, "sweep", "table1", *SHORT, "logger=wandb", "table1=row02,row07", f"out={tmp_path}")
    folders = sorted(tmp_path.glob("row*"))
    first, second = map(offline_run, folders)
    assert first["id"] != second["id"] and first["group"] == second["group"] != ""
    columns = {
        "d": 24,
        "l": 16,
        "H": 10,
        "rate": 0.005,
        "dropout": 0.1,
        "loss": "cumulative",
        "model": "fc_dcn",
    }
    assert columns.items() <= second["config"].items() and first["config"]["loss"] == "last"
    assert second["summary"]["final/f1"] == load(folders[1] / "metrics.json")["f1"]
    assert "paper/f1" not in second["summary"] and second["exit"] == [0]

    assert "wandb login" in command("sync", tmp_path, status=1)
    monkeypatch.setenv("WANDB_API_KEY", "x" * 40)
    sent = []

    def upload(arguments, check):
        sent.append(arguments[4:])
        next(Path(arguments[4]).glob("*.wandb")).with_suffix(".wandb.synced").touch()

    monkeypatch.setattr(subprocess, "run", upload)
    assert "1 of 2 runs did not upload" in command("sync", tmp_path, status=1)
    assert "Uploaded 1" in command("sync", tmp_path)
    assert list(map(len, sent)) == [2, 1] and not sync.unsynced_runs(tmp_path)


def test_a_resumed_run_is_one_run_with_one_whole_curve(train):
    with pytest.MonkeyPatch.context() as patch:
        once_at(patch, "training_step", 4, lambda _: os.kill(os.getpid(), signal.SIGINT))
        train(*SHORT, "logger=wandb", "out=run", status=130)
    before = offline_run("run")
    train(*SHORT, "logger=wandb", "out=run")
    after = offline_run("run")
    assert after["id"] == before["id"]
    assert [row["step"] for row in after["history"]] == [
        row["step"] for row in read_curve(Path("run/curve.csv"))
    ]


def test_the_death_of_wandbs_helper_costs_neither_training_nor_the_curve(train, monkeypatch):
    def kill_helper(_):
        helpers = [p for p in psutil.Process().children(True) if "wandb-core" in p.name()]
        assert helpers
        for helper in helpers:
            helper.kill()
        psutil.wait_procs(helpers, 10)

    once_at(monkeypatch, "training_step", 2, kill_helper)
    assert "W&B stopped answering" in train(*SHORT, "logger=wandb", "out=run")
    run = offline_run("run")
    assert len(run["history"]) == len(read_curve(Path("run/curve.csv"))) == 8
    assert run["summary"]["final/f1"] == load(Path("run/metrics.json"))["f1"]


def names_in(value):
    if isinstance(value, list):
        return {name for item in value for name in names_in(item)}
    if isinstance(value, str):
        return {value}
    return names_in(value.metric if hasattr(value, "metric") else value.name) if value else set()


def test_each_panel_names_a_logged_key_and_no_text_is_logged(train, data_dir, monkeypatch):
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
    run = offline_run("run")
    assert run["summary"]["paper/f1"] == 55.2 and "Not a reproduction" in printed
    logged = {*run["config"], *run["summary"], *(key for row in run["history"] for key in row)}
    panels = [panel for section in dashboard.sections() for panel in section.panels]
    named = {
        n
        for p in panels
        for field in ("x", "y", "metrics", "columns")
        for n in names_in(getattr(p, field, None))
    }
    assert len(named) > 20 and named <= logged
    assert "secret" in printed
    assert not any(
        b"secret" in path.read_bytes() for path in Path("run/wandb").rglob("*") if path.is_file()
    )


def test_the_dashboard_is_made_once_and_then_updated(command, monkeypatch):
    assert "wandb login" in command("dashboard", status=1)
    monkeypatch.setenv("WANDB_API_KEY", "x" * 40)
    api, saved = dashboard.workspaces.interface._api, []

    def upsert(view):
        saved.append(view)
        return {"upsertView": {"view": {"name": view.name, "id": "view-1"}}}

    monkeypatch.setattr(api, "upsert_view2", upsert)
    monkeypatch.setattr(api, "app_url", lambda: "http://127.0.0.1:9/")
    monkeypatch.setattr(api, "fetch_view", lambda *_: saved[0].model_copy(update={"id": "view-1"}))
    for _ in range(2):
        assert "/team/qa_lightning" in command("dashboard", "--entity", "team")
    assert [view.id for view in saved] == ["", "view-1"] and "final/f1" in saved[
        1
    ].spec.model_dump_json()


def test_a_login_in_netrc_is_noticed(tmp_path, monkeypatch):
    assert not is_logged_in()
    (tmp_path / "netrc").write_text(f"machine 127.0.0.1:9\n login user\n password {'x' * 40}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert is_logged_in()
