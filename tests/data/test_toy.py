"""The two synthetic corpora."""

import re

import pytest

from qa_lightning.data.examples import QUESTION_TYPES, question_type
from qa_lightning.data.toy import toy_corpus
from qa_lightning.storage import digest


@pytest.fixture(scope="module")
def hard():
    return toy_corpus(60, 240, hard=True)


def fingerprint(splits):
    return digest([example[:6] for split in splits for example in split])[:12]


def test_neither_corpus_changes_so_that_stored_runs_resume(hard):
    assert fingerprint(toy_corpus(24, 60)) == "4726897fbff7"
    assert fingerprint(hard) == "b204c19fbdf2"


def test_the_hard_dev_set_fills_the_reports_breakdowns(hard):
    train, dev = hard
    assert {question_type(e.question) for e in dev} == set(QUESTION_TYPES)
    assert {1, 2, 3, 4, 11} <= {len(e.references[0].split()) for e in dev}
    words = [len(e.passage.split()) for e in dev]
    assert min(words) < 25 and max(words) > 100
    documents = {e.document for e in dev}
    assert len(documents) == 40 and not documents & {e.document for e in train}
    assert all(document.startswith("synthetic") for document in documents)


def test_each_hard_answer_is_stated_of_the_person_asked_about(hard):
    for example in hard[1]:
        ((start, end),), passage = example.spans, example.passage
        assert passage[start:end] == example.references[0]
        person = re.search(r" ([A-Z]\w+)", example.question)[1]
        sentences = passage[: passage.index(".", end)].split(". ")
        assert "not true" not in sentences[-1]
        while sentences[-1].startswith(("She ", "He ")):
            sentences.pop()
        assert person in sentences[-1]
