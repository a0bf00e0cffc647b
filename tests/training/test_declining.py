"""No answer, calibration and distillation."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from qa_lightning import Reader
from qa_lightning.answering.member import Member
from qa_lightning.data.casual import typed_casually
from qa_lightning.data.distractors import distractors
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import to_squad
from qa_lightning.data.toy import toy_corpus
from qa_lightning.models.predictions import decode
from qa_lightning.spans.confidence import Calibration, judge
from qa_lightning.spans.decoding import argmax, best_span
from qa_lightning.spans.scores import Distributions
from qa_lightning.storage import write_json
from qa_lightning.training.teacher import Teacher
from tests.helpers import TOY, example, load

QUICK = [*TOY, "model=mpcm", "model.perspectives=6", "model.dropout=0", "optim.lr=0.02"]
QUICK += ["trainer.precision=32", "embeddings=random", "data=files", "data.train=train.json"]


def with_unanswerable(examples):
    """The toy corpus states two of its three kinds of fact, so a question on the third has none."""
    kinds = {
        "lives": "Where does Ada live?",
        "arrived": "When did Ada arrive?",
        "sells": "What does Ada sell?",
    }
    extra = [
        e._replace(id=f"{e.id}-no", question=question, references=(), spans=(), unanswerable=True)
        for e in examples[::2]
        for word, question in kinds.items()
        if word not in e.passage
    ]
    return examples + extra


def test_a_reader_learns_to_decline_with_scores_fitted_on_held_out_questions(train, command):
    for name, examples in zip(("train", "dev"), toy_corpus(500, 30), strict=True):
        write_json(Path(f"{name}.json"), to_squad(with_unanswerable(examples)))
    assert "held out from train to calibrate" in train(*QUICK, "data.dev=dev.json", "out=run")
    metrics = load(Path("run/metrics.json"))
    assert metrics["version"] == "2.0" and metrics["no_answer"]["f1"] > 90 and metrics["f1"] > 60
    command("export", "run", "exported")
    command("evaluate", "exported", "dev.json", "--output", "again.json")
    assert load(Path("again.json")) == load(Path("run/predictions.json"))
    reader = Reader.load("exported")
    assert reader.models[0].calibration
    trained_on = reader.trained_on([e.passage for e in toy_corpus(500, 30)[0]])
    assert 0.8 < np.mean(trained_on) < 0.95
    pair = "When did Ada arrive?", "Hugo sells tea. Ada lives in Lima. Ada sells maps."
    (forced,) = reader.answer(*pair, always_answer=True)
    assert reader.answer(*pair) == [] and forced.score < 0.3
    Path("p.txt").write_text(pair[1])
    assert "No answer found" in command("ask", "exported", pair[0], "--passage", "p.txt")


def test_a_calibration_recovers_known_probabilities_and_the_best_threshold():
    random = np.random.default_rng(0)
    span, presence = -random.exponential(1, 4000), random.normal(1, 3, 4000)
    truth = 1 / (1 + np.exp(-(1.5 * span - np.logaddexp(0, -presence) + 2)))
    right = random.random(4000) < truth
    calibration = Calibration.fit(span, presence, 100.0 * right, ~right)
    scores, declined = judge(span, presence, calibration)
    assert np.abs(scores - truth).max() < 0.05
    # Here every wrong answer should have been declined, so the two choices are level at a half.
    assert calibration.threshold == pytest.approx(0.5, abs=0.06) and 0 < declined.mean() < 1
    assert Calibration.fit(span, presence, 100.0 * right, np.zeros(4000)).threshold == 0


def test_expecting_more_unanswerable_questions_is_the_same_as_having_more():
    random = np.random.default_rng(0)
    lacking = np.arange(900) < 300
    span, presence = -random.exponential(1, 900), random.normal(2 - 2 * lacking, 2)
    columns = span, presence, 100.0 * (~lacking & (random.random(900) < 0.8)), lacking
    doubled = Calibration.fit(*(np.append(column, column[:300]) for column in columns))
    weighted = Calibration.fit(*columns, expected_share=0.5)
    assert weighted.weights == pytest.approx(doubled.weights, abs=0.01)
    declined = [
        judge(span, presence, c)[1].mean() for c in (weighted, doubled, Calibration.fit(*columns))
    ]
    assert declined[0] == pytest.approx(declined[1], abs=0.01) and declined[0] > declined[2] + 0.05


def test_a_doubtful_span_is_given_where_an_answer_is_surely_there():
    # The first hundred surely have an answer, and 30% are got right. The rest have a sure span,
    # but only 40% have an answer. The first score lower, but only the rest gain by declining.
    first = np.arange(200) < 100
    span, presence = np.where(first, np.log(0.3), 0), np.where(first, 9, np.log(0.4 / 0.6))
    right = np.arange(200) % 10 < np.where(first, 3, 4)
    jitter = np.random.default_rng(0).normal(0, 1e-3, 200)
    calibration = Calibration.fit(span, presence + jitter, 100.0 * right, ~first & ~right)
    scores, declined = judge(span, presence, calibration)
    assert scores[0] < scores[-1] and declined.tolist() == (~first).tolist()


def test_without_a_calibration_it_declines_where_no_answer_outscores_the_span():
    scores, declined = judge(np.log([0.5, 0.5]), np.log([3.0, 1.5]), None)
    assert scores == pytest.approx([0.5 * 3 / 4, 0.5 * 1.5 / 2.5]) and declined.tolist() == [0, 1]


def test_distractors_come_from_the_same_document_and_lack_the_answer():
    examples = toy_corpus(60, 0)[0]
    made, by_id = distractors(examples, 1.0), {e.id: e for e in examples}
    passages = {(e.document, e.passage) for e in examples}
    assert len(examples) / 3 < len(made) < len(examples) and not distractors(examples, 0)
    for one in made:
        original = by_id[one.id.removesuffix("#distractor")]
        assert one.unanswerable and (original.document, one.passage) in passages
        assert original.references[0] not in one.passage


@pytest.mark.parametrize(
    ("rule", "stored_before", "span"),
    [(best_span, False, [2, 2]), (best_span, True, [1, 1]), (argmax, False, [-1, -1])],
)
def test_an_answer_is_never_bare_punctuation(rule, stored_before, span):
    side = np.log([[0.1, 0.6, 0.3]])
    found, encoded = Distributions(side, side), Encoded([example("tea , maps")])
    assert decode(rule, found, encoded, np.array([0]), 30, stored_before).tolist() == [span]


def test_a_student_learns_from_questions_with_no_labels_and_the_teacher_reads_once(
    train, toy_run, data_dir, monkeypatch
):
    examples, dev = toy_corpus(500, 30)
    write_json(
        Path("train.json"), [{"context": e.passage, "question": e.question} for e in examples]
    )
    write_json(Path("dev.json"), to_squad(dev))
    student = [*QUICK, "data.dev=dev.json", "data.crop=12", "data.crop_until=0.2"]
    assert "No training question has an answer" in train(*student, status=1)
    assert "teacher" in train(*student, f"teacher={toy_run}", "out=run")
    assert load(Path("run/metrics.json"))["f1"] > 45  # the right kind of fact, at least
    monkeypatch.delattr(Member, "distributions")
    train(*student, f"teacher={toy_run}", "trainer.max_steps=1", "out=again")


def test_a_teacher_that_reads_one_sentence_puts_its_scores_on_that_sentence(toy_run, data_dir):
    passage = "Hugo sells tea. Ada lives in Cape Town. Ada sells maps."
    labelled = example(passage, "Where does Ada live?", "Cape Town")
    unanswerable = labelled._replace(references=(), spans=(), unanswerable=True)
    encoded = Encoded([labelled, unanswerable, example(passage, "What does Ada sell?")])
    teacher = Teacher(str(toy_run), "toy", trust=False, device="cpu", sentences=True)
    (in_sentence, nowhere, anywhere), spans = teacher(encoded)
    assert in_sentence[:, 4:10].sum(1) == pytest.approx(1, abs=0.01) and not nowhere.any()
    assert in_sentence.argmax(1).tolist() == [7, 8] and anywhere.argmax(1).tolist() == [12, 12]
    assert encoded.texts(spans) == ["Cape Town", "", "maps"]


def test_casual_questions_lose_their_capitals_and_marks_in_the_share_asked_for():
    asked = [example("Ada is here.", "Where is Ada?", "here")] * 2000
    assert typed_casually(asked, 0) == asked
    counts = Counter(changed.question for changed in typed_casually(asked, 0.5))
    assert set(counts) == {"Where is Ada?", "where is ada?", "Where is Ada", "where is ada"}
    assert all(430 < count < 570 for count in counts.values())
