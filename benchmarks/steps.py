"""Single training steps: what each hand-written kernel gains, and the memory that a GPU needs."""

import itertools
import math
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from hydra import compose, initialize_config_dir
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from benchmarks.harness import Bench, Rows
from qa_lightning import process
from qa_lightning.config import CONF_DIR
from qa_lightning.data.batches import Batch, Source
from qa_lightning.data.lexicon import describe_words
from qa_lightning.data.order import Crop, TrainingBatches
from qa_lightning.data.vectors import open_vectors
from qa_lightning.layers import dropout, maxout, pooling, recurrent
from qa_lightning.models.base import SpanModel
from qa_lightning.models.module import SpanModule
from qa_lightning.training import components
from qa_lightning.training.prepare import make_job

_MODELS = ("table1=row01", "table1=row13", "model=dcn", "model=mpcm", "model=dcn_fast")
_WITHOUT: dict[str, Callable[[], AbstractContextManager]] = {
    "LSTM": lambda: patch.object(recurrent, "_takes_kernel", lambda _: False),
    "maxout": lambda: patch.object(maxout, "_pooling", lambda *_: pooling),
    "dropout": lambda: patch.object(dropout.Dropout, "forward", torch.nn.Dropout.forward),
}


def _stepper(
    bench: Bench, choice: str, precision: str, job_tokens: float
) -> tuple[Callable[[Batch], None], TrainingBatches]:
    """A whole step, optimizer included, and the model's own batches."""
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        settings = make_job(compose("config", [choice]), [choice]).settings
    vectors, train = open_vectors("random", settings.embeddings.dim), bench.data.train
    model = components.build_model(settings, None, vectors=vectors.recipe)
    module = SpanModule(model, components.build_loss(settings), job_tokens=job_tokens)
    optimizer = components.build_optimization(settings).optimizer(module)

    def step(batch: Batch) -> None:
        with torch.autocast("cpu", torch.bfloat16, precision == "bf16-mixed"):
            loss, _ = module.losses(batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    source = Source(train, describe_words(train.tokens.words, vectors, []))
    crop = Crop(settings.data.crop, 1) if settings.data.crop else None
    return step, TrainingBatches(source, settings.data.batch_size, 0, crop=crop)


def kernels(bench: Bench) -> Rows:
    """At batch 32 on every core, over batches of the usual lengths. The forms take turns."""
    process.tune_process(training=True)
    for choice in _MODELS:
        step, batches = _stepper(bench, choice, bench.precision, math.inf)
        sample = list(itertools.islice(replace(batches, batch_size=32), 6))
        forms: dict[str, Callable[[], AbstractContextManager]] = {"all": nullcontext, **_WITHOUT}
        if "mpcm" in choice or "fast" in choice:
            del forms["maxout"]
        seconds: dict[str, list[float]] = {name: [] for name in forms}
        for _ in range(3):
            for name, form in forms.items():
                with form():
                    seconds[name].append(sum(bench.seconds(partial(step, b)) for b in sample))
        best = {name: min(times) for name, times in seconds.items()}
        gains = (f"{name} {best[name] / best['all'] - 1:+.0%}" for name in forms if name != "all")
        yield f"A step's rate with each kernel, against torch's call: {choice}", ", ".join(gains)


class _PeakBytes(TorchDispatchMode):
    """The most memory that the tensors made within it held at once."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._live: dict[int, int] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for tensor in (leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)):
            storage = tensor.untyped_storage()
            if storage.data_ptr() not in self._live:
                self._live[storage.data_ptr()] = storage.nbytes()
                weakref.finalize(storage, self._live.pop, storage.data_ptr(), None)
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def gpu_memory(bench: Bench) -> Rows:
    """A GPU's form of a step, run on the CPU in float32. The other rows need less than these."""
    for row in (1, 7, 9):
        step, batches = _stepper(bench, f"table1=row{row:02}", "32-true", 0)
        by_size = sorted(batches.epoch(0), key=lambda rows: len(rows) * rows[:, 2].max())
        sizes = np.array([batches.source.batch(rows).passage.numel() for rows in by_size[-60:]])
        largest_whole = by_size[-60:][sizes[sizes <= SpanModel.tokens_per_pass].argmax()]
        peaks = []
        for rows in (by_size[-1], largest_whole):
            pieces = patch.dict(maxout.PIECE_ELEMENTS, cpu=maxout.PIECE_ELEMENTS["cuda"])
            with pieces, _PeakBytes() as memory:
                step(batches.source.batch(rows))
            peaks.append(f"{memory.peak / 2**30:.2f} GiB")
        yield (
            f"Live tensors, row {row}: the longest passages; the largest batch taken whole",
            "; ".join(peaks),
        )
