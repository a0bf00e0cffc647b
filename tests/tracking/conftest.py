import pytest

from qa_lightning.tracking.account import end_helper
from tests.tracking.server import Server


@pytest.fixture(scope="session")
def loopback_server():
    server = Server()
    yield server
    server.close()


@pytest.fixture
def server(loopback_server, tmp_path, monkeypatch):
    """An empty W&B server, a login to it, and a working directory with no W&B settings."""
    end_helper()  # the client remembers the settings that it first saw
    loopback_server.reset()
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "WANDB_BASE_URL": loopback_server.url,
        "WANDB__STATS_COREWEAVE_METADATA_BASE_URL": loopback_server.url,
        "WANDB_API_KEY": "x" * 40,
        "WANDB_CONFIG_DIR": tmp_path / "wandb-config",
        "WANDB_DATA_DIR": tmp_path / "wandb-data",
        "WANDB__DISABLE_STATS": "true",
        "XDG_STATE_HOME": tmp_path / "state",
    }.items():
        monkeypatch.setenv(name, str(value))
    yield loopback_server
    end_helper()
