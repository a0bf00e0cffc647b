import pytest


@pytest.fixture
def folder(tmp_path, monkeypatch, data_dir):
    """An empty `docs` in the working folder, with an empty cache."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").mkdir()
    return (tmp_path / "docs").relative_to(tmp_path)
