"""W&B's real client, against a server on loopback."""

import time
from pathlib import Path

import psutil
import pytest
import wandb
from click.testing import CliRunner
from wandb.cli import cli as wandb_cli
from wandb.sdk.lib.run_stopping import RunStopChecker

from qa_lightning.storage import write_json
from qa_lightning.tracking.account import end_helper, is_logged_in
from qa_lightning.tracking.wandb_run import _DEFAULTS
from tests.helpers import SHORT, load
from tests.sweep import commands
from tests.tracking.driving import (
    METRICS,
    WHOLE_CURVE,
    assert_has_one_whole_run,
    curve_of,
    finish,
    log_steps,
    offline_run,
    resume_from_step_3,
    run_whole,
    started,
    toy_job,
)
from tests.tracking.server import HANG


def wandb_command(*arguments):
    assert CliRunner().invoke(wandb_cli.cli, arguments).exit_code == 0
    end_helper()


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stop_at_step_5(job):
    with pytest.raises(KeyboardInterrupt), started(job) as tracker:
        log_steps(tracker, 1, 5)
        raise KeyboardInterrupt


def test_an_online_run_arrives_whole_and_leaves_nothing_to_sync(server, command, capsys):
    run_whole(toy_job(group="table1-abc123"))
    run = assert_has_one_whole_run(server)
    assert f"/me/qa_lightning/runs/{run.about['name']}" in capsys.readouterr().out
    assert run.about["groupName"] == "table1-abc123"
    assert run.about["displayName"] == "fc_dcn data=toy seed=0"
    assert run.history[-1] | {"epoch": 2, "dev/f1": 0.75} == run.history[-1]
    assert run.summary["type/who/f1"] == run.summary["rule/best_span/f1"] == 50
    assert run.summary["final/own"] == 0.5 and "final/hardware" not in run.summary
    assert "Uploaded 0" in command("sync", "run")


def test_wandb_offline_and_disabled_are_honoured_unless_an_override_says_otherwise(server, command):
    wandb_command("offline")
    run_whole(toy_job(out="offline"))
    assert curve_of(offline_run("offline")["history"]) == WHOLE_CURVE
    wandb_command("disabled")
    run_whole(toy_job(out="disabled"))
    assert not Path("disabled/wandb").exists() and "Uploaded 0" in command("sync", "disabled")
    assert server.received == []
    run_whole(toy_job(mode="online"))
    assert_has_one_whole_run(server)


def test_the_users_settings_apply_where_no_override_does(server, monkeypatch):
    mine = {"PROJECT": "p", "ENTITY": "e", "RUN_GROUP": "g", "NAME": "n", "TAGS": "a,b"}
    for name, value in (mine | {"RUN_ID": "shared"}).items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    run_whole(toy_job(group="table1-abc123"))
    job = toy_job(out="other", project="qa_lightning", entity="team")
    job.settings.name = "My idea"
    run_whole(job)
    keys = ("project", "entity", "groupName", "displayName", "tags")
    assert [[run.about[key] for key in keys] for run in server.runs.values()] == [
        ["p", "e", "g", "n", ["a", "b"]],
        ["qa_lightning", "team", "g", "My idea", ["a", "b"]],
    ]


@pytest.mark.parametrize("first", ["online", "offline"])
@pytest.mark.parametrize("second", ["online", "offline"])
def test_a_resumed_run_is_one_run_with_one_whole_curve(server, command, first, second):
    stop_at_step_5(toy_job(mode=first))
    run_id = Path("run/wandb/id").read_text()
    assert [run.exit_code for run in server.runs.values()] == [1] * (first == "online")
    assert "Uploaded 0" in command("sync", "run")
    resume_from_step_3(toy_job(mode=second))
    if second == "offline":
        run = offline_run("run")
        assert (run["id"], curve_of(run["history"]), run["exit"]) == (run_id, WHOLE_CURVE, [0])
    assert f"Uploaded {int(second == 'offline')}" in command("sync", "run")
    assert assert_has_one_whole_run(server).about["name"] == run_id
    assert "Uploaded 0" in command("sync", "run")


def test_no_outage_can_hold_a_run_for_30_seconds():
    assert (
        0 < _DEFAULTS["init_timeout"] < _DEFAULTS["init_timeout"] + _DEFAULTS["finish_timeout"] < 30
    )


@pytest.mark.parametrize("failure", [HANG, 429, 401])
def test_a_server_that_is_down_at_the_start_costs_nothing(
    server, command, capsys, monkeypatch, failure
):
    server.failure = failure
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "0.3")
    run_whole(toy_job())
    assert "qa-lightning sync" in capsys.readouterr().out
    assert curve_of(offline_run("run")["history"]) == WHOLE_CURVE
    if failure == 401:
        assert "1 of 1 runs did not upload" in command("sync", "run", status=1)
    server.failure = None
    monkeypatch.delenv("WANDB_INIT_TIMEOUT")
    assert "Uploaded 1" in command("sync", "run")
    assert_has_one_whole_run(server)


@pytest.mark.parametrize("failure", [503, 401])
def test_an_outage_in_mid_run_is_mended_by_sync_once(server, command, capsys, monkeypatch, failure):
    stop_at_step_5(toy_job())  # so that the server has the start of the curve
    (run,) = server.runs.values()
    monkeypatch.setenv("WANDB_FINISH_TIMEOUT", "0.3")
    with started(toy_job(), resumed_from=3) as tracker:
        server.failure = failure
        log_steps(tracker, 4, 6)
        finish(tracker)
    assert "W&B did not get the whole run" in capsys.readouterr().out and len(run.lines) == 6
    server.failure = None
    monkeypatch.delenv("WANDB_FINISH_TIMEOUT")
    assert "Uploaded 1" in command("sync", "run")
    assert_has_one_whole_run(server)
    server.received.clear()
    assert "Uploaded 0" in command("sync", "run") and server.received == []


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_a_run_that_ends_between_its_results_and_wandb_is_uploaded_whole(server, command, mode):
    job = toy_job(mode=mode)
    with pytest.raises(KeyboardInterrupt), started(job) as tracker:
        log_steps(tracker, 1, 6)
        write_json(job.run.files.metrics, METRICS)
        raise KeyboardInterrupt
    assert "Uploaded 1" in command("sync", "run")
    assert_has_one_whole_run(server)


def test_a_run_deleted_on_the_site_resumes_as_a_new_one(server, monkeypatch):
    stop_at_step_5(toy_job())
    server.deleted, server.runs = set(server.runs), {}
    # The client retries the refusal until its time is up, and then reports it.
    monkeypatch.setenv("WANDB_INIT_TIMEOUT", "1.5")
    resume_from_step_3(toy_job())
    assert assert_has_one_whole_run(server).about["name"] not in server.deleted


def test_sync_goes_on_past_a_refused_run_and_can_be_sent_elsewhere(server, command, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    for name in ("locked", "open"):
        run_whole(toy_job(out=f"sweep/{name}", group="demo-abc123", project=name))
    assert "wandb login" in command("sync", "sweep", status=1) and server.received == []
    monkeypatch.setenv("WANDB_API_KEY", "x" * 40)
    assert "1 of 2 runs did not upload" in command("sync", "sweep", status=1)
    assert "Uploaded 1" in command("sync", "sweep", "--project", "open")
    places = [(run.about["project"], run.about["groupName"]) for run in server.runs.values()]
    assert places == [("open", "demo-abc123")] * 2
    assert len(list(Path("sweep").rglob("*.wandb.synced"))) == 2  # so `wandb sync` skips them too


def test_runs_of_the_first_release_are_uploaded_only_if_they_were_offline(server, command):
    for name, mode in (("a", "online"), ("b", "offline"), ("synced", "offline")):
        run_whole(toy_job(out=f"old/{name}", mode=mode, project="qa_lightning"))
        for note in ("destination.json", "uploaded"):
            Path("old", name, "wandb", note).unlink(missing_ok=True)
    next(Path("old/synced").rglob("*.wandb")).with_suffix(".wandb.synced").touch()
    server.reset()
    assert "Uploaded 1" in command("sync", "old")
    assert assert_has_one_whole_run(server).about["name"] == Path("old/b/wandb/id").read_text()


@pytest.mark.parametrize("mode", ["online", "offline"])
def test_the_death_of_wandbs_helper_costs_neither_training_nor_the_curve(server, capsys, mode):
    with started(toy_job(mode=mode)) as tracker:
        log_steps(tracker, 1, 2)
        (helper,) = [p for p in psutil.Process().children() if is_live_helper(p)]
        helper.kill()
        wait_until(lambda: helper.status() == psutil.STATUS_ZOMBIE)
        log_steps(tracker, 3, 6)
        finish(tracker)
    assert "W&B stopped answering" in capsys.readouterr().out
    if mode == "online":
        assert_has_one_whole_run(server)
    else:
        run = offline_run("run")
        assert curve_of(run["history"]) == WHOLE_CURVE and run["summary"]["final/f1"] == 50


def is_live_helper(process):
    return process.status() != psutil.STATUS_ZOMBIE and "wandb-core" in process.name()


def ask_about_stop_often():
    RunStopChecker.__init__.__kwdefaults__["poll_interval"] = 0.02


def test_a_sweep_is_one_group_and_the_stop_button_stops_one_of_its_jobs(server, monkeypatch):
    # The client hears of Stop in the reply to an upload, so it gets system metrics to upload.
    monkeypatch.delenv("WANDB__DISABLE_STATS")
    monkeypatch.setenv("WANDB__STATS_SAMPLING_INTERVAL", "0.2")
    monkeypatch.setenv("WANDB__FILE_STREAM_TRANSMIT_INTERVAL", "0.02")
    sweep = ["sweep", "table1", *SHORT, "logger=wandb", "table1=row02,row07", "out=sweep"]
    options = {"module": "qa_lightning", "hold_at": 2, "before": ask_about_stop_often}
    server.stop_pressed_on = "row02"
    with commands.started(*sweep, **options) as command:
        command.wait_for(lambda: any(run.exit_code for run in list(server.runs.values())))
        assert "stopped" in command.end(status=1)
    stopped, other = sorted(server.runs.values(), key=lambda run: run.config["row"])
    assert (stopped.exit_code, other.exit_code) == (1, 0)
    assert stopped.about["groupName"] == other.about["groupName"]
    assert other.about["groupName"].startswith("table1-")
    columns = {"d": 24, "l": 16, "H": 10, "rate": 0.005, "dropout": 0.1, "loss": "cumulative"}
    assert (columns | {"model": "fc_dcn"}).items() <= other.config.items()
    assert stopped.config["loss"] == "last"
    (metrics,) = Path("sweep").glob("*/metrics.json")
    assert other.summary["final/f1"] == load(metrics)["f1"] and "paper/f1" not in other.summary


def test_the_users_own_calls_to_wandb_displace_no_row(server):
    with started(toy_job()) as tracker:
        for _ in range(20):
            wandb.log({"mine": 1})
        log_steps(tracker, 1, 6)
        finish(tracker)
    assert len(assert_has_one_whole_run(server).history) == 28


def test_a_login_in_netrc_is_noticed(server, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    assert not is_logged_in()
    host = server.url.removeprefix("http://")
    (tmp_path / "netrc").write_text(f"machine {host}\n login user\n password {'x' * 40}\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert is_logged_in()
