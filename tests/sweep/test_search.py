"""A search: its draws against a made-up objective, and then whole commands."""

import csv
import os
import shlex
import signal
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import optuna
import pytest
from hydra import initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.types import RunMode

from qa_lightning.config import CONF_DIR
from qa_lightning.errors import UserError
from qa_lightning.runs.run import Run
from qa_lightning.storage import write_json, write_text
from qa_lightning.sweep.search import Search
from qa_lightning.sweep.trials import Objective, Pruning
from tests.helpers import load
from tests.sweep.commands import JOB, completed, folder_of, started

SEARCH = "hydra/sweeper=optuna"


@contextmanager
def search_of(*overrides):
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        loader = GlobalHydra.instance().config_loader()
        config = loader.load_configuration("config", [SEARCH, *JOB, *overrides], RunMode.MULTIRUN)
        search = Search(SimpleNamespace(config_loader=loader), config, config.hydra.overrides.task)
    with search.opened():
        yield search


def finish(run, *scores, **more):
    """What a run leaves that had these scores at steps 10, 20 and so on."""
    rows = (f"{10 * check},1,{score}\n" for check, score in enumerate(scores, 1))
    write_text(run.files.curve, "step,epoch,dev/f1\n" + "".join(rows))
    write_json(run.files.metrics, {"f1": scores[-1], "em": 0, **more})


def test_a_search_learns_from_scores_and_resumes_with_the_draws_of_an_unbroken_one(tmp_path):
    def drawn(out, trials):
        options = [f"hydra.sweeper.n_trials={trials}", "hydra.sweeper.sampler.n_startup_trials=2"]
        with search_of("optim.decay=interval(0,1)", *options, f"out={tmp_path / out}") as search:
            for job in search.waiting():
                finish(job.run, (1 if out != "low" else -1) * job.settings.optim.decay)
            return [values["optim.decay"] for values in search.trials]

    high, low = drawn("high", 4), drawn("low", 4)
    assert high[:2] == low[:2] and sum(high[2:]) > sum(low[2:])
    assert drawn("resumed", 3) == high[:3] and drawn("resumed", 4) == high


def test_a_search_skips_refused_values_repeats_none_and_keeps_its_folder_to_itself(
    tmp_path, capsys
):
    space = ["model.hidden=range(8,11)", "data.holdout=null", f"out={tmp_path}"]
    with search_of(*space) as search:
        for job in search.waiting():
            finish(job.run, job.settings.model["hidden"])
        with pytest.raises(UserError, match="already searching"), search_of(*space):
            pass
        search.conclude()
    assert sorted(values["model.hidden"] for values in search.trials) == [8, 10]
    printed = capsys.readouterr().out
    assert "No untried values" in printed and "chosen on dev, so its F1 there, 10.00" in printed
    for change, sentence in (("model.hidden=8,12", "other values"), ("seed=1", "different run")):
        with pytest.raises(UserError, match=sentence), search_of(*space, change):
            pass


@pytest.mark.parametrize(
    ("step", "score", "pruned"), [(20, 39, True), (20, 41, False), (30, 0, False)]
)
def test_a_trial_below_the_median_is_pruned_unless_it_has_ended(tmp_path, step, score, pruned):
    """At the second pass, the trials that ran to their end have a median of 40."""
    for number, scores in enumerate([(1, 30, 90), (2, 40, 50), (3, 80, 99)]):
        finish(Run(tmp_path / f"trial00{number}"), *scores)
    finish(Run(tmp_path / "trial003"), 1, 2, stopped_early={"by": "pruning"})
    write_text((run := Run(tmp_path / "trial004")).files.curve, "step,epoch,dev/f1\n10,1,5\n")
    trainer = SimpleNamespace(
        global_step=step, max_steps=30, callback_metrics={"dev/f1": score}, should_stop=False,
        sanity_checking=False, state=SimpleNamespace(fn="fit"),
    )  # fmt: skip
    pruner = optuna.pruners.MedianPruner(n_startup_trials=3)
    Pruning(run, Objective("dev/f1"), pruner).on_validation_end(trainer, None)
    assert trainer.should_stop == pruned


def test_a_search_survives_stops_and_failures_prunes_and_prints_a_command_that_runs(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("my sweeps").mkdir()
    Path("my sweeps/rates.yaml").write_text(
        "defaults: [config, _self_, {override hydra/sweeper: optuna}]\n"
        "hydra: {sweeper: {params: {optim.lr: 'choice(0.05, 1e-9, 1e30)'}}}\n"
    )
    options = ["hydra/sweeper/sampler=random", "hydra.sweeper.sampler.seed=1"]  # draws 0.05 first
    options += ["hydra.sweeper.pruner.n_startup_trials=1", "hydra.sweeper.n_jobs=1"]
    search = ["sweep", "my sweeps/rates.yaml", *JOB, *options, "name='my idea'", "out=found"]
    for step, number, status in ((2, signal.SIGINT, 130), (7, signal.SIGKILL, -9)):
        first = [*search, "hydra.sweeper.n_trials=1"]
        with started(*first, module="qa_lightning", hold_at=step) as command:
            assert folder_of(*command.held()).name == "trial000"
            os.killpg(command.pid, number)
            command.end(status, holding=True)
    printed = completed(*search, "hydra.sweeper.n_trials=3", module="qa_lightning", status=1)

    trials = list(csv.DictReader(Path("found/trials.csv").read_text().splitlines()))
    states = {float(trial["optim.lr"]): trial["state"] for trial in trials}
    assert states == {0.05: "finished", 1e30: "failed", 1e-9: "pruned"}
    best, pruned = (
        load(Path("found", trial["trial"], "metrics.json"))
        for trial in trials
        if trial["state"] != "failed"
    )
    assert best["resumed_from_step"] >= 4
    assert pruned["steps"] < best["steps"] and pruned["stopped_early"]["by"] == "pruning"
    assert float(trials[0]["dev/f1"]) == pytest.approx(best["f1"], abs=1e-4)
    assert best["questions"] < 20  # of train's 80, where dev has 240
    assert "chosen on data held out from train" in printed and "1 of 3 trials failed" in printed
    assert Path("found/report.html").exists()

    (line,) = [line for line in printed.splitlines() if line.startswith("python -m ")]
    _, _, module, *arguments = shlex.split(line)
    completed(*arguments, module=module)
    (retrained,) = map(Run, Path("runs").iterdir())
    assert retrained.config["optim"]["lr"] == 0.05 and retrained.config["name"] == "my idea"
    assert retrained.config["data"]["holdout"] is None and retrained.metrics["questions"] == 240
