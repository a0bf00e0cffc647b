"""Stand-ins for `nvidia-smi` and `pip`, alone on the PATH."""

import pytest

H100, V100, B200, K80 = "H100, 9.0", "Tesla V100, 7.0", "B200, 10.0", "Tesla K80, 3.7"


class Programs:
    def __init__(self, folder):
        self.folder = folder

    def add(self, name, script=""):
        (self.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / name).chmod(0o755)
        return str(self.folder / name)

    def cards(self, driver, *cards):
        """Drivers before 510 refuse a query of the compute capability."""
        lines = []
        for number, card in enumerate(cards):
            name, capability = card.split(", ")
            last = f", {capability}" if driver >= 510 else ""
            lines.append(f"echo '{number}, GPU-{number}abc, {name}, {driver}.54.03, 2048{last}'")
        refusal = "" if driver >= 510 else 'case "$1" in *compute_cap*) exit 2;; esac\n'
        self.add("nvidia-smi", refusal + "\n".join(lines))


@pytest.fixture
def programs(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return Programs(tmp_path / "bin")
