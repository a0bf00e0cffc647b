"""Users' own Trainer arguments, callbacks, losses, optimizers, rules, metrics and models."""

import base64
import os
import re
import signal
from pathlib import Path

import pytest
import torch
from lightning import Callback

from examples.tiny_reader import TinyReader
from qa_lightning import Reader
from qa_lightning.errors import UserError
from qa_lightning.models.module import SpanModule
from qa_lightning.models.optimizers import Optimization
from qa_lightning.runs.curve import read_curve
from tests.helpers import SHORT, TOY, load, once_at, outcome, small_model, weights

HERE = "tests.training.test_extending"
EXAMPLES = ["--config-dir", Path(__file__).parents[2] / "examples"]
EXACT = [*SHORT, "model.dropout=0", "trainer.precision=32", "model.iterations=1"]


def column(run, key):
    return {row["step"]: row[key] for row in read_curve(Path(run, "curve.csv")) if key in row}


def test_accumulating_two_batches_trains_as_one_of_twice_the_size(train):
    train(*EXACT, "out=whole")
    train(*EXACT, "data.batch_size=16", "+trainer.accumulate_grad_batches=2", "out=halves")
    for key in ("train/loss", "train/lr", "dev/loss", "epoch"):
        assert column("halves", key) == pytest.approx(column("whole", key), rel=1e-3)
    assert list(column("halves", "dev/f1")) == [3, 6, 9]


class Epochs(Callback):
    def on_train_epoch_end(self, trainer, module):
        module.log("epochs/done", trainer.current_epoch + 1.0)

    def on_validation_batch_end(self, trainer, module, *_):
        module.log("mine/one", 1.0)


@pytest.mark.parametrize(
    ("extra", "steps"),
    [
        ("data.batch_size=16 +trainer.accumulate_grad_batches=2 callbacks=weight_averaging", 9),
        ("+trainer.limit_train_batches=2 +trainer.check_val_every_n_epoch=2", 6),
    ],
)
def test_resuming_stays_exact_under_trainer_arguments_and_callbacks(extra, steps, train):
    overrides = [*SHORT, *extra.split(), f"+callbacks.epochs._target_={HERE}.Epochs"]
    train(*overrides, "out=unbroken")
    for step in (1, 2, 3, steps - 1):  # one run, stopped mid-epoch and at the ends of epochs
        with pytest.MonkeyPatch.context() as patch:
            once_at(patch, "training_step", step, lambda _: os.kill(os.getpid(), signal.SIGTERM))
            train(*overrides, "out=run", status=143)
    train(*overrides, "out=run")
    assert (
        outcome("run") == outcome("unbroken") and load(Path("run/metrics.json"))["steps"] == steps
    )
    assert column("run", "epochs/done") == {steps * n // 3: n for n in (1, 2, 3)}
    assert set(column("run", "mine/one").values()) == {1}


def test_the_scores_of_an_averaged_run_are_those_of_its_saved_weights(train, command):
    train(*EXACT, "optim.lr=0.05", "out=plain")
    averaging = ["callbacks=weight_averaging", "callbacks.weight_averaging.decay=0.7"]
    train(*EXACT, "optim.lr=0.05", *averaging, "out=run")
    assert column("run", "train/loss") == column("plain", "train/loss")
    assert weights("run") != weights("plain")
    command("evaluate", "run", "run/dev.json.gz", "--output", "again.json")
    assert load(Path("again.json")) == load(Path("run/predictions.json"))


def test_limited_checks_still_end_in_scores_on_all_of_dev(train):
    train(*EXACT, "trainer.max_steps=2", "out=whole")
    for limit in (0, 1):
        train(*EXACT, "trainer.max_steps=2", f"+trainer.limit_val_batches={limit}", f"out={limit}")
        assert load(Path(f"{limit}/predictions.json")) == load(Path("whole/predictions.json"))


def test_fast_dev_run_saves_nothing(train):
    assert "2 step(s) ran" in train(*SHORT, "+trainer.fast_dev_run=2")
    assert not list(Path().iterdir())


def test_a_run_that_stops_early_is_finished_and_says_where(train, command):
    early = ["callbacks=early_stopping", "callbacks.early_stopping.patience=1", "optim.lr=1e-12"]
    train(*SHORT, *early, "name=mine", "out=run")
    stopped = load(Path("run/metrics.json"))["stopped_early"]
    assert stopped == {"step": 6, "of": 9, "by": "EarlyStopping"}
    assert "Writing" not in train(*SHORT, *early, "out=run")
    assert all(part in command("report", "run") for part in ("mine", "step 6"))
    assert "chosen on dev" in command("evaluate", "run", "run/dev.json.gz")


def test_the_trainers_clipping_replaces_ours(train):
    sgd = [*EXACT, "optim._target_=torch.optim.SGD", "trainer.max_steps=1", "optim.lr=1"]
    train(*sgd, "+trainer.gradient_clip_val=1e-9", "out=still")
    train(*sgd, "+trainer.gradient_clip_val=0.01", "out=moved")
    before, after = (weights(run) for run in ("still", "moved"))
    change = torch.cat(
        [(torch.tensor(after[k]) - torch.tensor(before[k])).flatten() for k in after]
    )
    assert change.norm().item() == pytest.approx(0.01, rel=0.01)


class Logging(TinyReader):
    def forward(self, batch):
        self.log("model/rows", float(len(batch.ids)))
        return super().forward(batch)._replace(penalty=torch.tensor(100.0))


def constant(scores, batch, value):
    return scores.start.clamp(-1, 1).sum() * 0 + value


def test_own_parts_are_used_logged_labelled_and_stored(train, command):
    printed = train(
        *EXAMPLES, *SHORT, "model=tiny", f"model._target_={HERE}.Logging",
        f"loss._target_={HERE}.constant", "+loss.value=7",
        "decode._target_=examples.ideas.one_word",
        "+metrics.bleu._target_=torchmetrics.text.BLEUScore", "+metrics.bleu.n_gram=1", "out=run",
    )  # fmt: skip
    metrics, predictions = load(Path("run/metrics.json")), load(Path("run/predictions.json"))
    assert set(column("run", "train/objective").values()) == {107}
    assert column("run", "model/rows")[2] == 32 and metrics["decode"] == "own_one_word" in printed
    assert all(" " not in text for text in predictions.values())
    assert metrics["extra"] == {"bleu": pytest.approx(column("run", "dev/bleu")[9])}
    command("evaluate", "run", "run/dev.json.gz", "--trust", "--output", "again.json")
    assert load(Path("again.json")) == predictions
    command("report", "run")
    charts = re.findall(r'base64,([^"]+)', Path("run/report.html").read_text())
    assert any(b"model/rows" in base64.b64decode(chart) for chart in charts)


def test_a_character_reader_learns_exports_and_joins_an_ensemble(train, command, toy_run):
    own = [override for override in TOY if "embeddings" not in override]
    train(*EXAMPLES, *own, "model=characters", "embeddings=none", "data.passages=500",
          "trainer.precision=32", "optim.lr=0.02", "out=run")  # fmt: skip
    assert load(Path("run/metrics.json"))["f1"] > 45  # the right kind of fact, at least
    command("export", "run", "exported", "--trust")
    pair = ("What does Hugo sell?", "Ada lives in Lima. " * 100 + "Hugo sells tea.")
    alone, exported = (Reader.load(name, trust=True).answer(*pair) for name in ("run", "exported"))
    assert alone == exported
    short = (pair[0], "Hugo sells tea. Ada lives in Lima.")
    assert Reader.load("run", toy_run, trust=True).answer(*short)[0].text == "tea"


class Hooked(TinyReader):
    def training_step(self, batch, batch_idx):
        raise AssertionError


@pytest.mark.parametrize(
    ("overrides", "sentence"),
    [
        ("+trainer.acumulate=2", "There is no setting trainer.acumulate."),
        ("+trainer.accumulate_grad_batches=two", "can't be 'two'"),
        ("+trainer.profiler=fancy", "Lightning refused"),
        ("+trainer.logger=false", "writes curve.csv"),
        ("+trainer.enable_checkpointing=false", "to resume"),
        ("+trainer.use_distributed_sampler=true", "repeat dev questions"),
        ("+trainer.strategy=fsdp", "resume exactly"),
        ("+trainer.limit_train_batches=0", "nothing would be trained"),
        ("-m +trainer.fast_dev_run=true", "use trainer.max_steps"),
        ("+callbacks.a._target_=no.such.Class", "Can't import no.such.Class"),
        ("+callbacks.a._target_=collections.Counter", "not a Callback"),
        ("+callbacks.a._target_=lightning.pytorch.callbacks.Timer +callbacks.a.x=1", "'x'"),
        ("+loss.gamma=2", "There is no setting loss.gamma."),
        ("loss.name=lasst", "There is no loss 'lasst'"),
        ("optim.name=sgd", "choose from adam, adamw, muon"),
        ("+optim.momentum=0.9", "momentum"),
        ("decode._target_=examples.ideas.one_word +decode.k=1", "does not fit its settings"),
        (f"model=tiny model._target_={HERE}.Hooked", "defines training_step"),
    ],
)
def test_what_would_break_a_promise_or_be_ignored_is_refused(overrides, sentence, train):
    printed = train(*EXAMPLES, "data=toy", *overrides.split(), status=1)
    assert sentence in printed.splitlines()[-1] and not Path("runs").exists()


def test_a_mistyped_name_is_an_error_in_python_too():
    for mistake in (
        lambda: SpanModule(small_model("mpcm"), "cummulative"),
        lambda: Optimization("adamm"),
        lambda: small_model("mpcm", decode="bestspan"),
    ):
        with pytest.raises(UserError, match="choose from"):
            mistake()


def test_adamw_decays_matrices_alone():
    layer = torch.nn.Linear(3, 3)
    before = [parameter.detach().clone() for parameter in layer.parameters()]
    optimizer = Optimization("adamw", lr=0.1, weight_decay=0.5).optimizer(layer)
    for parameter in layer.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer.step()
    torch.testing.assert_close(list(layer.parameters()), [before[0] * 0.95, before[1]])
