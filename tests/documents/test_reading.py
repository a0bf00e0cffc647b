"""Each kind of file becomes the text that a person sees, or is named with the cause."""

import os
import socket
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.data.sentences import sentence_around
from qa_lightning.documents import extraction, passages, worker
from qa_lightning.documents.extraction import Extracted, extract
from qa_lightning.documents.listing import kind_of, list_documents
from tests.documents.making import paragraph, pdf, run, write_docx


def read(path, content=None, encoding=None):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return extract(path, kind_of(path), encoding)


def test_a_pdf_is_reflowed_and_keeps_its_pages(tmp_path):
    first = (
        "Rent\nEither party may end this lease by giving notice of termi-\nnation to the other, "
    )
    text, starts, problem = read(
        tmp_path / "a.pdf", pdf(first + "in writing, at its office in", "", "Cape Town.")
    )
    assert text.split("\n\n")[:2] == [
        "Rent",
        "Either party may end this lease by giving notice of termination to the other, in writing, "
        "at its office in Cape Town.",
    ]
    assert starts == (0, *[text.index("Cape")] * 2) and problem is None
    (passage,) = passages.cut_into_passages(Extracted(text, starts))
    assert [passage.page_at(text.index(word)) for word in ("office", "Cape")] == [1, 3]


def test_html_and_markdown_lose_their_markup(tmp_path):
    page = (
        "<meta charset=windows-1252><title>T</title><style>p{}</style><h1>Café</h1><p>Ada <b>li</b>"
        "ves\n in<br>Oslo.<script>x()</script><p hidden>Old.<nav><svg></svg>Home</nav>"
        "<table><tr><th><p>Rent</p><td><p>&pound;9</p><tr><td>Term<td>1</table>"
    )
    expected = "Café\n\nAda lives in Oslo.\n\nRent | £9\n\nTerm | 1"
    assert read(tmp_path / "a.HTML", page.encode("cp1252")) == Extracted(expected)
    notes = "\ufeff# Café\r\n\r\nAda **lives**\r\nin [Oslo](a.html).\n\n|Rent|£9|\n|-|-|\n|Term|1|"
    assert read(tmp_path / "a.md", notes) == Extracted(expected)
    assert "not in the page's encoding" in read(tmp_path / "b.html", b"<p>Caf\xe9 au").problem


def test_word_is_read_with_its_changes_accepted(tmp_path):
    body = (
        f"<w:p>{run('Rent is ')}<w:del><w:r><w:delText>5</w:delText></w:r></w:del>"
        f"<w:moveFrom>{run('6')}</w:moveFrom><w:ins>{run('9')}</w:ins>"
        f"<w:sdt><w:sdtContent>{run(' euros.')}</w:sdtContent></w:sdt></w:p>"
        f"<w:tbl><w:tr><w:tc>{paragraph('Term')}</w:tc><w:tc>{paragraph('1')}</w:tc></w:tr></w:tbl>"
    )
    write_docx(tmp_path / "a.docx", body, f"<w:footnote>{paragraph('Or less.')}</w:footnote>")
    assert read(tmp_path / "a.docx") == Extracted("Rent is 9 euros.\n\nTerm | 1\n\nOr less.")


def test_no_document_makes_us_fetch_anything(tmp_path):
    (secret := tmp_path / "secret").write_text("swordfish")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/x"
        doctype = f'<!DOCTYPE d [<!ENTITY a SYSTEM "{secret.as_uri()}"><!ENTITY b SYSTEM "{url}">]>'
        write_docx(tmp_path / "a.docx", paragraph("Hi&a;&b;"), doctype=doctype)
        page = f'Hi<img src="{url}"><iframe src="{secret.as_uri()}"></iframe>'
        texts = [read(tmp_path / "a.docx"), read(tmp_path / "a.html", page)]
        texts.append(read(tmp_path / "a.md", f"Hi![]({url})"))
        assert [text for text, *_ in texts] == ["Hi"] * 3
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", pdf(None, None), "scanned"),
        ("a.pdf", pdf("Text", encrypted=True), "encrypted"),
        ("a.pdf", pdf("Text")[:60], "damaged"),
        ("a.pdf", b"", "empty"),
        ("a.docx", b"\xd0\xcf\x11\xe0" + bytes(600), "encrypted"),
        ("a.docx", b"PK\x03\x04 cut short", "damaged"),
        ("a.txt", b"ok\ncaf\xe9", "line 2: this is not UTF-8"),
        ("a.html", b"<script>app()</script>", "no text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_has_a_cause(tmp_path, name, content, cause):
    text, _, problem = read(tmp_path / name, content)
    assert not text and cause in problem


def test_scanned_pages_among_others_are_named(tmp_path):
    text, _, problem = read(tmp_path / "a.pdf", pdf("Typed.", None))
    assert text.strip() == "Typed." and "OCR (2)" in problem


def test_limits(tmp_path, monkeypatch):
    with (tmp_path / "big.pdf").open("wb") as file:
        file.truncate(extraction.MAX_FILE_BYTES + 1)
    assert "limit of 200 MB" in read(tmp_path / "big.pdf").problem
    monkeypatch.setattr(extraction, "MAX_FILE_BYTES", 10**6)
    with zipfile.ZipFile(tmp_path / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(10**6 + 1))
    assert "limit of 1 MB" in read(tmp_path / "a.docx").problem
    monkeypatch.setattr(extraction, "MAX_CHARACTERS", 3)
    assert "limit of 3 characters" in read(tmp_path / "a.txt", "four").problem


def test_a_parser_that_takes_too_long_costs_only_its_file(tmp_path, monkeypatch):
    (tmp_path / "a.md").write_text("*a* b\n\n" * 100_000)
    (tmp_path / "b.html").write_text("<p>Fine.")
    slow, sound = list_documents([tmp_path]).files
    with closing(worker.Worker(None)) as parser:
        with monkeypatch.context() as patch:
            patch.setattr(worker, "MAX_SECONDS", 0.02)
            assert "limit of 0.02 s" in parser.extract(slow).problem
        assert parser.extract(sound).text == "Fine."


def test_a_listing_stays_in_its_folder_and_has_each_file_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = "in/z.txt in/sub/b.PDF in/.git/c.txt in/~$d.docx in/e.doc in/f.png out/g.txt"
    for name in names.split():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    links = {"again.txt": "z.txt", "loop": ".", "away": "../out", "g.txt": "../out/g.txt"}
    for name, target in (links | {"gone.txt": "nothing.txt"}).items():
        Path("in", name).symlink_to(target)
    os.mkfifo("in/pipe.txt")
    listing = list_documents([Path("in"), Path("in/sub"), Path("in/z.txt")])
    assert [file.name for file in listing.files] == ["in/sub/b.PDF", "in/z.txt"]
    assert listing.ignored == ["in/f.png"]
    assert listing.problems == {
        "in/away": "it is a link that leads out of the folder",
        "in/g.txt": "it is a link that leads out of the folder",
        "in/gone.txt": "no such file or directory",
        "in/e.doc": ".doc files are not read: save it as .docx or PDF",
        "in/pipe.txt": "it is not a regular file",
    }


@given(
    st.lists(
        st.tuples(st.sampled_from(["word ", "End. ", "x", "\n", ".\n\n"]), st.integers(1, 300)),
        max_size=12,
    )
)
def test_passages_are_bounded_slices_that_miss_nothing(runs):
    text = "".join(piece * count for piece, count in runs)
    left = list(text)
    for passage in passages.cut_into_passages(Extracted(text)):
        assert text.startswith(passage.text, passage.start) and passage.page is None
        assert 0 < len(passage.text) <= passages.LONGEST
        left[passage.start : passage.start + len(passage.text)] = " " * len(passage.text)
    assert not "".join(left).strip()


def test_a_heading_stays_with_what_follows_it():
    text = f"{'word ' * 78}end.\n\nPayment and notice\n\nRent is due.\n\nNext."
    first, second = passages.cut_into_passages(Extracted(text))
    assert first.text.endswith("notice\n\nRent is due.") and second.text == "Next."


def test_the_sentence_of_an_answer():
    text = "Title\n\nDr. Ada left the U.S. in May. She sells tea. "
    spans = [(text.index(word), text.index(word) + len(word)) for word in ("Ada", "May. She")]
    assert [text[slice(*sentence_around(text, *span))] for span in spans] == [
        "Dr. Ada left the U.S. in May.", "Dr. Ada left the U.S. in May. She sells tea.",
    ]  # fmt: skip
