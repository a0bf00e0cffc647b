"""What the benchmarks share."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from qa_lightning.data.datasets import Dataset
from qa_lightning.data.module import SquadDataModule
from qa_lightning.data.vectors import open_vectors

Rows = Iterator[tuple[str, str]]
RUN = [sys.executable, "-m", "qa_lightning.run"]
CLI = [sys.executable, "-m", "qa_lightning"]
_VOCABULARY = 30_000


@dataclass
class Bench:
    scratch: Path
    device: str
    precision: str
    batch_size: int
    run: str
    rehearse: bool
    cuda_graphs: bool

    def folder(self) -> Path:
        return self.scratch / uuid.uuid4().hex[:8]

    @cached_property
    def data(self) -> SquadDataModule:
        dataset = Dataset("toy" if self.rehearse else "squad")
        return SquadDataModule(dataset, open_vectors("random", 1), tuned_words=_VOCABULARY)

    def vectors(self, dim: int) -> list[str]:
        """Overrides for a file of random vectors: as costly as GloVe, with no download."""
        if not (path := self.scratch / f"vectors-{dim}.txt").exists():
            words = self.data.tuned_words
            table = np.random.default_rng(0).normal(0, 0.4, (len(words), dim)).round(3).tolist()
            lines = (
                f"{w} {' '.join(map(str, row))}\n" for w, row in zip(words, table, strict=True)
            )
            path.write_text("".join(lines))
        return ["embeddings=file", f"embeddings.path={path}"]

    def overrides(self, *more: str) -> list[str]:
        return [
            *(["data=toy"] if self.rehearse else []),
            f"trainer.accelerator={self.device}",
            f"trainer.precision={self.precision}",
            f"trainer.cuda_graphs={self.cuda_graphs}",
            "logger.mode=offline",
            f"out={self.folder()}",
            *more,
        ]

    def now(self) -> float:
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def seconds(self, work: Callable[[], object], repeats: int = 1) -> float:
        """The median."""
        times = []
        for _ in range(repeats):
            began = self.now()
            work()
            times.append(self.now() - began)
        return float(np.median(times))


def call(*command: object, **environment: str) -> None:
    arguments = list(map(str, command))
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)
