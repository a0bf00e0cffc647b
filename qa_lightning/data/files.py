"""Reads any supported data file into examples, mending what can be mended."""

import gzip
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from qa_lightning.data.examples import Corpus, Example, check_limits
from qa_lightning.data.json_files import read_json_records
from qa_lightning.data.layout import Layout
from qa_lightning.data.locate import locate
from qa_lightning.data.records import Record, as_text
from qa_lightning.data.table_files import read_table_records
from qa_lightning.errors import UserError
from qa_lightning.storage import digest

MOVED = "answer moved to where its text occurs"
NOT_FOUND = "answer not in the passage (left out of training, still scored)"
UNANSWERABLE = "unanswerable"
NOT_LABELLED = "not labelled (left out of training and of the scores)"
BLANK_QUESTION = "blank question"
BLANK_PASSAGE = "blank passage"
NO_ID = "id generated"
REPEATED_ID = "repeated id renamed"


def read_text(path: Path) -> str:
    """A UTF-8 file, gzipped or not, with its line ends as they are."""
    content = path.read_bytes()
    try:
        if path.suffix.lower() == ".gz":
            content = gzip.decompress(content)
        return content.decode("utf-8-sig")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path}: the gzip file is damaged ({error}).") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8 "
            '(in a spreadsheet, "CSV UTF-8").'
        ) from None


def read_corpus(path: Path, layout: Layout | None = None, *, need_answers: bool = True) -> Corpus:
    text = read_text(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    is_table = suffix in (".csv", ".tsv") or (
        suffix not in (".json", ".jsonl") and not text[:1000].lstrip().startswith(("{", "["))
    )
    read = read_table_records if is_table else read_json_records
    corpus = _mend(read(text, str(path)))
    if not corpus.examples:
        raise UserError(f"{path} holds no questions.")
    return corpus


def read_predictions(path: Path, examples: Sequence[Example]) -> list[str | None]:
    """Each example's text in an official predictions file; None where it has none."""
    try:
        given = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}: expected one JSON object, {{id: text}} ({error.msg})."
        ) from None
    if not isinstance(given, dict):
        raise UserError(f"{path}: expected one JSON object, {{id: text}}.")
    texts = [
        as_text(given[e.id], "prediction", f"{path}, id {e.id}") if e.id in given else None
        for e in examples
    ]
    if texts.count(None) == len(texts):
        raise UserError(f"{path} has none of the data's ids, such as {examples[0].id!r}.")
    return texts


def _mend(found: Iterable[Record]) -> Corpus:
    records = list(found)
    notes: dict[str, list[str]] = defaultdict(list)
    given_ids = {record.id for record in records}
    uses: Counter[str] = Counter()
    passages: dict[str, tuple[str, str]] = {}  # flat files repeat a passage; one copy is kept
    examples = []
    for record in records:
        check_limits(record.question, record.passage, record.place)
        if record.passage not in passages:
            passages[record.passage] = record.passage, digest(record.passage.split())[:12]
        passage, passage_key = passages[record.passage]

        name = base = record.id or f"q{digest(passage_key, record.question.split())[:12]}"
        uses[base] += 1
        if uses[base] > 1:
            while (name := f"{base}#{uses[base]}") in given_ids:
                uses[base] += 1
        label = f"{name} ({record.place})"
        if name != record.id:
            notes[REPEATED_ID if record.id else NO_ID].append(label)

        spans, texts = [], []
        for text, offset in record.answers:
            span = locate(passage, text, offset)
            texts.append(passage[span[0] : span[1]] if span else text.strip())
            if span:
                spans.append(span)
                if offset is not None and (offset, text) != (span[0], texts[-1]):
                    notes[MOVED].append(f"{label}: {texts[-1]!r} from {offset} to {span[0]}")
        references = tuple(record.references or texts)
        if not references:
            notes[UNANSWERABLE if record.unanswerable else NOT_LABELLED].append(label)
        elif not spans:
            notes[NOT_FOUND].append(f"{label}: {references[0]!r}")
        if not record.question.strip():
            notes[BLANK_QUESTION].append(label)
        if not passage or passage.isspace():
            notes[BLANK_PASSAGE].append(label)
        document = record.document or f"passage-{passage_key}"
        examples.append(
            Example(
                name,
                record.question,
                passage,
                document,
                references,
                tuple(spans),
                record.unanswerable,
            )
        )
    return Corpus(examples, dict(notes))
