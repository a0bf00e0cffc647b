"""Settings that follow the machine."""

import platform
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence

import torch

from qa_lightning.errors import UserError
from qa_lightning.float32 import true_float32 as true_float32
from qa_lightning.gpus import INDEXES, LEAST_DRIVER, TORCH, Gpu, best_build, visible_gpus

_TRY_EACH_GPU = """
import torch
for number in range(max(1, torch.cuda.device_count())):
    torch.ones(1, device=f"cuda:{number}").add(1).item()
"""


def has_onednn_bf16() -> bool:
    """Whether oneDNN runs bf16 here, in hardware or not. torch for macOS has no oneDNN."""
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def cpu_has_bf16() -> bool:
    """Whether bf16 products run in hardware. oneDNN also emulates them, slower than float32."""
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return native and has_onednn_bf16()


def best_precision(device_type: str) -> str:
    """Lightning's name for the fastest precision that is known to be safe on this device."""
    return "bf16-mixed" if device_type == "cpu" and cpu_has_bf16() else "32-true"


def best_device(accelerator: str = "auto", count: int = 1, *, strict: bool = True) -> str:
    """`cuda` or `cpu`. It does not start CUDA, so a sweep can still hand the GPUs out.

    A GPU that this torch can't use is an error. Without `strict`, `auto` takes the CPU instead.
    """
    if accelerator not in ("auto", "cpu", "gpu", "cuda"):
        raise UserError(f"The device must be auto, cpu or gpu, not {accelerator!r}.")
    if accelerator == "cpu":
        return "cpu"
    gpus, may_fall_back = torch.cuda.device_count(), accelerator == "auto" and not strict
    if may_fall_back and not gpus:
        return "cpu"
    cards = visible_gpus()
    if fault := _gpu_fault(cards, gpus):
        if may_fall_back:
            return "cpu"
        on_cpu = "trainer.accelerator=cpu" if strict else "--device cpu"
        raise UserError(f"torch {torch.__version__} {fault}. {_remedy(cards)}, or use {on_cpu}.")
    if accelerator == "auto" and not gpus:
        return "cpu"
    if count > gpus:
        raise UserError(f"This needs {count} GPU(s), and the machine has {gpus}.")
    return "cuda"


def _gpu_fault(cards: Sequence[Gpu], counted: int) -> str | None:
    """Why this torch can't use the cards. torch counts even those that it has no code for."""
    if torch.version.cuda is None:
        return f"is a CPU build, and can't use {cards[0].name}" if cards and not counted else None
    least = LEAST_DRIVER.get(int(torch.version.cuda.partition(".")[0]), 0)
    # As torch.cuda.get_arch_list, which in some releases starts CUDA.
    compiled_for = list(map(int, re.findall(r"sm_(\d+)", torch._C._cuda_getArchFlags() or "")))
    if not cards:
        doubt = "can't run on the GPU" if counted else None
    elif cards[0].driver < least:
        doubt = f"needs NVIDIA driver {least} or later, not {cards[0].driver}"
    elif unsuited := [card.name for card in cards if not card.runs(compiled_for)]:
        doubt = f"has no code for {unsuited[0]}"
    else:
        doubt = None if counted else f"can't start CUDA on {cards[0].name}"
    # A trial has the last word: NVIDIA's compatibility package lets an old driver run a new CUDA.
    return doubt if doubt and not _gpus_work() else None


def _gpus_work() -> bool:
    return (
        subprocess.run([sys.executable, "-c", _TRY_EACH_GPU], capture_output=True).returncode == 0
    )


def _remedy(cards: Sequence[Gpu]) -> str:
    build = best_build(cards)
    if build is None:
        return "No build of torch is known to suit this card and driver: update the driver"
    hide = [card.name for card in cards if not card.suits(build)]
    steps = [f"hide {hide[0]} with CUDA_VISIBLE_DEVICES"] if hide else []
    if build != f"cu{(torch.version.cuda or '').replace('.', '')}":
        pip = [sys.executable, "-m", "pip", "install", "--force-reinstall", TORCH]
        steps.append(f"run `{shlex.join([*pip, '--index-url', f'{INDEXES}/{build}'])}`")
    return f"To mend that, {' and '.join(steps) or 'check the driver with nvidia-smi'}"


def device_name(device_type: str) -> str:
    if device_type == "cuda":
        return torch.cuda.get_device_name()
    return str(torch.cpu.get_capabilities().get("cpu_name") or platform.machine()).strip()
