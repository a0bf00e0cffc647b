"""Extracts text in a process of its own, so that a file which crashes or hangs a parser is just
one more file that can't be read.

Requests and replies are lines of JSON. The limit on time counts the CPU's, so that a busy machine
refuses no sound file, and the kernel enforces it, as a parser written in C can't be interrupted.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from qa_lightning.documents.extraction import Extracted, extract
from qa_lightning.documents.listing import File

MAX_SECONDS = 60
MAX_MEMORY_BYTES = 2_000_000_000


class Worker:
    """Its process starts with the first file that needs a parser, and again after a crash."""

    def __init__(self, encoding: str | None) -> None:
        self._encoding = encoding
        self._process: subprocess.Popen | None = None

    def extract(self, file: File) -> Extracted:
        """Raises `OSError` where trying again might succeed."""
        if file.kind == "text":
            return extract(Path(file.path), file.kind, self._encoding)
        process = self._process = self._process or _start()
        assert process.stdin and process.stdout
        request = json.dumps([file.path, file.kind, self._encoding, MAX_SECONDS])
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(f"{request}\n".encode())
            process.stdin.flush()
        if (line := process.stdout.readline()).endswith(b"\n"):
            if isinstance(reply := json.loads(line), str):
                raise OSError(None, reply)
            return Extracted(reply[0], tuple(reply[1]), reply[2])
        status = process.wait()
        self.close()
        if sys.platform != "win32" and status == -signal.SIGPROF:
            return Extracted(problem=f"reading it takes more than the limit of {MAX_SECONDS} s")
        raise OSError(None, "its parser crashed: it is damaged, or needs too much memory")

    def close(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            process.communicate()


def _start() -> subprocess.Popen:
    # It imports what this process would; -P adds no working folder, which may be the documents'.
    paths = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[2])])
    environment = {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | environment,
    )


def _serve() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError):  # the user's own limit is lower, or macOS sets none
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    for line in sys.stdin:
        path, kind, encoding, seconds = json.loads(line)
        if sys.platform != "win32":
            signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            print(json.dumps(extract(Path(path), kind, encoding)), flush=True)
        except OSError as error:
            print(json.dumps(str(error.strerror)), flush=True)


if __name__ == "__main__":
    _serve()
