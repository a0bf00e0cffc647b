"""One attempt at a job, in the job's own process, on this machine or on a cluster."""

import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress

from lightning import Callback

from qa_lightning.errors import explain
from qa_lightning.runs.claim import FolderInUse
from qa_lightning.runs.job import Job
from qa_lightning.runs.stopping import Stopped, StopRequests
from qa_lightning.storage import write_text
from qa_lightning.training.fit import train

_LONGEST_CAUSE = 1000  # characters; the log has the rest


def attempt(job: Job, stop: StopRequests, callbacks: Sequence[Callback]) -> str | None:
    """Returns why the job failed, or None if it finished. Raises `Stopped` if it was stopped."""
    if number := stop.pending():
        raise Stopped(number)
    try:
        train(job, stop, callbacks)
    except FolderInUse as error:  # then the folder is not ours to write in
        return str(error)
    except Exception as error:
        with suppress(OSError):
            traceback.print_exc(file=sys.stdout)
        cause = explain(error) or f"{type(error).__name__}: {error}"
        return record_failure(job, cause[:_LONGEST_CAUSE])
    return None


def record_failure(job: Job, cause: str) -> str:
    with suppress(OSError):  # the cause may be a full disk
        write_text(job.run.files.error, cause)
    return cause
