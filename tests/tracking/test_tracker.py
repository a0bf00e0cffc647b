from pathlib import Path

import torch
from lightning import Trainer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from qa_lightning.tracking.tracker import Tracker
from tests.tracking.driving import finish, log_steps, resume_from_step_3, started, toy_job


def scalars(folder):
    events = EventAccumulator(str(folder), purge_orphaned_data=False).Reload()
    return {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def test_tensorboard_has_each_step_of_a_resumed_run_once(tmp_path):
    job = toy_job(out=tmp_path, name="tensorboard")
    with started(job) as tracker:
        log_steps(tracker, 1, 5)
    resume_from_step_3(job)
    found = scalars(tmp_path / "tensorboard")
    assert found["train/loss"] == [(step, step / 8) for step in range(1, 7)]
    assert found["dev/f1"] == [(3, 0.375), (6, 0.75)] and found["final/f1"] == [(6, 50)]
    assert not (tmp_path / "wandb").exists()


def test_any_key_reaches_tensorboard_and_wandb(server):
    for name in ("tensorboard", "wandb"):
        with started(toy_job(out=name, name=name)) as tracker:
            tracker.log_metrics({"lr-Adam/pg1": torch.tensor(0.25), "my own": 2}, 1)
            finish(tracker)
    (run,) = server.runs.values()
    assert (run.history[0]["lr-Adam/pg1"], run.history[0]["my own"]) == (0.25, 2)
    found = scalars("tensorboard/tensorboard")
    assert (found["lr-Adam/pg1"], found["my own"]) == ([(1, 0.25)], [(1, 2)])


def test_lightnings_callbacks_write_into_the_runs_folder(tmp_path):
    trainer = Trainer(accelerator="cpu", logger=Tracker(toy_job(out=tmp_path), 3))
    checkpoints = trainer.checkpoint_callback
    checkpoints.setup(trainer, None, "fit")
    assert Path(trainer.log_dir) == Path(checkpoints.dirpath).parent == tmp_path.resolve()
