"""Single runs: learning, the run folder, and resuming."""

import errno
import os
import signal
from pathlib import Path

import pytest
import torch
from lightning import Trainer

from qa_lightning import Reader
from qa_lightning.data.datasets import Dataset
from qa_lightning.data.module import SquadDataModule
from qa_lightning.data.vectors import open_vectors
from qa_lightning.models.module import SpanModule
from qa_lightning.models.mpcm import MPCM
from qa_lightning.runs.curve import read_curve
from tests.helpers import SHORT, TOY, load, once_at, outcome


@pytest.mark.parametrize(
    "choice",
    [
        "model=fc_dcn loss=negative_sampling", "model.encoder=plain", "model=dcn model.dropout=0",
        "model=mpcm decode=length_prior model.perspectives=10",
        "model=mpcm_full model.perspectives=10",
        "model=dcn_fast trainer.cpu_processes=1",
    ],
)  # fmt: skip
def test_every_model_learns_the_toy_corpus(choice, train):
    printed = train(
        *TOY, "model.hidden=32", "optim.lr=0.01", "data.passages=2000", *choice.split(), "out=run"
    )
    assert load(Path("run/metrics.json"))["f1"] > 85  # ignoring whom it is about gives 50
    assert "synthetic" in printed and "Warning" not in printed


def test_the_run_folder(toy_run):
    metrics = load(toy_run / "metrics.json")
    assert metrics["f1"] > 90 and metrics["f1"] == metrics["rules"]["best_span"]["f1"]
    assert set(metrics["rules"]) == {"best_span", "argmax", "expected", "clamp", "reestimate"}
    assert (metrics["questions"], metrics["resumed_from_step"], metrics["synthetic"]) == (
        240,
        0,
        True,
    )
    assert read_curve(toy_run / "curve.csv")[-1]["dev/f1"] == pytest.approx(metrics["f1"])
    assert len(load(toy_run / "predictions.json")) == 240
    assert "${" not in (toy_run / "config.yaml").read_text()
    for name in ("last.ckpt", "best.ckpt"):
        assert torch.load(toy_run / name, weights_only=True)["state_dict"]


def test_models_train_under_a_bare_trainer(tmp_path):
    vectors = open_vectors("random", 8)
    model = MPCM(hidden=4, perspectives=2, vectors=vectors.recipe)
    trainer = Trainer(max_epochs=2, accelerator="cpu", logger=False, default_root_dir=tmp_path)
    trainer.fit(
        SpanModule(model), SquadDataModule(Dataset("toy", passages=10), vectors, batch_size=16)
    )
    assert trainer.global_step == 6 and 0 < trainer.callback_metrics["dev/f1"] < 100
    assert (
        Reader.load(trainer.checkpoint_callback.best_model_path).answer("Who?", "Ada")[0].text
        == "Ada"
    )


@pytest.mark.parametrize(
    "model", ["fc_dcn loss=negative_sampling", "dcn_fast trainer.cpu_processes=1"]
)
def test_a_run_stopped_anywhere_ends_exactly_as_an_unbroken_one(model, train):
    overrides = [*SHORT, *f"model={model}".split()]
    train(*overrides, "out=unbroken")
    stops = [("training_step", step) for step in (0, 2, 3, 4, 8)] + [
        ("validation_step", 6),
        ("validation_step", 9),
    ]
    for hook, step in stops:
        folder = f"{hook}{step}"
        with pytest.MonkeyPatch.context() as patch:
            once_at(patch, hook, step, lambda _: os.kill(os.getpid(), signal.SIGTERM))
            assert "resumes" in train(*overrides, f"out={folder}", status=143)
        assert not Path(folder, "metrics.json").exists()
        train(*overrides, f"out={folder}")
        assert load(Path(folder, "metrics.json"))["resumed_from_step"] >= step - 1
        assert outcome(folder) == outcome("unbroken")


@pytest.mark.parametrize("victim", ["last.ckpt", "metrics.json"])
def test_a_full_disk_corrupts_nothing(victim, train):
    train(*SHORT, "out=unbroken")
    write, allowed = Path.write_bytes, iter(range(victim == "last.ckpt"))

    def failing(path, content):
        if victim in path.name and next(allowed, None) is None:
            write(path, content[:99])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", failing)
        assert f"No space left on device: run/{victim}" in train(*SHORT, "out=run", status=1)
    assert not list(Path("run").glob(".*.partial"))
    assert "Resuming" in train(*SHORT, "out=run")
    assert outcome("run") == outcome("unbroken")


def test_a_finished_run_is_kept_and_a_different_one_is_refused(train):
    rows = "".join(f"passage {n},what?,{n}\n" for n in range(20))
    Path("d.csv").write_text("context,question,answer\n" + rows)
    overrides = [*TOY, "data=files", "data.train=d.csv", "embeddings=random", "out=run"]
    assert "2 questions" in train(*overrides)
    before = Path("run/last.ckpt").stat().st_mtime_ns
    train(*overrides, "trainer.checkpoint_minutes=9")
    assert "optim.lr is 0.005 there and 0.1 here" in train(*overrides, "optim.lr=0.1", status=1)
    Path("d.csv").write_text("context,question,answer\n" + rows.replace("what", "which"))
    assert "the train fingerprint is" in train(*overrides, status=1)
    assert Path("run/last.ckpt").stat().st_mtime_ns == before
    assert "share passages (20 of 20" in train(*overrides, "data.dev=d.csv", "out=leaky")


def test_a_damaged_checkpoint_is_named_and_left_in_place(train):
    train(*SHORT, "out=run")
    Path("run/metrics.json").unlink()
    Path("run/last.ckpt").write_bytes(b"PK")
    assert "last.ckpt is damaged" in train(*SHORT, "out=run", status=1)
    Path("run/last.ckpt").unlink()
    assert "Writing run" in train(*SHORT, "out=run")


def test_a_folder_with_somebody_elses_files_is_refused(train):
    Path("config.yaml").write_text("mine")
    assert "is not part of a run" in train(*SHORT, "out=.", status=1)
    assert Path("config.yaml").read_text() == "mine"


def test_a_non_finite_loss_stops_the_run_and_names_the_questions(train, monkeypatch):
    once_at(
        monkeypatch,
        "training_step",
        4,
        lambda model: next(model.parameters()).data.fill_(torch.nan),
    )
    printed = train(*SHORT, "out=run", status=1)
    assert "not finite" in printed and printed.count("synthetic-") == 32
    assert all(
        w.isfinite().all()
        for w in torch.load("run/last.ckpt", weights_only=True)["state_dict"].values()
    )


def test_running_out_of_memory_gets_a_sentence(train, monkeypatch):
    once_at(monkeypatch, "training_step", 1, lambda _: torch.empty(1 << 60, dtype=torch.uint8))
    assert "Out of memory" in train(*SHORT, status=1)
