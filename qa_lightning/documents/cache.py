"""The folder that holds copies of the user's text, which only that user may read."""

import os
import shutil
import time
from pathlib import Path

from qa_lightning.errors import UserError
from qa_lightning.storage import cache_dir

KEPT_DAYS = 30


def private_root() -> Path:
    return cache_dir() / f"documents-{os.getuid() if hasattr(os, 'getuid') else 'mine'}"


def private_folder(name: str) -> Path:
    """Makes it, marks it as used, and deletes the others that have long been unused."""
    root = private_root()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if hasattr(os, "getuid") and root.lstat().st_uid != os.getuid():
        raise UserError(f"{root} belongs to another user: set QA_DATA_DIR to a folder of your own.")
    root.chmod(0o700)
    (folder := root / name).mkdir(exist_ok=True)
    os.utime(folder)
    for other in root.iterdir():
        if _days_unused(other) > KEPT_DAYS:
            shutil.rmtree(other, ignore_errors=True)
    return folder


def _days_unused(folder: Path) -> float:
    try:
        return (time.time() - folder.stat().st_mtime) / 86_400
    except FileNotFoundError:  # another process has just deleted it
        return 0
