"""GPUs that torch can't use, with a fake `nvidia-smi` and a torch that is told its build."""

from contextlib import ExitStack

import pytest
import torch

from qa_lightning import gpus, hardware
from qa_lightning.errors import UserError
from tests.fake_programs import B200, H100, K80, V100
from tests.fake_programs import programs as programs

CUDA_VERSIONS = {"cpu": None, "cu126": "12.6", "cu132": "13.2"}


@pytest.fixture
def machine(programs, monkeypatch):
    def set_up(build, driver, *cards, works=False):
        programs.cards(driver, *cards)
        flags = " ".join(f"sm_{code}" for code in gpus.BUILDS.get(build, ()))
        monkeypatch.setattr(torch.version, "cuda", CUDA_VERSIONS[build])
        monkeypatch.setattr(torch._C, "_cuda_getArchFlags", lambda: flags, raising=False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards) * (build != "cpu"))
        monkeypatch.setattr(
            hardware.sys, "executable", programs.add("py", f"exit {int(not works)}")
        )
        for starts_cuda in ("_lazy_init", "is_available"):
            monkeypatch.setattr(torch.cuda, starts_cuda, lambda: pytest.fail("CUDA was started"))

    return set_up


@pytest.mark.parametrize(
    ("build", "driver", "cards", "cause", "remedy"),
    [
        ("cpu", 580, [H100], "is a CPU build", "--force-reinstall torch==2.16.0 .*/cu132`"),
        ("cu132", 535, [H100], "driver 580 or later, not 535", "/cu126`"),
        ("cu132", 580, [V100], "no code for Tesla V100", "/cu126`"),
        ("cu126", 580, [B200], "no code for B200", "/cu132`"),
        ("cu132", 580, [B200, V100], "no code for Tesla V100", "hide Tesla V100 with CUDA_V"),
        ("cu126", 470, [K80], "driver 525 or later", "update the driver"),
    ],
)
def test_an_unusable_gpu_stops_a_job_with_the_remedy(machine, build, driver, cards, cause, remedy):
    machine(build, driver, *cards)
    for accelerator in ("auto", "gpu"):
        with pytest.raises(UserError, match=f"{cause}.*{remedy}.*trainer.accelerator=cpu"):
            hardware.best_device(accelerator)
    assert hardware.best_device("cpu") == hardware.best_device(strict=False) == "cpu"
    with pytest.raises(UserError, match="--device cpu"):
        hardware.best_device("gpu", strict=False)


def test_a_usable_gpu_is_taken(machine):
    machine("cu126", 535, V100, "RTX 4090, 8.9")
    assert hardware.best_device() == hardware.best_device("gpu", 2) == "cuda"
    assert gpus.all_gpus()[1] == ("1", "GPU-1abc", "RTX 4090", 535, 2**31, 89)
    with pytest.raises(UserError, match="needs 3 GPU"):
        hardware.best_device("gpu", 3)
    machine("cu132", 535, H100, works=True)  # as with NVIDIA's compatibility package
    assert hardware.best_device() == "cuda"
    machine("cu132", 580)
    assert hardware.best_device() == "cpu"


@pytest.mark.parametrize(
    ("visible", "names"),
    [
        ("1,0", ["Tesla V100", "H100"]),
        ("GPU-1a", ["Tesla V100"]),
        ("0,7,1", ["H100"]),
        *((nothing, []) for nothing in ("", "-1", "NoDevFiles")),
    ],
)
def test_hidden_cards_do_not_count(machine, monkeypatch, visible, names):
    machine("cpu", 580, H100, V100)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.name for gpu in gpus.visible_gpus()] == names
    assert names or hardware.best_device() == "cpu"


def test_a_job_stops_before_it_trains(machine, train, tmp_path):
    machine("cpu", 535, H100)
    assert "/cu126`" in train("data=toy", "logger=csv", "out=run", status=1)
    assert not (tmp_path / "run/last.ckpt").exists()


def test_a_torch_without_onednn_computes_in_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    monkeypatch.setattr(torch.ops, "mkldnn", None)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    assert not hardware.has_onednn_bf16() and hardware.best_precision("cpu") == "32-true"


def switches():
    """Reading torch's older switches raises if they disagree with the newer."""
    cudnn = torch.backends.cudnn
    older = cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32
    return *older, torch.get_float32_matmul_precision(), cudnn.conv.fp32_precision


@pytest.mark.parametrize("users_choice", ["medium", "high", "highest"])
def test_tf32_is_off_until_the_last_user_leaves(users_choice):
    torch.set_float32_matmul_precision(users_choice)
    before = switches()
    try:
        with ExitStack() as first, ExitStack() as second:
            first.enter_context(hardware.true_float32())
            second.enter_context(hardware.true_float32())
            first.close()  # out of order, as threads may
            assert switches() == (False, False, "highest", "ieee")
            assert torch._C._get_fp32_precision_getter("cuda", "rnn") == "ieee"
        assert switches() == before and before[0]
    finally:
        torch.set_float32_matmul_precision("highest")
