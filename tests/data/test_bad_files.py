"""Files that are too big or damaged. The only outcomes are a result and a UserError.

QA_DAMAGE_ROUNDS=5000 runs the damage tests at length.
"""

import csv
import gzip
import io
import json
import lzma
import os
import random
import tracemalloc
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import to_squad
from qa_lightning.data.files import content, read_corpus, read_prediction_file, read_text
from qa_lightning.data.vectors.text_file import read_vector_file
from qa_lightning.errors import UserError

ROUNDS = int(os.environ.get("QA_DAMAGE_ROUNDS", "40"))
PASSAGE = "Café 12 shuts at dusk."
ROW = {"id": "1", "context": PASSAGE, "question": "When?"}
ANSWER = {"text": "dusk", "answer_start": 17}
FLAT = {**ROW, "title": "t", "answers": {"text": ["dusk", "12"], "answer_start": [17, 5]}}
QA = {"id": 1, "question": "When?", "answers": [ANSWER], "is_impossible": False}
TASK = {"result": [{"value": {"start": 17, "end": 21, "text": "dusk", "choices": ["a"]}}]}
HUB = {"text": ["dusk"], "char_spans": [{"start": [17], "end": [20]}]}
MRQA = {**ROW, "answers": ["dusk"], "detected_answers": [{**ANSWER, "char_spans": [[17, 20]]}]}
VALUES = {
    "squad": {"data": [{"title": "t", "paragraphs": [{"context": PASSAGE, "qas": [QA, QA]}]}]},
    "flat": [FLAT, {**ROW, "answer": 12.0, "answer_start": 5, "references": ["a"], "answer2": "a"}],
    "columns": {key: [value] for key, value in FLAT.items()},
    "split": {"columns": list(FLAT), "data": [list(FLAT.values())]},
    "mrqa": [{"context": PASSAGE, "qas": [MRQA]}, {**MRQA, "detected_answers": HUB}],
    "label-studio": [{"id": 1, "data": {"text": PASSAGE, "question": "q"}, "annotations": [TASK]}],
    "predictions": [{"1": "dusk"}, {"id": 2, "answer": "a", "start": 1, "end": 2, "score": 0.5}],
}
ODD_VALUES = [None, True, -1, 10**400, 1e308, float("nan"), "", "nan", "[", "{'text'", "\ud800"]
ODD_VALUES += [[], {}, [[]], [None], [{}], {"text": {}}, {"start": 0, "end": 1}, FLAT, "9999-99-99"]
ODD_BYTES = [
    *(bytes([byte]) for byte in b"\"',;\t\r\n[]{}():\\\0\xff -."),
    b"9" * 5000,
    b"[" * 2000,
]


def table(delimiter):
    text = io.StringIO()
    arrays = "{'text': array(['dusk'], dtype=object), 'answer_start': array([17], dtype=int32)}"
    cells = [FLAT["answers"], arrays, "['a\\n' 'at']", 12.0]
    rows = [[*ROW, "answers", "answer_start"], *([*ROW.values(), cell, 5] for cell in cells)]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def workbook(**cells):
    book = openpyxl.Workbook()
    for row in ([*ROW, "answer"], [*ROW.values(), 12], [*ROW.values(), "dusk"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    for address, value in cells.items():
        book.active[address] = value
    book.save(file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def parquet(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def read_all_through(path):
    examples = read_corpus(path).examples
    Encoded(examples)
    assert all(0 <= start < end <= len(e.passage) for e in examples for start, end in e.spans)
    json.dumps(to_squad(examples))


def reader_of(name):
    readers = {"predictions": read_prediction_file, "vectors": read_vector_file}
    return readers.get(name.split(".")[0], read_all_through)


def damage_bytes(original, generator):
    for _ in range(generator.randint(1, 3)):
        at, length = generator.randrange(len(original) + 1), generator.choice([1, 1, 4, 30])
        edits = [
            (generator.randbytes(length), length),
            (generator.choice(ODD_BYTES), generator.randint(0, 1)),
            (original[at : at + length], 0),
            (b"", generator.choice([length, length, len(original)])),
        ]
        new, dropped = generator.choice(edits)
        original = original[:at] + new + original[at + dropped :]
    return original


def damage_value(value, generator):
    if not isinstance(value, list | dict) or generator.random() < 0.15:
        return generator.choice(ODD_VALUES)
    value = value.copy()
    key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damage_value(value[key], generator)
    if generator.random() < 0.05:
        del value[key]
    return value


def survives(path, original, damaged):
    read, generator = reader_of(path.name), random.Random(path.name)
    path.write_bytes(original)
    read(path)
    refusals = []
    for _ in range(ROUNDS):
        path.write_bytes(damaged(generator))
        try:
            read(path)
        except UserError as error:
            refusals.append(str(error))
    assert refusals and all(path.name in message for message in refusals)


FILES = {
    **{f"{name}.json": json.dumps(value).encode() for name, value in VALUES.items()},
    "a.csv": table(","),
    "a.tsv": table("\t"),
    "a.csv.gz": gzip.compress(table(","), mtime=0),
    "a.csv.xz": lzma.compress(table(","), preset=0),
    "a.parquet": parquet(VALUES["columns"], compression="none", store_schema=False),
    "b.parquet": parquet(VALUES["columns"]),
    "vectors.txt": b"a 0.1 0.2\nb c -1 2e-1\nd 3 4\n",
    "vectors.vec": b"2 2\na 0.1 0.2\nb -1 2e-1\n",
}


@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes(name, tmp_path):
    survives(tmp_path / name, FILES[name], lambda generator: damage_bytes(FILES[name], generator))


@pytest.mark.parametrize("name", VALUES)
def test_damaged_values(name, tmp_path):
    def damaged(generator):
        return json.dumps(damage_value(VALUES[name], generator)).encode()

    survives(tmp_path / f"{name}.json", FILES[f"{name}.json"], damaged)


def test_damaged_workbooks(tmp_path):
    parts = {name: part for name, part in workbook().items() if not name.startswith("docProps")}

    def damaged(generator):
        name = generator.choice([*parts, *["xl/worksheets/sheet1.xml"] * 6, "the zip", "the zip"])
        if name not in parts:
            return damage_bytes(zipped(parts), generator)
        return zipped({**parts, name: damage_bytes(parts[name], generator)})

    survives(tmp_path / "a.xlsx", zipped(parts), damaged)


@pytest.mark.parametrize("read", [read_corpus, read_prediction_file, read_text, read_vector_file])
def test_a_small_file_that_unpacks_to_gigabytes_is_never_held(read, tmp_path, monkeypatch):
    monkeypatch.setattr(content, "MAX_GROWTH", 20)  # the same refusal, sooner
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"a,b\n" * 250_000) * 1500)
    tracemalloc.start()
    with pytest.raises(UserError, match=r"a\.csv\.gz unpacks to more than the limit"):
        read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000


def test_a_huge_plain_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.json").open("wb") as file:
        file.truncate(content.MAX_BYTES + 1)
    with pytest.raises(UserError, match="more than the limit of 1,000 MB"):
        read_corpus(tmp_path / "a.json")


def one_text_in_many_rows():
    texts = pa.DictionaryArray.from_arrays([0] * 2000, ["a " * 500_000])
    answers = pa.ListArray.from_arrays([0, 2000], texts)
    return parquet({"context": ["a"], "question": ["q"], "answers": answers}, store_schema=False)


def one_text_in_many_cells():
    cells = b"".join(
        b'<row r="%d"><c r="A%d" t="s"><v>0</v></c></row>' % (n, n) for n in range(1, 2000)
    )
    sheet = b"<worksheet><sheetData>%s</sheetData></worksheet>" % cells
    shared = b"<sst><si><t>%s</t></si></sst>" % (b"a" * 1_000_000)
    return zipped({**workbook(), "xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": shared})


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.parquet", one_text_in_many_rows, "limit of 1,000 MB"),
        ("a.parquet", lambda: parquet(dict.fromkeys(ROW, pa.nulls(3 * 10**6))), "200 times"),
        ("a.parquet", lambda: b"version https://git-lfs", "Parquet file is damaged"),
        ("a.xlsx", one_text_in_many_cells, "limit of 1,000 MB"),
        ("a.xlsx", lambda: zipped(workbook(XFD1048576="x")), "limit of 20,000,000 cells"),
        ("a.xlsx", lambda: zipped({**workbook(), "x": bytes(51 * 10**6)}), "200 times"),
        ("a.zip", lambda: zipped({"a.csv": table(",")}), "unpack it"),
        ("a.json", lambda: b'{"id": %s}' % (b"9" * 5000), "line 1: a number has more than"),
        ("a.json", lambda: b'{"data":' * 200 + b"1" + b"}" * 200, "limit is 100 levels"),
        ("a.csv", lambda: table(",") + b"1,a,q,a," + b"9" * 5000, "offset '9+...9+' is not"),
        ("a.csv", lambda: table(",") + b"1,a,q,{'text': ['a'", "line 6: .* cut short"),
        ("a.tsv", lambda: b'context\tquestion\n"a\tq\nb\nc"\tr\n', "line 2: a quotation mark"),
        ("predictions.json", lambda: b'{"1": %s}' % (b"9" * 5000), "a number has more than"),
        ("predictions.json", lambda: b'{"1":' * 100_000, "nested too deeply"),
        ("predictions.json", lambda: b'{"1": "a"}\n{"1": "b"}', "line 2.*two different"),
        ("predictions.json", lambda: b'["a", "b"]', "expected one JSON object"),
        ("vectors.txt", lambda: b"a" + b" 1" * 600_000, "line 1: longer than the limit"),
        ("vectors.txt", lambda: b"9" * 5000 + b" " + b"9" * 5000, "finite numbers"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(name, make, message, tmp_path):
    (tmp_path / name).write_bytes(make())
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        reader_of(name)(tmp_path / name)
