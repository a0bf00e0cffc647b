"""Reads a checkpoint safely: checked against its checksums, with no pickle, in today's format."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from qa_lightning.errors import UserError
from qa_lightning.formats import upgrade_checkpoint


def read_checkpoint(path: Path) -> dict[str, Any]:
    damaged = UserError(f"{path} is damaged, or is not a qa_lightning checkpoint.")
    with path.open("rb") as file:
        try:
            if zipfile.ZipFile(file).testzip():  # torch stores a CRC of each part, and checks none
                raise damaged
            file.seek(0)
            checkpoint = torch.load(file, map_location="cpu", weights_only=True)
            return upgrade_checkpoint(checkpoint, path)
        except (UserError, MemoryError):
            raise
        except Exception:  # the zip, pickle and tensor readers each fail in their own ways
            raise damaged from None
