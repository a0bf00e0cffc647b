"""The choice of torch's build. `pip` and `nvidia-smi` are fakes, so nothing is fetched."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from qa_lightning import gpus, install
from tests.fake_programs import B200, H100, K80, V100
from tests.fake_programs import programs as programs

ROOT, MAKE = Path(__file__).parent.parent, shutil.which("make")
FROM = "https://download.pytorch.org/whl/"


@pytest.fixture
def pip_calls(programs, monkeypatch):
    """Installs on Linux, where no wheel is on disk, and returns the arguments of each `pip`."""
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    log = programs.folder / "pip.log"

    def run(*options, present=None, refused="--no-index"):
        monkeypatch.setattr(install, "_installed_build", lambda: present)
        log.write_text("")
        script = f'echo "$*" >> "{log}"; case "$*" in *{refused}*) exit 1;; esac'
        install.main(["--pip", programs.add("pip", script), *options])
        return log.read_text().splitlines()

    return run


@pytest.mark.parametrize(
    ("driver", "cards", "build"),
    [
        (580, [H100], "cu132"),
        (535, [H100], "cu126"),
        (580, [V100], "cu126"),
        (580, [H100, V100], "cu126"),
        (570, [B200], "cpu"),
        (590, ["RTX 5090, 12.0"], "cu132"),
        (580, ["RTX 4090, 8.9"], "cu132"),
        (470, [K80], "cpu"),
        (515, [V100], "cpu"),
    ],
)
def test_the_build_suits_the_driver_and_the_cards(
    programs, pip_calls, capsys, driver, cards, build
):
    programs.cards(driver, *cards)
    last = pip_calls()[-1]
    assert last == "install -qq torch==2.16.0" if build == "cu132" else last.endswith(FROM + build)
    printed = capsys.readouterr().out
    assert f"{build} build" in printed and f"driver {driver}" in printed


@pytest.mark.parametrize(
    ("program", "script", "build"),
    [("other", "", "cpu"), ("sbatch", "", "cu126"), ("nvidia-smi", "echo failed; exit 9", "cu126")],
)
def test_with_no_card_in_sight_the_choice_is_told(
    programs, pip_calls, capsys, program, script, build
):
    programs.add(program, script)
    assert pip_calls()[-1].endswith(FROM + build)
    printed = capsys.readouterr().out
    assert f"{build} build" in printed and "TORCH_BUILD=" in printed


def test_only_the_cpu_build_falls_back_on_pypi(programs, pip_calls):
    assert len(pip_calls(refused="nothing")) == 1  # from the disk
    assert pip_calls(refused="--no-deps")[2:] == ["install -qq torch==2.16.0"]
    programs.cards(535, H100)
    with pytest.raises(SystemExit, match="TORCH_INDEX"):
        pip_calls(refused="cu126")


def test_a_build_is_replaced_only_when_asked(programs, pip_calls, monkeypatch):
    assert pip_calls(present="cu126") == []
    (call,) = pip_calls("--build", "cu126", present="cpu")
    assert "--force-reinstall" in call and call.endswith(FROM + "cu126")
    assert "--force-reinstall" not in pip_calls("--build", "cu126", present="cu126")[0]
    assert pip_calls("--torch", "torch==2.12.0", "--index", "file:///mirror") == [
        "install -qq torch==2.12.0 --index-url file:///mirror"
    ]
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert pip_calls() == ["install -qq torch==2.16.0"]


def test_make_install_runs_the_chooser_on_a_bare_python_and_again_when_asked(
    programs, tmp_path, monkeypatch
):
    for inherited in ("MAKEFLAGS", "PYTHON", "TORCH", "TORCH_BUILD", "TORCH_INDEX"):
        monkeypatch.delenv(inherited, raising=False)
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/bin").symlink_to(programs.folder)
    programs.add("python3.14")
    programs.add("python", f'PYTHONPATH="{ROOT}" exec "{sys.executable}" -S "$@"')
    programs.add("pip", 'echo "pip $*"')
    programs.add("touch", ': > "$1"')
    programs.cards(535, H100)

    def make(*arguments):
        return subprocess.check_output([MAKE, "install", *arguments], cwd=tmp_path, text=True)

    on_linux = sys.platform == "linux"
    first = make()
    assert (f"{FROM}cu126" in first) == on_linux and "-e .[dev]" in first
    assert "pip" not in make()
    assert ("cu132 build" in make("TORCH_BUILD=cu132")) == on_linux


@pytest.mark.skipif(f"torch=={torch.__version__}".partition("+")[0] != gpus.TORCH, reason="not it")
def test_the_table_of_builds_is_torchs_own():
    for build, capabilities in gpus.BUILDS.items():
        by_processor = torch.cuda.PYTORCH_RELEASES_CODE_CC[f"{build[2:4]}.{build[4]}"]
        assert set(capabilities) == set().union(*by_processor.values())
