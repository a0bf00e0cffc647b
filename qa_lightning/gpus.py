"""The machine's NVIDIA cards, and which of torch's builds can use them.

It needs only the standard library, as `make install` uses it before torch is there.
"""

import os
import subprocess
from collections.abc import Collection, Sequence
from typing import NamedTuple

TORCH = "torch==2.16.0"  # BUILDS describes this release
INDEXES = "https://download.pytorch.org/whl"
LEAST_DRIVER = {12: 525, 13: 580}  # by CUDA's major version
# The compute capabilities that each build has code for, as listed in torch.cuda. Best first.
BUILDS = {
    "cu132": (75, 80, 86, 90, 100, 110, 120),
    "cu126": (50, 60, 70, 75, 80, 86, 90),
}


class Gpu(NamedTuple):
    number: str
    uuid: str
    name: str
    driver: int
    """The major version."""
    free_bytes: int | None
    capability: int | None
    """86 for compute capability 8.6; None where the driver is too old to say."""

    def runs(self, compiled_for: Collection[int]) -> bool:
        """Compiled code also runs on the later cards of its own generation."""
        own = self.capability
        return own is None or any(code // 10 == own // 10 and code <= own for code in compiled_for)

    def suits(self, build: str) -> bool:
        return self.driver >= LEAST_DRIVER[int(build[2:4])] and self.runs(BUILDS[build])


def all_gpus() -> list[Gpu]:
    """Asks `nvidia-smi`, so as not to start CUDA here. Empty if that is missing or fails."""
    fields = "index,uuid,name,driver_version,memory.free"
    rows = query_gpus(f"{fields},compute_cap") or [[*row, ""] for row in query_gpus(fields)]
    return [
        Gpu(
            number,
            uuid,
            ", ".join(name),
            driver=int(driver.partition(".")[0]),
            free_bytes=int(mebibytes) << 20 if mebibytes.isdigit() else None,
            capability=round(10 * float(capability)) if capability[:1].isdigit() else None,
        )
        for number, uuid, *name, driver, mebibytes, capability in rows
    ]


def visible_gpus() -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES leaves. As in CUDA, a bad entry hides all that follow."""
    gpus, wanted = all_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if wanted is None or wanted.startswith("MIG-"):  # a slice's name does not tell its card
        return gpus
    visible = []
    for entry in map(str.strip, wanted.split(",")):
        by_uuid = entry.startswith("GPU-")
        found = [
            gpu for gpu in gpus if gpu.number == entry or (by_uuid and gpu.uuid.startswith(entry))
        ]
        if not found:
            break
        visible.append(found[0])
    return visible


def best_build(gpus: Sequence[Gpu]) -> str | None:
    """The build that suits the most of these cards, if any suits one."""
    best = max(BUILDS, key=lambda build: sum(gpu.suits(build) for gpu in gpus))
    return best if any(gpu.suits(best) for gpu in gpus) else None


def query_gpus(fields: str) -> list[list[str]]:
    """One row for each card, of these comma-separated fields; the first must be `index`."""
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    try:
        printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [line.split(", ") for line in printed.stdout.splitlines()]
    return [row for row in rows if row[0].isdigit() and len(row) > fields.count(",")]
