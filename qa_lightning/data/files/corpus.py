"""Reads any supported data file into examples, mending what can be mended."""

from collections import Counter, defaultdict
from pathlib import Path

from qa_lightning.data.examples import Corpus, Example, check_limits
from qa_lightning.data.files.fields import Fields, advice, simplify
from qa_lightning.data.files.formats import parse
from qa_lightning.data.files.layouts import find_records
from qa_lightning.data.files.misreads import misread
from qa_lightning.data.files.records import Record, join_rows
from qa_lightning.data.files.spellings import as_in_passage
from qa_lightning.data.files.values import YES_OR_NO
from qa_lightning.data.layout import Layout
from qa_lightning.data.locate import has_word, locate
from qa_lightning.errors import UserError
from qa_lightning.storage import digest

MOVED = "answer moved to where its text occurs"
RESPELLED = "number, date or time spelled as in its passage"
NOT_FOUND = "answer not in the passage (left out of training, still scored)"
UNANSWERABLE = "unanswerable"
NOT_LABELLED = "not labelled (left out of training and of the scores)"
NO_ANSWER_COLUMN = "no column of answers"
BLANK_QUESTION = "blank question"
BLANK_PASSAGE = "blank passage"
NO_ID = "id generated"
REPEATED_ID = "repeated id renamed"


def read_corpus(path: Path, layout: Layout | None = None, *, need_answers: bool = True) -> Corpus:
    """Refuses a file whose answers seem to be misread, unless the caller has no need of them.

    Then the reason is in the result's `misread`. A file with no answers at all is never refused.
    """
    layout = layout or Layout()
    fields = Fields(layout)
    records = join_rows(_read_records(path, fields, layout.encoding))
    corpus = _mend(records)
    if not any(example.labelled for example in corpus.examples) and "answer" not in fields.filled:
        corpus.notes[NO_ANSWER_COLUMN] = [advice(fields.met, "answer")]
    # A file that lists its references apart from its answers says that they need not be slices.
    pairs = enumerate(zip(corpus.examples, records, strict=True))
    lost = [index for index, (example, record) in pairs if example.not_found and record.answers]
    corpus.misread = misread(corpus.examples, lost, fields, str(path))
    if need_answers and corpus.misread:
        raise UserError(corpus.misread)
    return corpus


def read_questions(path: Path, layout: Layout | None = None) -> list[Example]:
    """For questions that are put to documents: the file needs neither passages nor answers."""
    layout = layout or Layout()
    fields = Fields(layout, need_passage=False)
    return _mend(join_rows(_read_records(path, fields, layout.encoding))).examples


def _read_records(path: Path, fields: Fields, encoding: str | None) -> list[Record]:
    records = []
    passages: dict[str, str] = {}  # flat files repeat a passage; one copy is kept
    for value, place in parse(path, fields, encoding):
        for record in find_records(value, fields, place):
            check_limits(record.question, record.passage, record.place)
            passage = passages.setdefault(record.passage, record.passage)
            records.append(
                record if passage is record.passage else record._replace(passage=passage)
            )
    if not records:
        raise UserError(f"{path} holds no questions.")
    met = set(map(simplify, fields.met))
    absent = [field for field, name in fields.named.items() if simplify(name) not in met]
    if absent and "qas" not in fields.filled:
        raise fields.lacking(fields.met, str(path), *absent)
    return records


def _mend(records: list[Record]) -> Corpus:
    notes: dict[str, list[str]] = defaultdict(list)
    given_ids = {record.id for record in records}
    uses: Counter[str] = Counter()
    passage_keys: dict[str, str] = {}
    examples = []
    for record in records:
        question, passage = record.question, record.passage
        if not (record.id and record.document) and passage not in passage_keys:
            passage_keys[passage] = digest(passage.split())[:12]

        name = base = record.id or f"q{digest(passage_keys[passage], question.split())[:12]}"
        uses[base] += 1
        if uses[base] > 1:
            while (name := f"{base}#{uses[base]}") in given_ids:
                uses[base] += 1
        label = f"{name} ({record.place})"
        if name != record.id:
            notes[REPEATED_ID if record.id else NO_ID].append(label)

        texts, spans = _place_answers(record, label, notes)
        references = tuple(record.references or texts)
        if not references:
            notes[UNANSWERABLE if record.unanswerable else NOT_LABELLED].append(label)
        elif not spans:
            notes[NOT_FOUND].append(f"{label}: {references[0]!r}")
        if not question.strip():
            notes[BLANK_QUESTION].append(label)
        if not passage or passage.isspace():
            notes[BLANK_PASSAGE].append(label)
        document = record.document or f"passage-{passage_keys[passage]}"
        examples.append(
            Example(name, question, passage, document, references, spans, record.unanswerable)
        )
    return Corpus(examples, dict(notes))


def _place_answers(
    record: Record, label: str, notes: dict[str, list[str]]
) -> tuple[list[str], tuple[tuple[int, int], ...]]:
    """Every answer's text, as the passage has it, and the ranges of those that it does have."""
    passage, texts, spans = record.passage, [], []
    for given, offset in record.answers:
        at_offset = offset is not None and passage.startswith(given, offset)
        text = given if at_offset else as_in_passage(given, passage)
        if text.strip() != given.strip():
            notes[RESPELLED].append(f"{label}: {given!r} as {text!r}")
        span = locate(passage, text, offset)
        if not at_offset and text.lower() in YES_OR_NO and not has_word(passage, text):
            span = None  # "no" is not the start of "north"
        texts.append(passage[span[0] : span[1]] if span else text.strip())
        if span:
            spans.append(span)
            if offset is not None and (offset, text) != (span[0], texts[-1]):
                notes[MOVED].append(f"{label}: {texts[-1]!r} from {offset} to {span[0]}")
    return texts, tuple(spans)
