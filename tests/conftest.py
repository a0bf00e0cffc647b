import gc
import os
import signal
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hydra._internal.hydra import Hydra
from hypothesis import settings

from qa_lightning import cli, run
from tests.helpers import TOY

REAL_DATA = os.environ.get("QA_DATA_DIR")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
torch.set_num_threads(1)


@pytest.fixture(scope="session", autouse=True)
def private_machine(tmp_path_factory):
    """No test sees the user's data, W&B account or network."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("WANDB_")]:
            patch.delenv(name)
        for name in (
            "QA_DATA_DIR",
            "XDG_STATE_HOME",
            "WANDB_CONFIG_DIR",
            "WANDB_CACHE_DIR",
            "NETRC",
        ):
            patch.setenv(name, str(home / name.lower()))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        patch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("PYTHONPATH", str(Path(__file__).parent.parent))
        yield


@pytest.fixture(scope="session", autouse=True)
def compose_once():
    """Hydra composes each config twice, the first time only to see whether it sets `hydra.mode`.

    None of ours does, and that takes a quarter of a short run. Real processes still do both.
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Hydra, "get_mode", lambda *_, **__: None)
        yield


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all of torch and Lightning


def pytest_unconfigure():
    gc.unfreeze()  # or Triton's bindings would report their objects as leaked


@pytest.fixture
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("QA_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def real_data(monkeypatch):
    needed = ("squad/train-v1.1.json", "squad/dev-v1.1.json", "glove/glove.6B.50d.txt")
    if not REAL_DATA or not all(Path(REAL_DATA, name).exists() for name in needed):
        pytest.skip("needs SQuAD and GloVe 6B 50d in QA_DATA_DIR")
    monkeypatch.setenv("QA_DATA_DIR", REAL_DATA)
    return Path(REAL_DATA)


def _in_process(entry, arguments):
    """A command's exit status, without the seconds that a new process spends importing."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["qa-lightning", *map(str, arguments)])
        try:
            entry()
        except SystemExit as error:
            return error.code or 0
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    return 0


def _train():
    run.main(sys.argv[1:])


def _command(entry, capsys):
    def invoke(*arguments, status=0):
        capsys.readouterr()
        actual = _in_process(entry, arguments)
        printed = "".join(capsys.readouterr())
        assert actual == status, printed
        return printed

    return invoke


@pytest.fixture
def train(capsys, tmp_path, monkeypatch):
    """`python -m qa_lightning.run`, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return _command(_train, capsys)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """`qa-lightning`, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return _command(cli.main, capsys)


@pytest.fixture(scope="session")
def toy_run(tmp_path_factory, private_machine):
    """A small fc_dcn that has learnt the toy corpus. Tests must not change its folder."""
    own = tmp_path_factory.getbasetemp()
    out = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "toy" / "run"
    out.parent.mkdir(exist_ok=True)
    overrides = [*TOY, "model.hidden=32", "optim.lr=0.01", "trainer.precision=32-true"]
    with FileLock(out.parent / "lock"):  # one worker trains it, and the others find it finished
        assert _in_process(_train, [*overrides, f"out={out}"]) == 0
    return out
