"""How many jobs this machine can run at once, and on which GPUs."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import torch

from qa_lightning import hardware
from qa_lightning.config.settings import Settings

_GIB = 1 << 30
_MEMORY_PER_JOB = 3 * _GIB
# 4 GiB of tensors, and one each for what torch's allocator holds in reserve and CUDA's context.
_GPU_MEMORY_PER_JOB = 6 * _GIB
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_gpu_memory(settings: Sequence[Settings]) -> dict[str, int | None]:
    """The GPUs that these jobs would use, by their names in CUDA_VISIBLE_DEVICES.

    Each comes with its free bytes, where those are known. This does not start CUDA.
    """
    accelerators = {each.trainer.accelerator for each in settings}
    if "cuda" not in {hardware.best_device(accelerator) for accelerator in accelerators}:
        return {}
    visible, count = os.environ.get("CUDA_VISIBLE_DEVICES"), torch.cuda.device_count()
    return dict.fromkeys(visible.split(",")[:count] if visible else map(str, range(count)))


def plan_slots(
    settings: Sequence[Settings],
    gpus: Mapping[str, int | None],
    jobs_per_gpu: int | None = None,
    at_once: int | None = None,
) -> list[str | None]:
    """One slot for each job that may run at once: its GPU's name, or None for the CPU.

    The GPUs take turns in the list, so that any first part of it spreads its jobs evenly.
    """
    host_room = max(1, min(hardware.cores(), _memory() // _MEMORY_PER_JOB))
    slots: list[str | None] = [None] * host_room
    if gpus:
        can_share = all(map(_has_known_size, settings))
        room = {name: jobs_per_gpu or _room(free, can_share) for name, free in gpus.items()}
        if not any(room.values()):  # they are small or busy, but most jobs need far less
            room = dict.fromkeys(gpus, 1)
        slots = [name for turn in range(max(room.values())) for name in room if turn < room[name]]
        if not (jobs_per_gpu or at_once):
            slots = slots[: max(host_room, len(set(slots)))]  # few cores leave no GPU idle
    return list(islice(cycle(slots), at_once)) if at_once else slots


def _room(free_bytes: int | None, can_share: bool) -> int:
    fit = 1 if free_bytes is None else free_bytes // _GPU_MEMORY_PER_JOB
    return fit if can_share else min(fit, 1)


def _has_known_size(settings: Settings) -> bool:
    """The package's readers on word vectors keep within 4 GiB. Nothing bounds any other model."""
    return (
        settings.model["_target_"].startswith("qa_lightning.")
        and not settings.model.get("pretrained")
        and not getattr(settings, "teacher", None)
    )


def _memory() -> int:
    """All of it, not what is free: a resumed job must get the threads that it had before."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # no container, or one with no limit
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    return memory
