"""`ask` and `predict` on documents."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from qa_lightning.cli import answer as commands
from qa_lightning.cli import documents as shared
from qa_lightning.data.files import read_questions
from qa_lightning.documents import tables
from qa_lightning.documents.cache import private_root
from tests.documents.making import TOY_READER, BracketReader, pdf

QUESTION = "Where does Ada live?"
FACTS = "Hugo sells tea. Ada lives in Cape Town. Hugo lives in Oslo. Ada sells maps."


def lines_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_ask_a_folder(folder, command):
    (folder / "people.pdf").write_bytes(pdf("", FACTS))
    (folder / "scan.pdf").write_bytes(pdf(None))
    (folder / "weather.txt").write_text("It rains.")
    (folder / "russian.txt").write_text("Привет, мир.")
    printed = command("ask", TOY_READER, QUESTION, "--passage", folder)
    assert "docs/people.pdf, page 2)\n  Ada lives in [[Cape Town]].\n" in printed
    assert "Not read: docs/scan.pdf: it seems to be scanned" in printed
    assert "can't decline" in printed and "russian.txt: This reader can't read" in printed
    assert "Answer not found." in command("ask", TOY_READER, "Why zebras?", "--passage", folder)

    Path("more.txt").write_text(FACTS)
    for paths in (["more.txt"], ["more.txt", "docs/weather.txt"]):
        named = [word for path in paths for word in ("--passage", path)]
        printed = command("ask", TOY_READER, QUESTION, *named, "--json")
        assert json.loads(printed.splitlines()[0])["answers"] == [
            {
                "answer": "Cape Town", "start": 29, "end": 38, "score": pytest.approx(1, abs=0.3),
                "document": "more.txt", "page": None, "sentence": "Ada lives in Cape Town.",
            }
        ]  # fmt: skip
    assert "No such file or directory: doc." in command(
        "ask", TOY_READER, QUESTION, "--passage", "doc", "--passage", folder, status=1
    )


@pytest.fixture
def reader(monkeypatch):
    monkeypatch.setattr(commands, "load_reader", lambda *_: stub)
    return (stub := BracketReader())


@pytest.fixture
def contracts(folder):
    (folder / "a.txt").write_text("The rent is <=1+1>.")
    (folder / "b.txt").write_text("The rent is <007>, in Zürich.")
    (folder / "c.txt").write_text("No rent is settled.")
    (folder / "d.doc").touch()
    Path("q.csv").write_text("id,question\nrent,What is the rent?\n")
    return ["predict", "reader", "q.csv", "--documents", folder]


def test_a_table_of_facts(contracts, command, reader):
    assert "1 questions of 4 documents, 2 without" in command(
        *contracts, "--each", "--output", "a.csv"
    )
    with Path("a.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(row["document"], row["answer"], row["note"][:9]) for row in rows] == [
        ("docs/a.txt", "'=1+1", ""), ("docs/b.txt", "007", ""),
        ("docs/c.txt", "", "not found"), ("docs/d.doc", "", "not read:"),
    ]  # fmt: skip
    assert rows[1]["sentence"] == "The rent is <007>, in Zürich."

    command(*contracts, "--each", "--output", "a.xlsx")
    answers, by_document = openpyxl.load_workbook("a.xlsx")
    assert [(c.value, c.data_type) for c in answers["E"][:3]] == [
        ("answer", "s"), ("=1+1", "s"), ("007", "s"),
    ]  # fmt: skip
    assert list(by_document.values)[:4] == [
        ("document", "What is the rent?"), ("docs/a.txt", "=1+1"), ("docs/b.txt", "007"),
        ("docs/c.txt", "(not found)"),
    ]  # fmt: skip

    command(*contracts, "--output", "a.jsonl", "--top-k", "2")
    (line,) = lines_of("a.jsonl")
    assert (line["id"], line["document"], line["answer"]) == ("rent", "docs/a.txt", "=1+1")
    assert [other["document"] for other in line["others"]] == ["docs/b.txt"]


def test_any_text_stays_text_in_a_workbook(tmp_path):
    texts = ["{=A1}", "<r><t>x</t></r>", "mailto:x", "1e5", "a\x00\ud800"]
    tables.write_lines(tmp_path / "a.xlsx", [{"answer": text} for text in texts])
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"][1:]
    assert [cell.value for cell in cells] == [*texts[:-1], "a\ufffd\ufffd"]
    assert {cell.data_type for cell in cells} == {"s"}


def test_passages_can_be_answered_into_a_table(command, reader):
    Path("q.csv").write_text("id,context,question\n1,It is <9>.,Rent?\n2,None.,Term?\n")
    command("predict", "reader", "q.csv", "--output", "a.csv")
    assert Path("a.csv").read_text("utf-8-sig").splitlines() == [
        "id,question,answer,score,note", "1,Rent?,9,0.8,", "2,Term?,,0.0,not found",
    ]  # fmt: skip


def test_nothing_is_written_among_the_documents(contracts, command, reader):
    Path("link.csv").symlink_to("docs/a.txt")
    for output in ("docs/a.txt", "docs/new/out.csv", "link.csv"):
        assert "is inside docs" in command(*contracts, "--output", output, status=1)
    alone = [*contracts[:-1], "docs/a.txt", "--output", "docs/a.txt"]
    assert "also an input" in command(*alone, status=1)
    assert "needs --documents" in command(*contracts[:3], "--each", "--output", "a", status=1)


def test_a_stopped_job_resumes_unless_a_document_changed(contracts, command, reader, monkeypatch):
    def stop_in_second_batch(pairs, *arguments, **options):
        if reader.read:
            raise KeyboardInterrupt
        return BracketReader.answer_many(reader, pairs, *arguments, **options)

    def interrupted():
        reader.read.clear()
        with monkeypatch.context() as patch:
            patch.setattr(reader, "answer_many", stop_in_second_batch)
            assert "same command resumes" in command(*job, "b.jsonl", status=130)
        reader.read.clear()

    monkeypatch.setattr(shared, "_QUIET_SECONDS", 0)
    Path("q.csv").write_text("question\n" + "".join(f"Rent {n}?\n" for n in range(5)))
    job = [*contracts, "--each", "--output"]
    assert "40%, 8 of 20 answers" in command(*job, "a.jsonl")
    interrupted()
    assert not Path("b.jsonl").exists()
    with next(private_root().rglob("journal.jsonl")).open("a") as journal:
        journal.write('[{"id": "cut sh')
    assert "Resuming after 8 of 20" in command(*job, "b.jsonl")
    assert lines_of("b.jsonl") == lines_of("a.jsonl") and len(reader.read) == 7
    assert not list(private_root().glob("job-*"))

    interrupted()
    Path("docs/a.txt").write_text("The rent is <8>.")
    assert "Resuming" not in command(*job, "b.jsonl")
    assert lines_of("b.jsonl")[0]["answer"] == "8"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "If so, who?\r\n\r\nWhy?"),
        ("q.txt", "Question\nIf so, who?\nWhy?"),
        ("q.csv", '\ufeffQuestion\r\n"If so, who?"\r\n\r\nWhy?\r\n'),
        ("q.csv", "question\nIf so, who?\nWhy?\n"),
        ("q.csv", "id;question\n1;If so, who?\n2;Why?\n"),
        ("q.tsv", "question\tcontext\nIf so, who?\tText.\nWhy?\t\n"),
        ("q.json", '["If so, who?", "Why?"]'),
        ("q.json", '{"questions": [{"question": "If so, who?"}, "Why?"]}'),
        ("q.json", '{"id": [1, 2], "question": ["If so, who?", "Why?"]}'),
        ("q.jsonl", '{"question": "If so, who?"}\n{"question": "Why?"}\n'),
    ],
)
def test_a_file_of_questions_alone(tmp_path, name, content):
    (tmp_path / name).write_text(content, newline="")
    examples = read_questions(tmp_path / name)
    assert [example.question for example in examples] == ["If so, who?", "Why?"]
    assert ([example.id for example in examples] == ["1", "2"]) == ("id" in content)
