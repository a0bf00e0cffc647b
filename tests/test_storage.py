from pathlib import Path

from qa_lightning.storage import write_text


def test_writing_to_a_redirected_stream_keeps_what_its_file_holds(tmp_path):
    (log := tmp_path / "log").write_text("before\n")
    with log.open("a") as stream:
        write_text(Path(f"/dev/fd/{stream.fileno()}"), "after\n")
    assert log.read_text() == "before\nafter\n"


def test_writing_through_a_link_keeps_the_link(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "target")
    write_text(link, "new")
    assert link.is_symlink() and (tmp_path / "target").read_text() == "new"
