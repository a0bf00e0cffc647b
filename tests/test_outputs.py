"""No command replaces a file that it should not."""

import os
import shutil
from pathlib import Path

import pytest

from qa_lightning.outputs import write_generated
from tests.helpers import SHORT

OLD = Path(__file__).parent / "fixtures" / "format-1"


@pytest.mark.parametrize(
    "output",
    ["run/last.ckpt", "run/predictions.json", "run/../run/config.yaml", "link", "export/README.md",
     "export/weights.safetensors", "moved.ckpt", "hard.json.gz"],
)  # fmt: skip
def test_a_named_output_is_no_input_and_no_part_of_a_run_or_export(output, command):
    shutil.copytree(OLD, ".", dirs_exist_ok=True)
    shutil.copy("run/best.ckpt", "moved.ckpt")
    Path("link").symlink_to("run/best.ckpt")
    os.link("run/dev.json.gz", "hard.json.gz")
    before, data = Path(output).read_bytes(), "run/dev.json.gz"
    for start in (
        ["predict", "run", data, "--output"],
        ["evaluate", "run", data, "--output"],
        ["check", data, "--write"],
    ):
        assert "name another file" in command(*start, output, status=1)
    assert Path(output).read_bytes() == before


def test_a_generated_file_replaces_only_its_own_unedited_self(tmp_path):
    (tmp_path / "theirs.tex").write_text("mine")
    write_generated(tmp_path, {"ours.md": b"1", "edited.md": b"1", "theirs.tex": b"1"})
    (tmp_path / "edited.md").write_text("mine")
    write_generated(tmp_path, {"ours.md": b"2", "edited.md": b"2", "theirs.tex": b"2"})
    assert {path.name: path.read_text() for path in tmp_path.glob("[!.]*")} == {
        "ours.md": "2", "edited.md": "mine", "edited.new.md": "2", "theirs.tex": "mine",
        "theirs.new.tex": "2",
    }  # fmt: skip


@pytest.mark.parametrize("manifest", ['{"tool": "another", "format": 1}', "[]", "not JSON"])
def test_another_tools_run_json_does_not_make_a_folder_ours(manifest, train):
    Path("run.json").write_text(manifest)
    Path("config.yaml").write_text("mine")
    assert "is not part of a run" in train(*SHORT, "out=.", status=1)
    assert (Path("config.yaml").read_text(), Path("run.json").read_text()) == ("mine", manifest)
