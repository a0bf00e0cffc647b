"""Writes a job's rows as TensorBoard events."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_SUFFIX = ".curve"  # tells our event files from those of the user's own callbacks


class TensorBoardSink:
    """A resumed job writes its events anew from the curve, so no step is there twice."""

    def __init__(self, folder: Path, earlier: Sequence[Mapping[str, float]]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        for events in folder.glob(f"events.out.tfevents.*{_SUFFIX}"):
            events.unlink()
        self._writer = SummaryWriter(str(folder), flush_secs=10, filename_suffix=_SUFFIX)
        for row in earlier:
            self.log(row)

    def log(self, row: Mapping[str, float]) -> None:
        for key, value in row.items():
            if key != "step":
                self._writer.add_scalar(key, value, int(row["step"]))

    def close(self, metrics: dict[str, Any] | None) -> None:
        if metrics is not None:
            self.log({"step": metrics["steps"], **{f"final/{k}": metrics[k] for k in ("em", "f1")}})
        self._writer.close()
