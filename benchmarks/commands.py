"""Whole commands, timed and measured from outside."""

import os
import subprocess
import threading
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import CLI, RUN, Bench, Rows, call
from qa_lightning import process
from qa_lightning.data.downloads import glove_file, squad_file
from qa_lightning.data.examples import to_squad
from qa_lightning.storage import read_json, write_json


def _to_first_step(bench: Bench, data_dir: Path, *overrides: str) -> tuple[float, float]:
    """Seconds from typing the command, and gigabytes held by then."""
    began = time.perf_counter()
    command = [*RUN, *bench.overrides("table1=row13", *overrides)]
    folders = {"QA_DATA_DIR": data_dir, "NUMBA_CACHE_DIR": data_dir / "cache" / "kernels"}
    environment = os.environ | {name: str(folder) for name, folder in folders.items()}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stdout
        next(line for line in process.stdout if "step 1/" in line)
        measured = time.perf_counter() - began, psutil.Process(process.pid).memory_info().rss / 1e9
        process.kill()
    return measured


def startup(bench: Bench) -> Rows:
    folder = bench.folder()
    for source in (squad_file("train"), squad_file("dev"), glove_file("glove_6b", 50)):
        (folder / source.parent.name).mkdir(parents=True, exist_ok=True)
        (folder / source.parent.name / source.name).symlink_to(source.resolve())
    for state in ("cold", "warm"):
        seconds, memory = _to_first_step(bench, folder)
        yield (
            f"Command to first step, SQuAD and GloVe 50d, caches {state}",
            f"{seconds:.1f} s, {memory:.1f} GB",
        )

    examples = bench.data.train.examples
    copies = [e._replace(id=f"{e.id}-{n}", passage=f"{e.passage} {n}", question=f"{e.question} {n}")
              for n in range(10) for e in examples]  # fmt: skip
    write_json(large := bench.scratch / "large.json", to_squad(copies))
    del copies
    files = ["data=files", f"data.train={large}", f"data.dev={squad_file('dev')}"]
    (folder / "cache").rename(folder / "old")
    seconds, memory = _to_first_step(bench, folder, *files)
    yield "The same, cold, with ten times the training file", f"{seconds:.1f} s, {memory:.1f} GB"


def _small_dev(bench: Bench, train: int | None = None) -> list[str]:
    """Overrides for SQuAD with little to score, and with only every `train`th question if given."""
    write_json(dev := bench.scratch / "dev.json", to_squad(bench.data.dev.examples[::50]))
    path = squad_file("train")
    if train:
        write_json(
            path := bench.scratch / "part.json", to_squad(bench.data.train.examples[::train])
        )
    return ["data=files", f"data.train={path}", f"data.dev={dev}"]


def sweep(bench: Bench) -> Rows:
    cores = process.cores()
    seeds = f"seed={','.join(map(str, range(cores)))}"
    job = ["budget=cpu", *bench.vectors(200), *_small_dev(bench, 16)]
    for name, more in (("one job on all cores", []), ("one job per core", ["-m", seeds])):
        out = bench.folder()
        call(*RUN, *more, *bench.overrides(*job, f"out={out}"))
        runs = [read_json(path) for path in out.rglob("metrics.json")]
        rate = sum(32 * run["steps"] / run["train_seconds"] for run in runs)
        yield f"Row 1 at budget=cpu, {name}", f"{rate:,.0f} questions/s in all"


def _peak_by_job(command: Sequence[str], out: Path) -> list[list[float]]:
    """For each job of a sweep that runs one at a time: its peak gigabytes up to each dev pass."""
    peaks: dict[Path, dict[int, float]] = {}
    done = threading.Event()

    def watch(process: psutil.Process) -> None:
        while not done.wait(0.2):
            for curve in out.glob("*/curve.csv"):
                if not curve.with_name("metrics.json").exists():
                    epoch = sum(
                        ",,,," in line and line[-1] != "," for line in curve.read_text().split()
                    )
                    sizes = [child.memory_info().rss / 1e9 for child in process.children(True)]
                    own = peaks.setdefault(curve, {})
                    own[epoch] = max(own.get(epoch, 0), *sizes)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        threading.Thread(target=watch, args=(psutil.Process(process.pid),), daemon=True).start()
    done.set()
    return [list(own.values()) for own in peaks.values()]


def memory(bench: Bench) -> Rows:
    """The worst case: all of SQuAD in memory, its hundred longest passages, and many shapes."""
    train = bench.data.train
    longest = [train.examples[index] for index in train.passage_length.argsort()[-100:]]
    # The others keep their place in memory, but without an answer they are not trained on.
    idle = [e._replace(id=f"{e.id}-idle", references=(), spans=()) for e in train.examples]
    write_json(
        path := bench.scratch / "longest.json", to_squad([*longest, *train.examples[::16], *idle])
    )
    out = bench.folder()
    job = ["table1=row01,row09", *bench.vectors(200), *_small_dev(bench), f"data.train={path}"]
    job += ["trainer.max_epochs=3", "hydra.launcher.n_jobs=1", f"out={out}"]
    found = _peak_by_job([*RUN, "-m", *bench.overrides(*job)], out)
    for row, peaks in zip((1, 9), found, strict=True):
        shown = ", ".join(f"{peak:.2f}" for peak in peaks[:3])
        yield f"Peak memory by epoch, row {row} at batch 100", f"{shown} GB"


def table1(bench: Bench) -> Rows:
    """All 13 rows at the paper's budget, on random vectors of each row's width."""
    shares = {"null": "as many at once as fit"}
    if bench.device == "cuda":
        shares["1"] = "one to a GPU"
    for per_gpu, label in shares.items():
        out = bench.folder()
        brief = ["trainer.max_steps=2"] * bench.rehearse
        more = ["embeddings=random", f"hydra.sweeper.jobs_per_gpu={per_gpu}", f"out={out}", *brief]
        seconds = bench.seconds(partial(call, *CLI, "sweep", "table1", *bench.overrides(*more)))
        jobs = len(list(out.glob("*/metrics.json")))
        yield f"Table 1, {jobs} rows with validation, {label}", f"{seconds / 60:.1f} minutes"
