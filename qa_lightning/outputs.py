"""The one rule on what a command may replace.

It may replace a file that it made before and that nobody has changed since, or an output that the
user named and that is neither an input nor part of a run or an export.
"""

import hashlib
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path

from qa_lightning.errors import UserError
from qa_lightning.storage import read_json, write_bytes, write_json

_RECORD = ".qa-lightning-made.json"  # in a folder: the SHA-256 of each file that we made there
_RUN_FILES = (
    "run.json", "config.yaml", "*.ckpt", "curve.csv", "progress.json", "log.txt", "error.txt",
    "predictions.json", "answers.json.gz", "dev.json.gz", "metrics.json",
)  # fmt: skip
_EXPORT_FILES = ("reader.json", "README.md", "*.safetensors", "*.onnx")
_UNRECORDED_REPORT = {
    "report.html": b"",
    "table.md": b"| Run",
    "table.csv": b"run,",
    "table.tex": b"% Needs",
}


def is_run_folder(folder: Path) -> bool:
    """Other tools write a run.json too, so its content decides."""
    try:
        manifest = read_json(folder / "run.json")
    except (OSError, UserError):
        return False
    return isinstance(manifest, dict) and {"format", "terms", "fingerprints"} <= set(manifest)


def check_output(output: Path | None, *inputs: Path | str | None) -> None:
    """Refuses a file that the user named, if writing it would lose something. Call it early."""
    if output is None:
        return
    if output.is_dir():
        raise UserError(f"{output} is a folder: name a file to write.")
    paths = [Path(path).expanduser() for path in inputs if path]
    if output.is_file() and any(path.exists() and output.samefile(path) for path in paths):
        raise UserError(f"{output} is also an input: name another file to write.")
    target = output.resolve()  # a link leads to the file that would really be replaced
    if target.is_file() and any(path.is_dir() and target.parent.samefile(path) for path in paths):
        _refuse_part(
            output, "a folder that this command reads", ("config.json", "*token*", "*.safetensors")
        )
    if (target.parent / "run.json").exists() and (target.parent / "config.yaml").exists():
        _refuse_part(output, "a run", _RUN_FILES)
    if (target.parent / "reader.json").exists():
        _refuse_part(output, "an exported reader", _EXPORT_FILES)
    if target.is_file() and target.suffix == ".ckpt":
        _refuse_part(output, "a run", ("*",))


def _refuse_part(output: Path, owner: str, patterns: tuple[str, ...]) -> None:
    if any(fnmatch(output.resolve().name, pattern) for pattern in patterns):
        raise UserError(f"{output} is part of {owner}: name another file to write.")


def write_generated(folder: Path, contents: Mapping[str, bytes]) -> dict[str, Path]:
    """Writes files whose names the command chose, and returns where each one went.

    Where a name is taken by a file that is not ours, or that has been edited, that file stays, and
    ours goes beside it: `table.new.tex` for `table.tex`.
    """
    made, written = _made_in(folder), {}
    for name, content in contents.items():
        path, checksum = folder / name, _checksum(content)
        while path.is_symlink() or (
            path.exists()
            and (
                not path.is_file()
                or _checksum(path.read_bytes()) not in (made.get(path.name), checksum)
            )
        ):
            path = path.with_suffix(f".new{path.suffix}")
        write_bytes(path, content)
        made[path.name], written[name] = checksum, path
        write_json(folder / _RECORD, made, 1)
    return written


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _made_in(folder: Path) -> dict[str, str]:
    try:
        record = read_json(folder / _RECORD)
    except FileNotFoundError:
        return _unrecorded_report(folder)
    except UserError:
        return {}
    return record if isinstance(record, dict) else {}


def _unrecorded_report(folder: Path) -> dict[str, str]:
    """Reports of run format 1 kept no record. Their tables were written just before their page."""
    page = folder / "report.html"
    if not (page.is_file() and "· qa_lightning</title>".encode() in page.read_bytes()):
        return {}
    return {
        name: _checksum(path.read_bytes())
        for name, opening in _UNRECORDED_REPORT.items()
        if (path := folder / name).is_file()
        and path.read_bytes().startswith(opening)
        and 0 <= page.stat().st_mtime - path.stat().st_mtime < 60
    }
