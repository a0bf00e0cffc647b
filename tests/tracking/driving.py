"""Drives the tracker as a training would, without the training."""

import copy
import json
import struct
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

from qa_lightning.runs.claim import claim_folder
from qa_lightning.storage import write_json
from qa_lightning.tracking.tracker import tracking
from tests.helpers import job_of

SCORES = {"em": 40.0, "f1": 50.0}
METRICS = {
    **SCORES,
    "steps": 6,
    "train_seconds": 1.5,
    "hardware": "a CPU",
    "extra": {"own": 0.5},
    "rules": {"best_span": SCORES},
    "by_type": {"who": SCORES},
}
WHOLE_CURVE = [
    (1, "train/loss"), (2, "train/loss"), (3, "train/loss"), (3, "dev/f1"),
    (4, "train/loss"), (5, "train/loss"), (6, "train/loss"), (6, "dev/f1"),
]  # fmt: skip
BLOCK, HEADER = 32768, 7

_composed = cache(job_of)


def toy_job(*overrides, out="run", group="", seed=0, **logger):
    job = copy.deepcopy(_composed("data=toy", *overrides))
    job.settings.out, job.settings.seed, job.group = str(Path(out).resolve()), seed, group
    job.settings.logger = job.settings.logger.model_copy(update=logger)
    return job


@contextmanager
def started(job, resumed_from=0):
    with claim_folder(job), tracking(job, 3, resumed_from) as tracker:
        yield tracker


def log_steps(tracker, first, last):
    for step, key in WHOLE_CURVE:
        if first <= step <= last:
            tracker.log_metrics({key: step / 8}, step)


def finish(tracker):
    write_json(tracker.job.run.files.metrics, METRICS)
    tracker.finish(METRICS)


def run_whole(job):
    with started(job) as tracker:
        log_steps(tracker, 1, 6)
        finish(tracker)


def resume_from_step_3(job):
    with started(job, resumed_from=3) as tracker:
        log_steps(tracker, 4, 6)
        finish(tracker)


def curve_of(history):
    return [(row["step"], key) for row in history for key in row if "/" in key]


def assert_has_one_whole_run(server):
    (run,) = server.runs.values()
    assert curve_of(run.history) == WHOLE_CURVE, run.history
    assert all(len(row) > 3 for row in run.history), run.history  # W&B adds three keys
    assert run.summary["final/f1"] == 50 and run.exit_code == 0
    return run


def records(path):
    """W&B's log is LevelDB's: blocks of checksummed pieces, after a seven-byte file header."""
    data, position, pending = path.read_bytes(), HEADER, b""
    while position + HEADER <= len(data):
        if (room := -position % BLOCK) < HEADER:
            position += room
        _, size, kind = struct.unpack_from("<IHB", data, position)
        pending += data[position + HEADER : position + HEADER + size]
        position += HEADER + size
        if kind in (1, 4):  # whole, or last
            yield Record.FromString(pending)
            pending = b""


def offline_run(folder):
    (path,) = Path(folder).glob("wandb/offline-run-*/*.wandb")

    def values(items):
        return {
            item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items
        }

    found = list(records(path))
    run = next(record.run for record in found if record.HasField("run"))
    return {
        "id": run.run_id,
        "history": [values(r.history.item) for r in found if r.HasField("history")],
        "summary": values(item for record in found for item in record.summary.update),
        "exit": [record.exit.exit_code for record in found if record.HasField("exit")],
    }
