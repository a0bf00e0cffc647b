"""The index follows the files, and answers are ranked with BM25's help."""

import math
import os
import random
import shutil
import stat

import pytest

from qa_lightning import Documents
from qa_lightning.documents import collection, index
from qa_lightning.documents.cache import private_folder, private_root
from qa_lightning.errors import UserError
from tests.documents.making import BracketReader


def found(documents, question, top_k=5):
    return [(a.document, a.text) for a in documents.answer(BracketReader(), question, top_k)]


@pytest.fixture
def extracted(monkeypatch):
    """The names of the files whose text is extracted."""
    names, extract = [], index.Worker.extract
    monkeypatch.setattr(
        index.Worker, "extract", lambda self, file: names.append(file.name) or extract(self, file)
    )
    return names


def test_scores_follow_bm25_as_worked_by_hand(folder):
    (folder / "x.txt").write_text("Lease rent <9>")
    (folder / "y.txt").write_text("Lease term <1>")
    first, second = Documents.open(folder).answer(BracketReader(), "What is the lease's rent?", 2)
    # Four entries, two of them the files' empty records. "rent" is in one passage, whose four words
    # (with its file's name) are twice the mean.
    rent = math.log(1 + (4 - 1 + 0.5) / 1.5) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 2))
    assert (first.text, first.score, second.text) == ("9", 0.8, "1")
    assert second.score == pytest.approx(0.8 * math.exp(-collection.BM25_WEIGHT * rent))


def test_an_answer_gives_its_place_in_a_text_file(folder):
    text = "Filler \U0001f600 words.\r\n\r\n" * 200 + "The ﬁnal termi-\r\nnation is in <May>. Bye."
    (folder / "a.txt").write_text(text, newline="")
    (folder / "b.txt").write_text("Other <things>.")
    documents = Documents.open(folder)
    for question in ("final?", "TERMINATIONS", 'termination AND (x:"'):
        (answer,) = documents.answer(BracketReader(), question, 5)
        assert text[answer.start : answer.end] == "May" and answer.page is None
        assert answer.sentence == "The ﬁnal termi-\r\nnation is in <May>."
    assert (
        documents.answer_many(BracketReader(False), ["Who is the zebra?", " ", "\ud800"])
        == [[]] * 3
    )


def test_only_what_changed_is_read_again_and_nothing_stale_is_kept(folder, extracted):
    for name, text in {"a": "Ada: <Oslo>", "b": "Ada: <Lima>", "c": "Ada: <Rome> zebra"}.items():
        (folder / f"{name}.txt").write_text(text)
    earlier = Documents.open(folder)
    extracted.clear()
    assert len(found(Documents.open(folder.resolve()), "Ada?")) == 3 and extracted == []

    before = (folder / "a.txt").stat()
    (folder / "a.txt").write_text("Ada: <Bern>")  # the same size and time
    os.utime(folder / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder / "c.txt").unlink()
    (folder / "d.txt").write_text("Ada: <Kyiv>")
    now = [("docs/a.txt", "Bern"), ("docs/b.txt", "Lima"), ("docs/d.txt", "Kyiv")]
    assert sorted(found(Documents.open(folder), "Ada?")) == now
    assert extracted == ["docs/a.txt", "docs/d.txt"]
    assert not any(b"zebra" in p.read_bytes() for p in private_root().rglob("*") if p.is_file())
    assert found(earlier, "zebra") == [("docs/c.txt", "Rome")]
    earlier.refresh()
    assert sorted(found(earlier, "Ada?")) == now
    assert sorted(path.name for path in folder.iterdir()) == ["a.txt", "b.txt", "d.txt"]
    assert stat.S_IMODE(private_root().stat().st_mode) == 0o700


@pytest.mark.parametrize("most_deleted", [0.02, 1])
def test_any_history_of_edits_finds_what_the_files_hold(folder, monkeypatch, most_deleted):
    monkeypatch.setattr(index, "_MOST_DELETED", most_deleted)
    generator, held = random.Random(0), {"docs/kept.txt": "0"}
    (folder / "kept.txt").write_text("Rent <0>")
    for step in range(1, 7):
        path = folder / f"{generator.randrange(3)}.txt"
        if held.pop(str(path), None) and generator.random() < 0.5:
            path.unlink()
        else:
            path.write_text(f"Rent <{step}>" + " and more" * step)
            held[str(path)] = str(step)
        assert sorted(found(documents := Documents.open(folder), "rent")) == sorted(held.items())
    if most_deleted < 1:
        shutil.rmtree(private_root())
        fresh = Documents.open(folder).answer(BracketReader(), "more rent", 5)
        assert documents.answer(BracketReader(), "more rent", 5) == fresh


def test_a_damaged_index_is_built_again_and_an_old_one_is_deleted(folder):
    (folder / "a.txt").write_text("Rent <9>")
    os.utime(old := private_folder("index-old"), (0, 0))
    Documents.open(folder)
    assert not old.exists()
    for pattern in ("meta.json", "*.store", "*.idx"):
        next(private_root().rglob(pattern)).write_bytes(b"damaged")
        assert found(Documents.open(folder), "rent") == [("docs/a.txt", "9")]


def test_an_interrupted_reading_keeps_its_files(folder, extracted, monkeypatch):
    def stop(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(index, "_COMMIT_SECONDS", -1)
    for name in "ab":
        (folder / f"{name}.txt").write_text(f"Rent <{name}>")
    with pytest.raises(KeyboardInterrupt):
        Documents.open(folder, progress=stop)
    assert len(found(Documents.open(folder), "rent")) == 2
    assert extracted == ["docs/a.txt", "docs/b.txt"]


def test_each_document_answers_for_itself(folder):
    (folder / "x.txt").write_text("Rent is <9>.")
    (folder / "y.txt").write_text("The tenant pays <7>.")
    (folder / "z.txt").write_text("Rent is not settled.")
    documents = Documents.open(folder)

    def table(reader):
        answers = documents.answer_each(reader, ["Rent?"])
        return [[a.text for a in answers[f"docs/{name}.txt"][0]] for name in "xyz"]

    assert table(BracketReader(declines=True)) == [["9"], ["7"], []]
    assert table(BracketReader(declines=False)) == [["9"], [], []]


def test_unreadable_files_warn_and_none_readable_is_an_error(folder):
    with pytest.raises(UserError, match=r"no readable document in docs: the kinds .*\.pdf"):
        Documents.open(folder)
    (folder / "a.txt").write_bytes("Café <9>".encode("cp1252"))
    with pytest.raises(UserError, match=r"docs/a\.txt: line 1: this is not UTF-8"):
        Documents.open(folder)
    assert found(Documents.open(folder, encoding="cp1252"), "cafe") == [("docs/a.txt", "9")]
    (folder / "b.txt").write_text("Fine.")
    with pytest.warns(collection.DocumentWarning, match=r"docs/a\.txt"):
        assert Documents.open(folder).names == ["docs/b.txt"]
