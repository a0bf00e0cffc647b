"""What users stored must open in every later release. Never regenerate these fixtures."""

import json
import shutil
from pathlib import Path

import pytest

from qa_lightning import Reader
from qa_lightning.runs.curve import read_curve
from tests.helpers import load

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"


@pytest.mark.parametrize("stored", ["run", "run/best.ckpt", "export"])
def test_stored_readers_give_the_same_answers(stored, command):
    command("predict", FIXTURES / stored, FIXTURES / "run/dev.json.gz", "--output", "now.jsonl")
    now, then = (
        [json.loads(line) for line in path.read_text().splitlines()]
        for path in (Path("now.jsonl"), FIXTURES / "answers.jsonl")
    )
    assert now[::12] == [{**line, "score": pytest.approx(line["score"], abs=1e-4)} for line in then]
    assert {line["id"]: line["answer"] for line in now} == load(FIXTURES / "run/predictions.json")


def test_a_stored_run_is_recognised_and_reported(train, command):
    run = shutil.copytree(FIXTURES / "run", "run")
    model, *overrides = load(Path(run, "run.json"))["terms"]
    assert "Writing" not in train(f"model={model}", *overrides, "out=run")
    assert f"{load(Path(run, 'metrics.json'))['f1']:.1f}" in command("report", "run")
    assert Reader.load(run).decode == "best_span"


# `dcn` makes one guess here: untrained, whether it makes another hangs on a processor's rounding.
BEFORE = load(FIXTURES / "curves.json")


def assert_same_curve(run, choice):
    curve = read_curve(Path(run, "curve.csv"))
    for key, then in BEFORE["curves"][choice].items():
        now = {f"{row['step']:.0f}": row[key] for row in curve if key in row}
        # Muon rounds to bf16, and so differently from one processor to another.
        assert now == pytest.approx(then, rel=0.02 if "dcn_fast" in choice else 1e-4)


@pytest.mark.parametrize("choice", BEFORE["curves"])
def test_the_same_seed_gives_the_loss_curve_that_format_1_gave(choice, train):
    train(*BEFORE["overrides"].split(), *choice.split(), "out=run")
    assert_same_curve("run", choice)


def test_a_stopped_run_of_format_1_resumes(train):
    run = shutil.copytree(FIXTURES / "stopped", "moved")
    assert "Resuming from step 4" in train(*BEFORE["overrides"].split(), "out=moved")
    assert_same_curve(run, "model=fc_dcn")
    assert Reader.load(run).trained_on(["unseen"]) == [False]
