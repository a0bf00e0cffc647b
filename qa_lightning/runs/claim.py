"""Who may write a run's folder."""

import inspect
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from filelock import FileLock, Timeout
from omegaconf import OmegaConf

from qa_lightning.config.settings import identity
from qa_lightning.errors import UserError
from qa_lightning.formats import RUN_FORMAT
from qa_lightning.imports import import_named
from qa_lightning.runs.job import Job
from qa_lightning.storage import write_json, write_text


class FolderInUse(UserError):
    pass


def check_folder(job: Job) -> None:
    """Refuses a folder that holds the work of other settings or data, or somebody's files."""
    run = job.run
    if not run.is_ours:
        for file in filter(lambda file: file.is_file(), run.files):
            raise UserError(f"{file} exists and is not part of a run: choose another out=.")
        return
    if not (run.files.last.exists() or run.files.metrics.exists()):
        return
    defaults = _model_defaults(job)
    there, here = (defaults | identity(c) for c in (run.config, job.settings.model_dump()))
    differences = [
        f"{key} is {there.get(key)} there and {here.get(key)} here"
        for key in sorted(there.keys() | here.keys())
        if there.get(key) != here.get(key)
    ]
    stored = run.fingerprints
    differences += [
        f"the {key} fingerprint is {str(stored.get(key))[:12]} there "
        f"and {str(job.fingerprints.get(key))[:12]} here"
        for key in sorted(stored.keys() | job.fingerprints.keys())
        if stored.get(key) != job.fingerprints.get(key)
    ]
    if differences:
        raise UserError(
            f"{run.path} holds a different run ({'; '.join(differences)}): "
            "choose another out=, or delete that folder."
        )


def _model_defaults(job: Job) -> dict[str, Any]:
    """An argument that a model has gained since the run was stored had its default value there."""
    parameters = inspect.signature(import_named(job.settings.model["_target_"]).__init__).parameters
    defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    return identity({"model": json.loads(json.dumps(defaults, default=repr))})


@contextmanager
def claim_folder(job: Job) -> Iterator[None]:
    """Holds the job's folder for this process alone, and describes the job in it."""
    run = job.run
    run.path.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(run.path / ".lock").acquire(timeout=1)
    except Timeout:
        raise FolderInUse(f"Another process is already writing {run.path}.") from None
    with held:
        check_folder(job)
        if not run.files.metrics.exists():
            for leftover in (run.files.error, *run.path.glob(".*.partial")):
                leftover.unlink(missing_ok=True)
            # A job that is asked for again, perhaps alone, keeps its first place in the sweep.
            position = run.position if run.is_ours else job.position
            about = {"terms": job.terms, "fingerprints": job.fingerprints, "position": position}
            write_json(run.files.manifest, {"format": RUN_FORMAT, **about}, 1)
            write_text(run.files.config, OmegaConf.to_yaml(job.settings.model_dump()))
        yield
