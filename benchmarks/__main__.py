"""Runs the benchmarks and prints a Markdown table. Needs SQuAD, and an otherwise idle machine."""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from benchmarks import (
    answering,
    commands,
    documents,
    fine_tuning,
    serving,
    skimming,
    steps,
    training,
)
from benchmarks.harness import Bench, Rows
from qa_lightning import hardware, process
from qa_lightning.errors import exit_on_user_error

PARTS: dict[str, Callable[[Bench], Rows]] = {
    "training": training.against_reference,
    "rows": training.other_rows,
    "startup": commands.startup,
    "sweep": commands.sweep,
    "memory": commands.memory,
    "answering": answering.interfaces,
}
ON_REQUEST: dict[str, Callable[[Bench], Rows]] = {
    "table1": commands.table1,
    "kernels": steps.kernels,
    "gpu_memory": steps.gpu_memory,
    "documents": answering.long_documents,
    "distilbert": answering.against_distilbert,
    "trainer": fine_tuning.against_trainer,
    "int8": skimming.int8_against_source,
    "index": documents.index,
    "large_index": partial(documents.index, pages=100_000),
    "retrieval": documents.retrieval,
    "skim": skimming.given_the_passage,
    "folder": skimming.from_a_folder,
    "robustness": skimming.robustness,
    "serve": serving.clients,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"{list(PARTS)}; on request, {list(ON_REQUEST)}")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "gpu"])
    parser.add_argument("--precision", default="auto", choices=["auto", "32-true", "bf16-mixed"])
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument(
        "--run", default="builtin:fast", help="the reader, for the parts that answer"
    )
    parser.add_argument("--rehearse", action="store_true", help="toy data, to try the commands")
    parser.add_argument("--cuda-graphs", action="store_true", help="train with trainer.cuda_graphs")
    options = parser.parse_args()
    every = PARTS | ON_REQUEST
    for name in set(options.parts) - set(every):
        parser.error(f"there is no part {name!r}")
    with exit_on_user_error(), tempfile.TemporaryDirectory() as scratch:
        device = hardware.best_device(options.device)
        precision = options.precision.replace("auto", hardware.best_precision(device))
        bench = Bench(
            Path(scratch), device, precision, options.batch_size, options.run, options.rehearse,
            options.cuda_graphs,
        )  # fmt: skip
        print(
            f"{hardware.device_name(device)}, {process.cores()} cores, torch {torch.__version__}, "
            f"{precision}, batch {bench.batch_size}{', toy data' * bench.rehearse}\n"
        )
        print("| Measure | Result |\n|---|---|")
        for name in options.parts or PARTS:
            for measure, result in every[name](bench):
                print(f"| {measure} | {result} |", flush=True)


main()
