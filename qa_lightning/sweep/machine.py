"""How many jobs this machine can run at once, and on which GPUs."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import cycle, islice, takewhile
from pathlib import Path

import torch

from qa_lightning import hardware, process
from qa_lightning.config.settings import Settings
from qa_lightning.gpus import all_gpus, query_gpus, visible_gpus

_GIB = 1 << 30
_MEMORY_PER_JOB = 3 * _GIB
# 4 GiB of tensors, and one each for what torch's allocator holds in reserve and CUDA's context.
_GPU_MEMORY_PER_JOB = 6 * _GIB
_WIDEST_ROW = 200
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def free_gpu_memory(settings: Sequence[Settings]) -> dict[str, int | None]:
    """The GPUs that these jobs would use, by their names in CUDA_VISIBLE_DEVICES.

    Each comes with its free bytes, where those are known. This does not start CUDA.
    """
    accelerators = {each.trainer.accelerator for each in settings}
    if "cuda" not in {hardware.best_device(accelerator) for accelerator in accelerators}:
        return {}
    cards, listed = visible_gpus(), os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        names = [card.uuid for card in cards] or list(map(str, range(torch.cuda.device_count())))
    else:  # in the user's own words, so that a job gets a GPU that a single run would see
        names = [name.strip() for name in listed.split(",")]
    if names[0].startswith("MIG-"):  # slices of cards
        return dict.fromkeys(takewhile(lambda name: name.startswith("MIG-"), names))
    if not cards:  # there is no nvidia-smi to ask
        return dict.fromkeys(names[: torch.cuda.device_count()])

    unshared = _unshared_cards()
    free = {card.uuid: None if card.uuid in unshared else card.free_bytes for card in all_gpus()}
    if names[0].isdigit() and not _numbers_agree():  # a number might mean any of the cards
        least = min(free.values(), key=lambda count: count or 0)
        return dict.fromkeys(names[: len(cards)], least)
    return {name: free[card.uuid] for name, card in zip(names, cards, strict=False)}


def _unshared_cards() -> set[str]:
    """Those that admit one process, or that are cut into slices of which a job sees one."""
    rows = query_gpus("index,uuid,compute_mode,mig.mode.current")
    return {uuid for _, uuid, *modes in rows if {"Exclusive_Process", "Enabled"} & set(modes)}


def _numbers_agree() -> bool:
    """nvidia-smi numbers cards by their place on the bus, and CUDA puts the fastest first."""
    alike = len({card.name for card in all_gpus()}) == 1
    return alike or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"


def plan_slots(
    settings: Sequence[Settings],
    gpus: Mapping[str, int | None],
    jobs_per_gpu: int | None = None,
    at_once: int | None = None,
) -> list[str | None]:
    """One slot for each job that may run at once: its GPU's name, or None for the CPU.

    The GPUs take turns in the list, so that any first part of it spreads its jobs evenly.
    """
    host_room = max(1, min(process.cores(), _memory() // _MEMORY_PER_JOB))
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
    """The package's readers on word vectors keep within 4 GiB, up to Table 1's width."""
    return (
        settings.reads_with_own_layers
        and not settings.teacher
        and settings.model.get("hidden", 0) <= _WIDEST_ROW
    )


def _memory() -> int:
    """All of it, not what is free: a resumed job must get the threads that it had before."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # no container, or one with no limit
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    return memory
