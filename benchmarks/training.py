"""The real training and validation loops, beside the printed equations run the usual way."""

import contextlib
import io
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from lightning import Callback

from benchmarks.harness import Bench, Rows
from qa_lightning.config import CONF_DIR
from qa_lightning.data import windows
from qa_lightning.data.batches import Batch, Source
from qa_lightning.data.order import in_slices
from qa_lightning.layers.ops import product
from qa_lightning.runs.claim import claim_folder
from qa_lightning.tracking.tracker import tracking
from qa_lightning.training.fit import Saved, Setup, set_up
from qa_lightning.training.prepare import make_job, prepare
from qa_lightning.training.progress import Progress
from tests import reference

_WARM_UP, _STEPS = 5, 110  # enough at batch 32 for a run to compile its kernels


class _Clock(Callback):
    def __init__(self, bench: Bench) -> None:
        self.bench, self.tokens = bench, 0
        self.marks: dict[str, float] = {}

    def on_train_batch_end(
        self, trainer: Any, module: Any, out: Any, batch: Any, index: int
    ) -> None:
        if trainer.global_step > _WARM_UP:
            self.tokens += batch.passage_mask.sum()
        if trainer.global_step in (_WARM_UP, trainer.max_steps):
            self.marks["warm" if trainer.global_step == _WARM_UP else "trained"] = self.bench.now()

    def on_validation_end(self, *_: Any) -> None:
        self.marks["scored"] = self.bench.now()


def _warm_kernels(bench: Bench, setup: Setup) -> None:
    """Meets each passage length of the timed steps once, as a real run does in its first minute."""
    module = setup.module.to(bench.device)
    batches = itertools.islice(setup.data.train_dataloader(), setup.schedule.steps)
    for batch in {batch.passage.shape: batch for batch in batches}.values():
        with torch.autocast(bench.device, torch.bfloat16, bench.precision == "bf16-mixed"):
            loss, _ = module.losses(batch.to(module.device))
        loss.backward()
    module.zero_grad()


def measure(
    bench: Bench, choice: str, dim: int, steps: int, score: bool
) -> tuple[Setup, float, float]:
    """Questions per second in training, scaled to train's mean passage length, and on dev."""
    steps = _WARM_UP + (2 if bench.rehearse else steps * (1 if bench.device == "cpu" else 4))
    overrides = bench.overrides(
        choice,
        *bench.vectors(dim),
        f"data.batch_size={bench.batch_size}",
        f"trainer.max_steps={steps}",
    )
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        job = make_job(compose("config", overrides), overrides)
    job, clock = prepare(job, bench.folder(), "benchmark"), _Clock(bench)
    with contextlib.redirect_stdout(io.StringIO()), claim_folder(job):
        setup = set_up(job, Saved())
        schedule = replace(setup.schedule, check_every=setup.schedule.steps)  # one pass over dev
        setup, _ = setup._replace(schedule=schedule), setup.data.dev_source
        if steps > _WARM_UP + 10:
            _warm_kernels(bench, setup)
        with setup.arithmetic(), tracking(job, schedule.steps_per_epoch, 0) as tracker:
            trainer = setup.trainer(job, tracker, [Progress(job.run, schedule), clock])
            trainer.limit_val_batches = 1.0 if score else 0
            trainer.fit(setup.module, setup.data)
    marks, questions = clock.marks, int(clock.tokens) / setup.data.train.passage_length.mean()
    scoring = len(setup.data.dev) / (marks["scored"] - marks["trained"]) if score else np.nan
    return setup, questions / (marks["trained"] - marks["warm"]), scoring


def _typical_batches(source: Source, batch_size: int, count: int) -> list[Batch]:
    """Shuffled batches padded to their longest row, at even quantiles of that length."""
    encoded = source.encoded
    order = np.random.default_rng(0).permutation(len(encoded))
    groups = sorted(
        in_slices(order, batch_size)[:-1], key=lambda q: encoded.passage_length[q].max()
    )
    batches = []
    for quantile in (np.arange(count) + 0.5) / count:
        questions = groups[int(quantile * len(groups))]
        batch = source.batch(windows.whole(encoded, questions))
        n, m = encoded.passage_length[questions].max(), encoded.question_length[questions].max()
        batches.append(replace(
            batch, passage=batch.passage[:, :n], passage_mask=batch.passage_mask[:, :n],
            question=batch.question[:, :m], question_mask=batch.question_mask[:, :m],
        ))  # fmt: skip
    return batches


def _reference(bench: Bench, setup: Setup) -> tuple[float, float]:
    """The same two rates in float32, with no time counted for data, logging or metrics."""
    model = setup.module.model.to(bench.device)
    optimizer = torch.optim.Adam(model.parameters(), setup.module.optimization.lr)

    def train(batch: Batch) -> None:
        optimizer.zero_grad()
        reference.cumulative_loss(*reference.forward(model, batch), batch.gold).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimizer.step()

    @torch.no_grad()
    def score(batch: Batch) -> None:
        reference.forward(model, batch)

    def rate(step: Callable[[Batch], None], source: Source) -> float:
        count = 1 if bench.rehearse else 5 if bench.device == "cpu" else 50
        batches = _typical_batches(source, bench.batch_size, count)
        batches = [batch.to(model.device) for batch in batches]
        step(batches[-1])  # the longest, so that the allocator has its memory
        return len(batches) * bench.batch_size / bench.seconds(lambda: list(map(step, batches)))

    model.train()
    training = rate(train, setup.data.train_source)
    model.eval()
    return training, rate(score, setup.data.dev_source)


def _matrix_rate(bench: Bench) -> float:
    """Operations per second in a large product, at the precision in use."""
    dtype = torch.bfloat16 if bench.precision == "bf16-mixed" else torch.float32
    size = 2048 if bench.device == "cpu" else 8192
    square = torch.randn(size, size, device=bench.device).to(dtype)
    return 2 * size**3 / bench.seconds(lambda: product(square, square), 9)


def _operations(setup: Setup) -> float:
    """Per training question: the large products of the fast forms, forward and twice backward."""
    model, train = setup.module.model, setup.data.train
    d, sizes = model.word_dim, model.arguments
    h = sizes["hidden"]

    def bilstm(width: float, hidden: float) -> float:
        return 2 * 4 * hidden * (width + hidden)

    if "pool" in sizes:
        maxout = 2 * sizes["pool"] * h * (2 * h + sizes["iterations"] * h)
        per_token = bilstm(d, h / 2) + bilstm(3 * h, h) + maxout
    else:
        matching = 2 * sizes["perspectives"] * h * (train.question_length.mean() + 5)
        per_token = bilstm(d, h) + matching + bilstm(6 * sizes["perspectives"], h)
    return 2 * 3 * per_token * train.passage_length.mean()


def _share(bench: Bench, setup: Setup, rate: float) -> str:
    peak = _matrix_rate(bench)
    return f"{rate * _operations(setup) / peak:.0%} of {peak / 1e9:,.0f} GFLOP/s"


def against_reference(bench: Bench) -> Rows:
    for name, choice, dim in (("row 1", "table1=row01", 200), ("mpcm", "model=mpcm", 100)):
        setup, training, scoring = measure(bench, choice, dim, _STEPS, score=True)
        slow_training, slow_scoring = _reference(bench, setup)
        yield (
            f"Training, {name}",
            (
                f"{training:,.0f} questions/s, {training / slow_training:.1f}x the reference's "
                f"{slow_training:,.1f}; {_share(bench, setup, training)}"
            ),
        )
        yield (
            f"Scoring dev, {name}",
            (
                f"{scoring:,.0f} questions/s, {scoring / slow_scoring:.1f}x the reference's "
                f"{slow_scoring:,.1f}"
            ),
        )


def other_rows(bench: Bench) -> Rows:
    for name, row, dim in (("l=200", 9, 200), ("H=10", 7, 200), ("l=50", 13, 50)):
        setup, rate, _ = measure(bench, f"table1=row{row:02}", dim, _STEPS, score=False)
        yield (
            f"Training, row {row} ({name})",
            f"{rate:,.0f} questions/s; {_share(bench, setup, rate)}",
        )
