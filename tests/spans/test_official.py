import json
import lzma
from pathlib import Path

import pytest

from qa_lightning.data.files import read_corpus
from qa_lightning.spans.metric import SquadMetric
from qa_lightning.spans.official import score_answer, summarize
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
    metric = SquadMetric()
    metric.update(["cat", "anything"], [["cat"], []])
    metric.update(["black cat sat"], [["cat"]])
    assert {k: v.item() for k, v in metric.compute().items()} == {"em": 50, "f1": 75}


def test_summary_by_type_and_first_reference():
    first = example("red or blue", "Whose is it?", "red")._replace(references=("red", "blue"))
    scores = summarize(
        ["blue", "x", "x"], [first, example("a b", "In what year, and why?", "b"), example("c")]
    )
    assert (scores["f1"], scores["questions"], scores["unanswerable"]) == (50, 2, 1)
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
    Path("p.json").write_bytes(lzma.decompress(published.read_bytes()))
    dev = real_data / "squad/dev-v1.1.json"
    scores = json.loads(command("score", dev, "p.json", "--json"))
    assert (scores["em"], scores["f1"]) == pytest.approx((em, f1), abs=1e-6)

    predictions, examples, metric = (
        json.loads(Path("p.json").read_text()),
        read_corpus(dev).examples,
        SquadMetric(),
    )
    metric.update([predictions.get(e.id) for e in examples], [e.references for e in examples])
    assert [value.item() for value in metric.compute().values()] == pytest.approx(
        [em, f1], abs=1e-6
    )
