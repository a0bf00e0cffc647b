import json
import lzma
from pathlib import Path

import numpy as np
import pytest

from qa_lightning.data.files import read_corpus
from qa_lightning.spans.metric import SquadMetric
from qa_lightning.spans.official import describe, score_answer, score_answers, summarize
from tests.helpers import example


@pytest.mark.parametrize(
    ("prediction", "references", "scores"),
    [
        ("The  Cat!", ["a cat"], (100, 100)),
        ("black cat sat", ["dog", "the cat"], (0, 50)),
        ("cat cat", ["cat"], (0, 200 / 3)),
        ("the", ["a"], (100, 0)),  # v1.1, unlike v2.0
        ("", ["cat"], (0, 0)),
        (None, ["the"], (0, 0)),
        ("theatre", ["atre"], (0, 0)),
    ],
)
def test_by_hand(prediction, references, scores):
    assert score_answer(prediction, references) == pytest.approx(scores)


def test_the_metric_accumulates_and_skips_questions_with_no_reference():
    metric, cat = SquadMetric(), example("cat", answer="cat")
    metric.update(["cat", "anything"], [cat, example("cat")])
    metric.update(["black cat sat"], [cat])
    assert {k: v.item() for k, v in metric.compute().items()} == {"em": 50, "f1": 75}


def test_summary_by_type_and_first_reference():
    first = example("red or blue", "Whose is it?", "red")._replace(references=("red", "blue"))
    scores = summarize(
        ["blue", "x", "x"], [first, example("a b", "In what year, and why?", "b"), example("c")]
    )
    assert (scores["f1"], scores["questions"], scores["not_labelled"]) == (50, 2, 1)
    assert scores["first_reference"]["f1"] == 0
    assert {name: group["f1"] for name, group in scores["by_type"].items()} == {
        "what": 0,
        "who": 100,
    }


@pytest.mark.parametrize(
    ("system", "em", "f1"),
    [("match-lstm", 67.634816, 76.755562), ("logistic-regression", 40.141911, 50.981536)],
)
def test_published_predictions_get_the_official_scripts_scores(system, em, f1, real_data, command):
    published = Path(real_data, "squad", f"predictions-{system}.json.xz")
    if not published.exists():
        pytest.skip(f"needs {published.name} beside SQuAD")
    dev = real_data / "squad/dev-v1.1.json"
    scores = json.loads(command("score", dev, published, "--json"))
    assert (scores["em"], scores["f1"]) == pytest.approx((em, f1), abs=1e-6)

    predictions, examples, metric = (
        json.loads(lzma.decompress(published.read_bytes())),
        read_corpus(dev).examples,
        SquadMetric(),
    )
    metric.update([predictions.get(e.id) for e in examples], examples)
    assert [value.item() for value in metric.compute().values()] == pytest.approx(
        [em, f1], abs=1e-6
    )


@pytest.mark.parametrize(
    ("prediction", "references", "scores"),
    [
        ("", [], (100, 100)),
        ("the.", [], (100, 100)),
        ("cat", [], (0, 0)),
        (None, [], (0, 0)),
        ("", ["cat"], (0, 0)),
        ("the", ["a"], (100, 100)),
        ("", [".", "cat"], (0, 0)),  # v1.1 would count the full stop as a match
        ("black cat sat", ["dog", "the cat"], (0, 50)),
    ],
)
def test_v2_by_hand(prediction, references, scores):
    assert score_answer(prediction, references, v2=True) == pytest.approx(scores)


def test_unanswerable_not_labelled_and_not_found_are_three_things():
    examples = [
        example("a cat", answer="cat"),
        example("a cat")._replace(references=("big dog",)),
        example("a cat")._replace(unanswerable=True),
        example("a cat")._replace(unanswerable=True),
        example("a cat"),
    ]
    scores = summarize(["cat", "black dog", "", None, ""], examples)
    assert (scores["em"], scores["f1"], scores["version"]) == (50, 62.5, "2.0")
    counts = ("questions", "unanswerable", "not_labelled", "not_found", "missing")
    assert [scores[key] for key in counts] == [4, 2, 1, 1, 1]
    assert scores["has_answer"] == {"em": 50, "f1": 75, "questions": 2}
    assert scores["no_answer"] == {"em": 50, "f1": 50, "questions": 2}
    assert "F1 62.50  (4 questions, 1 whose answer is not in its passage" in next(describe(scores))


def test_a_part_can_be_scored_by_the_rules_of_the_whole():
    part = [example("a cat", answer="a"), example("a cat")]
    np.testing.assert_equal(score_answers(["", ""], part), [[100, 0], [np.nan] * 2])
    np.testing.assert_equal(score_answers(["", ""], part, v2=True), [[100, 100], [np.nan] * 2])


def test_published_v2_predictions_get_the_official_scripts_scores(real_data, command):
    dev, published = (
        real_data / "squad" / n for n in ("dev-v2.0.json", "v2-predictions-bert.json.xz")
    )
    if not (dev.exists() and published.exists()):
        pytest.skip(f"needs {dev.name} and {published.name} beside SQuAD")
    scores = json.loads(command("score", dev, published, "--json"))
    parts = (scores, scores["has_answer"], scores["no_answer"])
    assert [part[key] for part in parts for key in ("em", "f1")] == pytest.approx(
        [78.741683, 81.775281, 74.105938, 80.181833, 83.364172, 83.364172], abs=1e-6
    )
    assert (scores["questions"], scores["unanswerable"]) == (11873, 5945)
