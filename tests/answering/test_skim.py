"""`builtin:fast`, alone and choosing what another reader reads. The texts are model-written."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qa_lightning import Documents, Reader
from qa_lightning.answering import skim
from qa_lightning.answering.answer import Answer
from qa_lightning.storage import BUILTIN

EXAMPLES = Path(__file__).parents[2] / "examples"
MILL = (
    "The river floods in most winters. Barley grows well on the lower fields. "
    "The mill was built in 1824 by Thomas Reed. Visitors can hire boats at the bridge."
)


@pytest.fixture(scope="module")
def fast():
    return Reader.load("builtin:fast")


def test_the_builtin_reader_is_small_answers_and_declines(fast, data_dir):
    assert sum(path.stat().st_size for path in (BUILTIN / "fast").iterdir()) < 25e6
    for question, text in (
        ("When was the mill built?", "1824"),
        ("who built the mill", "Thomas Reed"),
    ):
        assert fast.answer(question, MILL)[0].text == text
    assert fast.answer("Which composer wrote the symphony?", MILL) == []
    assert not data_dir.exists()
    with pytest.raises(ValueError, match="choose from builtin:fast"):
        Reader.load("builtin:slow")


def test_a_run_that_starts_from_it_needs_no_path_to_the_package(train):
    train("init_from=builtin:fast", "data=toy", "data.passages=24", "trainer.max_steps=1",
          "logger=csv", "trainer.cpu_processes=1", "out=run")  # fmt: skip
    (stored,) = Reader.load("run").models
    stored.arguments["vectors"]["exported_to"] = "moved"
    assert Reader([stored]).answer("When was the mill built?", MILL)[0].text == "1824"


def test_skimming_keeps_the_answers_sentence_and_all_of_what_it_cannot_read():
    russian = "Мельницу построили в 1824 году. Река разливается зимой."
    pairs = [("When was the mill built?", text) for text in (MILL, russian, " ")]
    ((begin, end),), whole, _ = (own.ranges for own in skim.mark(pairs))
    assert MILL[begin:end] == "The mill was built in 1824 by Thomas Reed."
    assert whole == [(0, len(russian))]


def test_marks_grow_to_their_sentences_within_reach_and_merge(monkeypatch):
    monkeypatch.setattr(skim, "REACH", 2)
    offsets = 10 * np.arange(20)[:, None] + [0, 9]  # sentences begin at tokens 0, 3 and 15
    ranges = skim._around(np.array([1, 3, 10, 19]), offsets, [30, 150])
    assert ranges == [(0, 59), (80, 129), (170, 199)]


@pytest.mark.parametrize(
    ("start", "end", "text"),
    [(0, 3, "one"), (4, 14, "three four"), (10, 14, "four"), (0, 9, "one")],
)
def test_an_answer_returns_to_its_place_and_stops_at_a_gap(start, end, text):
    passage, excerpt = "one two three four", "one three four"
    found = skim._in_passage(Answer(excerpt[start:end], start, end, 1), passage, [(0, 3), (8, 18)])
    assert found.text == passage[found.start : found.end] == text


@settings(max_examples=25)
@given(st.text("ab .\n\xad?é\u200b", max_size=60), st.text("ab ?", max_size=8))
def test_a_skimmed_answer_is_a_slice_of_the_passage(fast, passage, question):
    for answer in fast.answer(question, passage, 3, skim=True, always_answer=True):
        assert answer.text and answer.text == passage[answer.start : answer.end]


def test_documents_are_skimmed_unless_told_otherwise(toy_run, data_dir, monkeypatch):
    reader, documents = Reader.load(toy_run), Documents.open(EXAMPLES / "documents")
    shown, answer_many = [], reader.answer_many

    def watched(pairs, **options):
        shown.append(" ".join(passage for _, passage in pairs))
        return answer_many(pairs, **options)

    monkeypatch.setattr(reader, "answer_many", watched)
    firsts = []
    for options in ({}, {"skim": False}):
        shown.clear()
        documents.answer(reader, "How much is the rent for the warehouse?", **options)
        firsts.append(shown[0])
    assert "4,200 euros" in firsts[0] and len(firsts[0]) < len(firsts[1])


def test_the_fast_readers_answer_stands_only_where_it_is_sure(toy_run, fast, command):
    reader, question = Reader.load(toy_run), "Who built the mill?"
    (sure,) = fast.answer(question, MILL)
    assert reader.answer(question, MILL, fast_above=sure.score - 0.01) == [sure]
    skimmed = reader.answer(question, MILL, skim=True)
    assert reader.answer(question, MILL, fast_above=sure.score + 0.01) == skimmed != [sure]
    assert reader.answer(question, MILL, fast_above=0, max_answer_tokens=1) != [sure]
    rent = ["How much is the rent for the warehouse?", "--passage", EXAMPLES / "documents"]
    assert command("ask", toy_run, *rent, "--fast-above", 0.5).startswith("4,200 euros  (score 0.9")
    assert "--no-skim" in command("ask", toy_run, *rent, "--fast-above", 1, "--no-skim", status=1)
    with pytest.raises(ValueError, match="from 0 to 1"):
        reader.answer(question, MILL, fast_above=80)


def test_every_command_skims(toy_run, command, monkeypatch):
    monkeypatch.setattr(skim, "_around", lambda *_: [(0, 1)])
    dev, options = toy_run / "dev.json.gz", ["--skim", "--json"]
    assert json.loads(command("evaluate", toy_run, dev, *options))["f1"] == 0
    command("predict", toy_run, EXAMPLES / "questions.csv", "--skim", "--output", "a.jsonl")
    assert {json.loads(line)["end"] for line in Path("a.jsonl").read_text().splitlines()} == {1}
    asked = command("ask", toy_run, "Who?", "--passage", EXAMPLES / "passage.txt", *options)
    assert json.loads(asked)["answers"][0]["answer"] == "H"
