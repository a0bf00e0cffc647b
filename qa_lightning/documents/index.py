"""A BM25 index of passages, kept by Tantivy, that follows the files.

The index also holds the passages' text and a record of each file, so one commit changes all of
them together, and a search sees one moment's state whatever another process writes meanwhile.

Tantivy only marks a deleted passage, which still counts in BM25's word statistics. So the index
is written afresh, from its own copy of the text, once such passages are more than a small share.
"""

import json
import shutil
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import regex
import tantivy
from filelock import FileLock
from tantivy import Filter, Occur, Query

from qa_lightning.data import cleaning
from qa_lightning.data.scripts import LATIN, main_script
from qa_lightning.documents.cache import private_folder
from qa_lightning.documents.extraction import Extracted
from qa_lightning.documents.listing import File
from qa_lightning.documents.passages import Passage, cut_into_passages
from qa_lightning.documents.worker import Worker
from qa_lightning.storage import digest

FORMAT = 2  # raise it with any change to how files are extracted, cut or indexed
_MOST_DELETED = 0.02
_COMMIT_SECONDS = 10  # an interrupted first reading keeps what it had by then
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_QUESTION_WORDS = (
    "what which who whom whose when where why how do does did has have had were been s many much"
)
_ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(Filter.remove_long(80))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.stopword("english"))
    .filter(Filter.custom_stopword(_QUESTION_WORDS.split()))
    .filter(Filter.stemmer("english"))
    .build()
)
_SCHEMA = (
    tantivy.SchemaBuilder()
    .add_text_field("words", tokenizer_name="words", index_option="freq")
    .add_text_field("tags", tokenizer_name="raw", index_option="basic")
    .add_bytes_field("content", stored=True)
    .build()
)
# Every entry is tagged with its file's key and _ENTRY; a file's record also with _RECORD.
_ENTRY, _RECORD, _OPENING = "entry", "record", "opening"
_OPENING_PASSAGES = 5

Progress = Callable[[int, int], None]
"""Is told how many are done, and of how many."""


class Record(NamedTuple):
    """What the index knows of one file."""

    version: str
    passages: int
    problem: str | None
    sample: str | None
    """One of its passages, if the file is not in Latin script."""


class Hit(NamedTuple):
    file: File
    passage: Passage
    bm25: float


class Index:
    def __init__(self, roots: Sequence[Path], encoding: str | None) -> None:
        paths = sorted({str(root.resolve()) for root in roots})
        key = digest(FORMAT, version("tantivy"), cleaning.RULES, paths, encoding)
        self._name, self._encoding = f"index-{key[:24]}", encoding
        self._files: dict[str, File] = {}
        self.records: dict[File, Record] = {}

    def update(self, files: Sequence[File], progress: Progress | None = None) -> None:
        """Reads the files that are new or have changed, and forgets those that are gone."""
        folder, wanted = private_folder(self._name), {_key(file): file for file in files}
        with FileLock(folder / "lock"):
            try:
                index, known = _open(folder / "tantivy")
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException:  # it is damaged; a panic in Tantivy's Rust is no Exception
                shutil.rmtree(folder / "tantivy")
                index, known = _open(folder / "tantivy")
            stale = [
                key
                for key, record in known.items()
                if key not in wanted or record.version != wanted[key].version
            ]
            if stale:
                _forget(index, known, stale, wanted)
            if unread := [file for key, file in wanted.items() if key not in known]:
                self._read(index, unread, known, progress)
            self._searcher = index.searcher()
        self._files = wanted
        self.records = {file: known[key] for key, file in wanted.items()}

    def _read(
        self,
        index: tantivy.Index,
        files: list[File],
        known: dict[str, Record],
        progress: Progress | None,
    ) -> None:
        with _writing(index) as writer, closing(Worker(self._encoding)) as worker:
            committed = time.monotonic()
            for done, file in enumerate(files, 1):
                try:
                    extracted = worker.extract(file)
                except OSError as error:  # not stored, so the file is tried again next time
                    known[_key(file)] = Record(file.version, 0, str(error.strerror).lower(), None)
                else:
                    passages = list(cut_into_passages(extracted))
                    sample = _sample(extracted, passages)
                    record = Record(file.version, len(passages), extracted.problem, sample)
                    _add(writer, file, record, passages)
                    known[_key(file)] = record
                if time.monotonic() - committed > _COMMIT_SECONDS:
                    writer.commit()
                    committed = time.monotonic()
                if progress:
                    progress(done, len(files))

    def search(self, question: str, count: int, file: File | None = None) -> list[Hit]:
        """The passages that best match the question's words, of one file or of all."""
        words = dict.fromkeys(_ANALYZER.analyze(_searchable(question)))
        query = Query.boolean_query(
            [(Occur.Should, Query.term_query(_SCHEMA, "words", word, "freq")) for word in words]
        )
        if file:
            query = Query.boolean_query([(Occur.Must, query), (Occur.Must, _tagged(_key(file)))])
        return self._hits(query, count)

    def opening(self, file: File) -> list[Hit]:
        """The file's first few passages."""
        both = [(Occur.Must, _tagged(tag)) for tag in (_key(file), _OPENING)]
        return self._hits(Query.boolean_query(both), _OPENING_PASSAGES)

    def _hits(self, query: Query, count: int) -> list[Hit]:
        hits = [
            Hit(self._files[key], Passage(*passage), bm25)
            for bm25, key, passage in _found(self._searcher, query, count)
        ]
        return sorted(hits, key=lambda hit: (-hit.bm25, hit.file.name, hit.passage.start))


def _key(file: File) -> str:
    return digest(file.path, Path(file.name).name)[:24]


def _tagged(tag: str) -> Query:
    return Query.const_score_query(Query.term_query(_SCHEMA, "tags", tag, "basic"), 0)


def _searchable(text: str) -> str:
    text = cleaning.clean(text)[0]
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    return _UNSPACED.sub(r" \g<0> ", text)


def _sample(extracted: Extracted, passages: list[Passage]) -> str | None:
    if (script := main_script(extracted.text)) == LATIN:
        return None
    return next((p.text for p in passages if main_script(p.text) == script), None)


def _found(searcher: tantivy.Searcher, query: Query, count: int) -> Iterator[tuple[Any, ...]]:
    """Each entry's score, its file's key and its content."""
    for score, address in searcher.search(query, max(count, 1), count=False).hits:
        yield score, *json.loads(searcher.doc(address)["content"][0])


def _open(folder: Path) -> tuple[tantivy.Index, dict[str, Record]]:
    folder.mkdir(exist_ok=True)
    index = tantivy.Index(_SCHEMA, str(folder))
    index.config_reader("manual")
    index.register_tokenizer("words", _ANALYZER)
    searcher = index.searcher()
    records = _found(searcher, _tagged(_RECORD), searcher.doc_freq("tags", _RECORD))
    return index, {key: Record(*record) for _, key, record in records}


@contextmanager
def _writing(index: tantivy.Index) -> Iterator[tantivy.IndexWriter]:
    """Commits at the end, unless there is an error: a file may be half added then."""
    writer = index.writer(num_threads=1)
    try:
        yield writer
        writer.commit()
        writer.garbage_collect_files()
    finally:
        writer.wait_merging_threads()
    index.reload()


def _add(writer: tantivy.IndexWriter, file: File, record: Record, passages: list[Passage]) -> None:
    """A passage is also found by its file's name, which often says what it is about."""
    key, title = _key(file), _searchable(Path(file.name).stem)

    def add(content: Record | Passage, *tags: str, words: str = "") -> None:
        entry = tantivy.Document()
        entry.add_bytes("content", json.dumps([key, content]).encode())
        entry.add_text("words", words)
        for tag in (key, _ENTRY, *tags):
            entry.add_text("tags", tag)
        writer.add_document(entry)

    add(record, _RECORD)
    for number, passage in enumerate(passages):
        tags = [_OPENING] if number < _OPENING_PASSAGES else []
        add(passage, *tags, words=f"{title} {_searchable(passage.text)}")


def _forget(
    index: tantivy.Index, known: dict[str, Record], stale: list[str], files: dict[str, File]
) -> None:
    """Removes the stale files from the index and from `known`."""
    for key in stale:
        del known[key]
    before = index.searcher()
    kept = sum(record.passages + 1 for record in known.values())
    with _writing(index) as writer:
        if kept >= (1 - _MOST_DELETED) * before.doc_freq("tags", _ENTRY):
            for key in stale:
                writer.delete_documents_by_term("tags", key)
            return
        writer.delete_all_documents()
        for key, record in known.items():
            own = [(Occur.Must, _tagged(key)), (Occur.MustNot, _tagged(_RECORD))]
            found = _found(before, Query.boolean_query(own), record.passages)
            passages = sorted((Passage(*passage) for *_, passage in found), key=lambda p: p.start)
            _add(writer, files[key], record, passages)
