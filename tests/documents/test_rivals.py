"""Which passages are read, with a reader whose passages state their own scores."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.answering.answer import Answer
from qa_lightning.answering.skim import Marked
from qa_lightning.documents.passages import Passage
from qa_lightning.documents.rivals import Contest, best_answers


def contest(texts, weights):
    hits = [
        SimpleNamespace(passage=Passage(text, 0, None, []), file=SimpleNamespace(name=str(n)))
        for n, text in enumerate(texts)
    ]
    return Contest("?", hits, weights)


def reader(shown):
    """Answers with a passage's last word, which is its score, and declines a zero."""

    def answer(pairs):
        shown.extend(passage for _, passage in pairs)
        words = [(passage, passage.split()[-1]) for _, passage in pairs]
        return [
            [Answer(word, len(text) - len(word), len(text), float(word))] if float(word) else []
            for text, word in words
        ]

    return answer


@given(st.lists(st.lists(st.tuples(st.floats(0, 1), st.floats(0.01, 1)), max_size=5), max_size=4))
def test_skipping_passages_never_changes_the_best_score(questions):
    contests = [contest([str(s) for s, _ in own], [w for _, w in own]) for own in questions]
    found = [own[0].score if own else 0 for own in best_answers(reader([]), contests, 1, None)]
    assert found == [max((s * w for s, w in own), default=0) for own in questions]


def test_a_passage_that_cannot_win_is_read_only_for_further_answers():
    contests = [contest(["0.5", "0.9", "1.0"], [1, 0.6, 0.4])]
    for top_k, expected in ((1, ["0.5", "0.9"]), (2, ["0.5", "0.9", "1.0"])):
        (answers,) = best_answers(reader(shown := []), contests, top_k, None)
        assert shown == expected and [a.text for a in answers] == ["0.9", "0.5"][:top_k]


def test_the_best_match_is_read_whole_where_skimming_finds_next_to_nothing():
    contests = [contest(["0.01 0.90"], [1]), contest(["0.20 0.90"], [1])]
    found = best_answers(reader([]), contests, 1, [Marked([(0, 4)], [])] * 2)
    assert [own[0].text for own in found] == ["0.90", "0.20"]
