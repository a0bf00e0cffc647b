"""Users' files, in every layout and with every kind of trouble."""

import csv
import gzip
import io
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.data import files
from qa_lightning.data.examples import split_by_document, to_squad
from qa_lightning.data.files import corpus as notes
from qa_lightning.data.locate import locate
from qa_lightning.errors import UserError
from tests.helpers import example

PASSAGE = 'Bus 007 leaves at 06:45, from the "old" café;\nit returns at dusk.'
PAIRS = [("Which bus?", "007"), ("When does it leave?", "06:45"), ("From where?", '"old" café')]
FLAT = [
    {
        "id": n,
        "context": PASSAGE,
        "question": q,
        "answers": {"text": [a], "answer_start": [PASSAGE.index(a)]},
    }
    for n, (q, a) in enumerate(PAIRS)
]
QAS = [
    {"id": n, "question": q, "answers": [{"text": a, "answer_start": PASSAGE.index(a)}]}
    for n, (q, a) in enumerate(PAIRS)
]
MRQA = [
    {
        "qid": n,
        "question": q,
        "answers": [a],
        "detected_answers": [{"text": a, "char_spans": [[PASSAGE.index(a), 0]]}],
    }
    for n, (q, a) in enumerate(PAIRS)
]


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


def sheet(delimiter=",", header=("id", "context", "question", "answer"), above=""):
    buffer = io.StringIO()
    rows = [header, *((n, PASSAGE, q, a) for n, (q, a) in enumerate(PAIRS)), (), ("", "", "", "")]
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    return above + buffer.getvalue()


def read(tmp_path, name, text):
    content = text if isinstance(text, bytes) else text.encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return files.read_corpus(tmp_path / name)


LAYOUTS = {
    "nested.json": json.dumps(
        {"data": [{"paragraphs": [{"context": PASSAGE, "qas": QAS}]}]}, indent=1
    ),
    "list.json": json.dumps(FLAT),
    "wrapped.json": json.dumps({"version": "1", "data": FLAT}),
    "columns.json": json.dumps({key: [row[key] for row in FLAT] for key in FLAT[0]}),
    "flat.jsonl": lines(*FLAT).replace("\n", "\r\n\r\n"),
    "lines-in.json": lines(*FLAT),
    "mrqa.jsonl": lines({"header": {}}, {"context": PASSAGE, "qas": MRQA}),
    "plain.csv": sheet(),
    "semicolons.CSV": sheet(
        ";", (" ID", "Context ", "QUESTION", "Answer"), "sep=;\r\nMy labels\r\n\r\n"
    ),
    "tabs.tsv": sheet("\t"),
    "tabs.txt": sheet("\t"),
}


@pytest.mark.parametrize("wrapping", ["", "bom", "gzip"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_examples(name, wrapping, tmp_path):
    text = "\ufeff" * (wrapping == "bom") + LAYOUTS[name]
    corpus = read(tmp_path, name + ".gz" * (wrapping == "gzip"), text)
    expected = [example(PASSAGE, q, a, str(n)) for n, (q, a) in enumerate(PAIRS)]
    assert [e._replace(document="doc") for e in corpus.examples] == expected
    assert corpus.notes == {}


@pytest.mark.parametrize(
    ("passage", "answer", "offset", "span"),
    [
        ("gate one, gate two, gate six", "gate", 12, (10, 14)),  # the nearest, not the first
        ("in May.", " May ", 2, (3, 6)),
        ("in May.", "may", 0, (3, 6)),
        ("at New\n  York", "new york", None, (3, 13)),
        ("un " + unicodedata.normalize("NFD", "café") + ".", "café", 3, (3, 8)),
        ("Die Straße ist", "STRASSE", None, (4, 10)),
        ("it’s Ann’s", "Ann's", None, (5, 10)),
        ("😀😀😀😀 ab ab ab", "ab", 9, (5, 7)),  # UTF-16 units, though a later one is nearer
        ("éééé ab ab ab", "ab", 9, (5, 7)),  # UTF-8 bytes
        ("a party for art", "art", None, (12, 15)),
        ("the 1970s, then 1970", "1970", None, (16, 20)),
        ("the 1970s, then 1970", "1970", 4, (4, 8)),
        ("short", "short", 999, (0, 5)),
        ("short", "long", 0, None),
    ],
)
def test_locate(passage, answer, offset, span):
    assert locate(passage, answer, offset) == span


@given(st.text(min_size=1, max_size=30), st.data())
def test_a_right_offset_is_kept(passage, data):
    start = data.draw(st.integers(0, len(passage) - 1))
    answer = passage[start : data.draw(st.integers(start + 1, len(passage)))]
    if answer.strip():
        low, high = locate(passage, answer, start)
        assert (passage[low:high], low) == (answer.strip(), start + answer.index(answer.strip()))


TROUBLE = lines(
    {
        "context": "Tides turn twice.",
        "question": "What turns?",
        "answer": "Tides",
        "answer_start": 0,
    },
    {
        "id": "a",
        "context": "Tides turn twice.",
        "question": "How often?",
        "answer": "TWICE",
        "answer_start": 9,
    },
    {"id": "a", "context": "Tides turn twice.", "question": "Why?", "answer": "the moon"},
    {
        "id": "a#2",
        "context": "Tides turn twice.",
        "question": "Who?",
        "answers": [],
        "is_impossible": True,
    },
    {"id": "b", "context": "Tides turn twice.", "question": " ", "answer": "turn"},
    {"id": "c", "context": " ", "question": "What?"},
)


def test_gaps_are_named_and_nothing_is_dropped(tmp_path):
    corpus = read(tmp_path, "a.jsonl", TROUBLE)
    generated, *others = [e.id for e in corpus.examples]
    assert others == ["a", "a#3", "a#2", "b", "c"]
    assert generated == read(tmp_path, "b.jsonl", "\n" + TROUBLE).examples[0].id
    assert [e.spans for e in corpus.examples[:3]] == [((0, 5),), ((11, 16),), ()]
    assert corpus.examples[2].references == ("the moon",)
    assert {kind: [case.split()[0] for case in cases] for kind, cases in corpus.notes.items()} == {
        notes.NO_ID: [generated], notes.MOVED: ["a"], notes.REPEATED_ID: ["a#3"],
        notes.NOT_FOUND: ["a#3"], notes.UNANSWERABLE: ["a#2"], notes.NOT_LABELLED: ["c"],
        notes.BLANK_QUESTION: ["b"],
        notes.BLANK_PASSAGE: ["c"],
    }  # fmt: skip


def test_written_squad_json_has_exact_slices_and_loses_nothing(tmp_path):
    examples = read(tmp_path, "a.jsonl", TROUBLE).examples
    written = to_squad(examples)
    paragraph = written["data"][0]["paragraphs"][0]
    answers = [answer for entry in paragraph["qas"] for answer in entry["answers"]]
    assert answers[1] == {"text": "twice", "answer_start": 11} and len(answers) == 3
    assert read(tmp_path, "clean.json", json.dumps(written)).examples == examples


def test_a_cells_leading_space_is_kept_unless_the_header_has_them_too(tmp_path):
    (saved,) = read(tmp_path, "a.csv", "question,context\nq, a b\n").examples
    (typed,) = read(tmp_path, "b.csv", 'question, context\nq, "a, b"\n').examples
    assert (saved.passage, typed.passage) == (" a b", "a, b")


def test_mrqa_trains_on_the_span_and_scores_against_the_answers(tmp_path):
    entry = {"qid": "m", "question": "When?", "answers": ["At Dusk!"]}
    entry["detected_answers"] = [{"text": "At Dusk!", "char_spans": [[9, 15]]}]
    (found,) = read(
        tmp_path, "m.jsonl", lines({"context": "It shuts at dusk.", "qas": [entry]})
    ).examples
    assert (found.spans, found.references) == (((9, 16),), ("At Dusk!",))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "", "a.json holds no questions"),
        ("a.json", '{"data": [\n{"x" 1}]}', "a.json, line 2, column 6: not valid JSON"),
        ("a.jsonl", lines(FLAT[0], {"context": "x"}), 'a.jsonl, line 2: there is no "question"'),
        (
            "a.json",
            '{"data": [{"paragraphs": [{"qas": []}]}]}',
            r'data\[0\], paragraphs\[0\]: there is no "context"',
        ),
        ("a.json", '[{"context": {}, "question": "q"}]', "passage should be text, not dict"),
        (
            "a.json",
            '[{"context": "c", "question": "q", "answer": "c", "answer_start": "x"}]',
            "not a number",
        ),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv", "text,query\na,b\n", 'header row: there is no "question"'),
        ("a.csv", "context,question,answer\na, b,c,d\n", "line 2: the row has 4 cells"),
        ("a.csv", 'context,question\nok,ok\n"open,q\n', "line 3: a quotation mark"),
        ("a.csv", "context,question,answer,answer\na,b,a,a\n", 'two columns are named "answer"'),
        ("a.csv", "context,question\ncafé,q\n".encode("cp1252"), "line 2: this is not UTF-8"),
        (
            "a.csv",
            f"context,question\na,{'q' * 2001}\n",
            "line 2: the question has 2,001 characters",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_gets_its_name_place_and_cause(name, text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, name, text)


@pytest.mark.parametrize("documents", [1, 2, 20])
def test_a_split_shares_no_passage_and_ignores_order(documents):
    examples = [
        example(f"passage {n // 3}", name=str(n), document=f"d{n // 6 % documents}")
        for n in range(120)
    ]
    train, dev = split_by_document(examples, 0.1)
    assert dev and len(train) + len(dev) == 120
    assert not {e.passage for e in train} & {e.passage for e in dev}
    assert documents == 1 or not {e.document for e in train} & {e.document for e in dev}
    assert set(split_by_document(examples[::-1], 0.1)[1]) == set(dev)


def test_a_split_never_holds_out_a_document_with_an_excluded_passage():
    examples = [example(f"passage {n}", name=str(n), document=f"d{n // 2}") for n in range(40)]

    def held_out(share, exclude=None):
        return {e.document for e in split_by_document(examples, share, exclude=exclude)[1]}

    seen = {e.passage for e in examples[::2] if e.document in held_out(0.1)}
    assert held_out(0.1, seen.__contains__) == held_out(0.2) - held_out(0.1)
    assert held_out(0.1, lambda passage: False) == held_out(0.1)
    assert held_out(0.5, lambda passage: int(passage.split()[1]) > 1) == {"d0"}
    with pytest.raises(UserError, match=r"trained on every document.*data\.dev"):
        held_out(0.1, lambda passage: True)
