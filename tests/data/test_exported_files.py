"""Files as pandas, the hub, Excel and Label Studio write them give the same examples."""

import datetime
import json
import lzma

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.data.files import read_corpus, read_text
from qa_lightning.data.files.printed import unprint
from qa_lightning.data.layout import Layout
from qa_lightning.errors import UserError

PASSAGE = 'Ann\'s mill opened in 1931. Its "new" wheel\nturns; the mill employs 40.'
LATER_MILL = PASSAGE.rindex("mill")
ANSWERS = {
    "What employs people?": [("mill", LATER_MILL), ("the mill", LATER_MILL - 4)],
    "What turns?": [('"new" wheel\nturns', PASSAGE.index('"new"')), ("Ann's mill", 0)],
    "Who built it?": [],
    "When did it open?": None,
}
EXPECTED = [
    (str(n), question, tuple((at, at + len(text)) for text, at in answers or ()), answers == [])
    for n, (question, answers) in enumerate(ANSWERS.items())
]


def rows(shape):
    """`shape` turns a question's (text, offset) pairs into its columns."""
    return [
        {"id": n, "context": PASSAGE, "question": question, **({} if a is None else shape(a))}
        for n, (question, a) in enumerate(ANSWERS.items())
    ]


def parallel(answers):
    return {"answers": {"text": [t for t, _ in answers], "answer_start": [s for _, s in answers]}}


def objects(answers):
    return {"answers": [{"text": text, "answer_start": start} for text, start in answers]}


def hub_mrqa(answers):
    spans = [{"start": [start], "end": [start + len(text) - 1]} for text, start in answers]
    texts = [text for text, _ in answers]
    return {"answers": texts, "detected_answers": {"text": texts, "char_spans": spans}}


def regions(answers):
    return [{"start": s, "end": s + len(t), "text": t.replace("\n", "\\n")} for t, s in answers]


def found(path, layout=None):
    examples = read_corpus(path, layout).examples
    assert all(e.references == tuple(e.passage[a:b] for a, b in e.spans) for e in examples)
    return [(e.id, e.question, e.spans, e.unanswerable) for e in examples]


def through_arrow(frame, path):
    """Lists come back as NumPy arrays, as they do from `datasets`."""
    frame.to_parquet(path)
    return pd.read_parquet(path)


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path),
    "a.tsv.xz": lambda frame, path: frame.to_csv(path, sep="\t", index=False, na_rep="nan"),
    "arrays.csv": lambda frame, path: through_arrow(frame, path).to_csv(path),
    "capitals.jsonl": lambda frame, path: frame.rename(columns=str.upper).to_json(
        path, orient="records", lines=True
    ),
    "a.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=3),
    "a.xlsx": lambda frame, path: frame.to_excel(path, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("table", [pd.DataFrame, pd.json_normalize])
@pytest.mark.parametrize("shape", [parallel, objects, hub_mrqa])
def test_whatever_pandas_writes(shape, table, name, tmp_path):
    WRITERS[name](table(rows(shape)), tmp_path / name)
    assert found(tmp_path / name) == EXPECTED


def test_an_empty_column_does_not_hide_the_answers(tmp_path):
    table = pd.json_normalize([{"answers": None, **row} for row in rows(parallel)])
    assert {"answers", "answers.text"} <= set(table)
    table.to_csv(tmp_path / "a.csv")
    assert found(tmp_path / "a.csv") == EXPECTED


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_every_orientation_of_pandas_json(orient, tmp_path):
    pd.DataFrame(rows(parallel)).to_json(tmp_path / "a.json", orient=orient)
    assert found(tmp_path / "a.json") == EXPECTED


def test_squad_flattened_to_questions_and_to_answers(tmp_path):
    qas = [{k: v for k, v in row.items() if k != "context"} for row in rows(objects)[:3]]
    data = [{"title": "Mill", "paragraphs": [{"context": PASSAGE, "qas": qas}]}]
    path, meta = tmp_path / "a.csv", ["title", ["paragraphs", "context"]]
    pd.json_normalize(data, ["paragraphs", "qas"], meta).to_csv(path)
    assert found(path) == EXPECTED[:3]
    meta += [["paragraphs", "qas", key] for key in ("id", "question")]
    pd.json_normalize(data, ["paragraphs", "qas", "answers"], meta).to_csv(path)
    assert found(path) == EXPECTED[:2]
    pd.DataFrame(data).to_parquet(path := tmp_path / "a.parquet")
    assert found(path) == EXPECTED[:3]


def test_label_studio(tmp_path):
    tasks, table = [], []
    for n, (question, answers) in enumerate(ANSWERS.items()):
        data = {"text": PASSAGE, "question": question}
        guess = {"result": [{"value": {"start": 0, "end": 3}}]}
        notes = [{**guess, "was_cancelled": True}]
        notes += [{"result": [{"value": region}]} for region in regions(answers or [])]
        notes += [{"result": []}] * (answers == [])
        tasks.append({"id": n, "data": data, "annotations": notes, "predictions": [guess]})
        cells = [json.dumps([region]) for region in regions(answers or [])] or [""]
        annotation = None if answers is None else 7
        table += [{"annotation_id": annotation, "id": n, "label": c, **data} for c in cells]
    del tasks[0]["annotations"][1]["result"][0]["value"]["text"]
    (tmp_path / "a.json").write_text(json.dumps(tasks))
    pd.DataFrame(table).to_csv(tmp_path / "a.csv", index=False)
    assert found(tmp_path / "a.json") == found(tmp_path / "a.csv", Layout(no_answer="")) == EXPECTED


@given(st.lists(st.text(max_size=8).filter(lambda text: "\0" not in text), max_size=12))
def test_any_printed_list_reads_back(texts):
    assert unprint(str(texts)) == unprint(str(np.array(texts, object))) == texts
    assert unprint(str({"text": np.array(texts)})).get("text") == texts
    assert unprint(str(list(np.array(texts)))) == texts


def references(tmp_path, passage, *answers, **layout):
    table = [{"context": passage, "question": n, "answer": a} for n, a in enumerate(answers)]
    pd.DataFrame(table).to_csv(tmp_path / "a.csv")
    examples = read_corpus(tmp_path / "a.csv", Layout(**layout)).examples
    return [None if not e.labelled else list(e.references) for e in examples]


def test_cells_that_only_look_like_something_else(tmp_path):
    passage = "None of the finance in [1, 5] reached 2.0 or 2."
    cells = ["[1, 5]", "[5, 1]", "None", "nan", "NULL", "2.0", "2", "('of', 'in')"]
    assert references(tmp_path, passage, *cells) == [
        ["[1, 5]"], ["5", "1"], ["None"], None, None, ["2.0"], ["2"], ["of", "in"],
    ]  # fmt: skip


def test_an_offset_makes_a_word_for_a_gap_an_answer(tmp_path):
    (tmp_path / "a.csv").write_text(
        "context,question,answer,answer_start\nNaCl,q,Na,0\nNaCl,r,NA,NA"
    )
    assert [e.references for e in read_corpus(tmp_path / "a.csv").examples] == [("Na",), ()]


def test_numbers_take_the_spelling_of_their_passage(tmp_path):
    passage = "In 1931, room 012 held 4,000 sacks at $2.50, or -3 and 15% in the 1940s."
    assert references(tmp_path, passage, 1931, 12, 4000, 2.5, -3, 0.15, 1940, None) == [
        ["1931"], ["012"], ["4,000"], ["2.50"], ["-3"], ["15%"], ["1940"], None,
    ]  # fmt: skip


def test_a_workbook_with_typed_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the labels"])
    sheet = book.create_sheet("Labels")
    sheet.append(["ID", "Passage", "Question", "Answer"])
    typed = [1931, datetime.time(6, 45), datetime.date(1931, 3, 5), datetime.date(1940, 5, 1)]
    for n, value in enumerate(typed):
        sheet.append([n, "At 6:45 on March 5, 1931, and in May 1940.", f"Q{n}", value])
    sheet.merge_cells("B2:B5")
    sheet["XFD1048576"].number_format = "0"  # formatted but empty, so it does not count
    book.save(path := tmp_path / "a.xlsx")
    assert [(e.id, *e.references) for e in read_corpus(path).examples] == [
        ("0", "1931"), ("1", "6:45"), ("2", "March 5, 1931"), ("3", "May 1940"),
    ]  # fmt: skip
    book.create_sheet("More").append(["Context", "Question"])
    book.save(path)
    with pytest.raises(UserError, match=r"several sheets \(Labels, More\)"):
        read_corpus(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("context,question,answer\na b,q,a\na b,r,a\na b,q,b\n", [("a", "b"), ("a",)]),
        ("context,question,answer\na b,q,a\na b,q,a\n", [("a",), ("a",)]),
        ("id,context,question,answer\n1,a b,q,a\n2,a b,q,b\n", [("a",), ("b",)]),
        ("id,question_id,context,question,text\n1,9,a b,q,a\n2,9,a b,q,b\n", [("a", "b")]),
        ("id,context,question\n1,a b,q\n1,a b,q\n", [(), ()]),
        ("context,question,Answer 1,Answer 2\na b,q,a,b\na b,r,b,\n", [("a", "b"), ("b",)]),
        ('context\tquestion\tanswer\n"Go, he said\tq\tGo\n9 by 2"\tr\t2"\n', [("Go",), ('2"',)]),
        ('context\tquestion\tanswer\n"Go," he said\tq\t"Go,"\n', [('"Go,"',)]),
        ('question\tcontext\tanswer\nq\t"a\n\tb ""c"""\tb\n', [("b",)]),
    ],
)
def test_which_rows_are_one_question(text, expected, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    assert [e.references for e in read_corpus(tmp_path / "a.txt").examples] == expected


@pytest.mark.parametrize("name", WRITERS)
def test_own_columns_and_marker(name, tmp_path):
    table = {"Ask": ["q", "r", "s"], "Body text": "a b", "gold": ["b", "n/a", None], "answer": "a"}
    WRITERS[name](pd.DataFrame(table), path := tmp_path / name)
    columns = {"context": "body text", "question": "Ask", "answer": "gold"}
    examples = read_corpus(path, Layout(columns, no_answer="N/A")).examples
    assert [e[4:] for e in examples] == [
        (("b",), ((2, 3),), False),
        ((), (), True),
        ((), (), False),
    ]
    with pytest.raises(
        UserError, match=r"(?i)'Body text'.*--column context=.*data.columns.context="
    ):
        read_corpus(path)
    with pytest.raises(UserError, match=r"(?i)no \"gild\".*'gold'"):
        read_corpus(path, Layout({**columns, "answer": "gild"}))


def test_squad_can_be_the_dev_set_of_a_file_with_own_columns(tmp_path):
    squad = {"Data": [{"Paragraphs": [{"Context": PASSAGE, "QAs": rows(objects)}]}]}
    (tmp_path / "a.json").write_text(json.dumps(squad).replace("answer_start", "answerStart"))
    assert found(tmp_path / "a.json", Layout({"context": "body", "answer": "gold"})) == EXPECTED
    with pytest.raises(UserError, match='no field "contxt"'):
        read_corpus(tmp_path / "a.json", Layout({"contxt": "body"}))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_a_named_encoding(encoding, tmp_path):
    text = "context\tquestion\tanswer\r\nun café\tquoi\tcafé\r\n"
    (path := tmp_path / "a.txt.xz").write_bytes(lzma.compress(text.encode(encoding)))
    assert read_text(path, encoding) == text
    assert read_corpus(path, Layout(encoding=encoding)).examples[0].spans == ((3, 7),)
    with pytest.raises(UserError, match=r"not UTF-8.*--encoding NAME.*data\.encoding=NAME"):
        read_corpus(path)
    with pytest.raises(UserError, match="'utf-9' is not a known encoding"):
        read_text(path, "utf-9")


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (["red|fox", "grey|owl", "bat"], "several answers"),
        (["4", "9", "bat"], "offsets or labels.*--column answer=NAME"),
        (["owl", "bat", "fox"], "shifted"),
        (["yes", "no", "bat"], "yes or no"),
        (["vixen", "a bird", "bat"], "reworded"),
        (["???", "???", "???"], "--no-answer TEXT.*data.no_answer=TEXT"),
        (["fox", "owl", "NO ANSWER"], "'NO ANSWER' seems to mark.*--no-answer"),
    ],
)
def test_a_misread_stops_with_its_likely_cause(answers, cause, tmp_path):
    table = {"context": ["the red fox", "another grey owl", "the old bat"], "question": "Who?"}
    pd.DataFrame({**table, "answer": answers}).to_csv(path := tmp_path / "a.csv")
    with pytest.raises(UserError, match=rf"a\.csv: .*{cause}"):
        read_corpus(path)
    assert len(read_corpus(path, need_answers=False).examples) == 3
