"""Trained readers on raw text, from Python and from the command line."""

import itertools
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from qa_lightning import Reader
from qa_lightning.data.files import read_corpus
from qa_lightning.errors import UserError
from qa_lightning.models.base import SpanModel
from qa_lightning.models.predictions import read
from qa_lightning.models.stored import StoredModel
from qa_lightning.storage import write_json
from tests.helpers import TOY, call, example, load, source_of

PASSAGE = "Hugo sells tea. Ada lives in Cape Town. Hugo lives in Oslo. Ada sells olive oil."
QUESTION = "Where does Ada live?"


@pytest.fixture(scope="module")
def reader(toy_run):
    return Reader.load(toy_run, device="cpu")


@pytest.fixture(scope="module")
def dev_pairs(toy_run):
    return [(e.question, e.passage) for e in read_corpus(toy_run / "dev.json.gz").examples]


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_an_answer_is_a_slice_with_a_probability(reader):
    (answer,) = reader.answer(QUESTION, "😀  " + PASSAGE)
    assert (answer.text, answer.start, answer.end) == ("Cape Town", 32, 41)
    assert 0.3 < answer.score <= 1


def test_the_top_answers_neither_overlap_nor_repeat(reader):
    answers = reader.answer(QUESTION, f"{PASSAGE} {PASSAGE}", top_k=5)
    assert len({answer.text for answer in answers}) == 5
    assert [a.score for a in answers] == sorted((a.score for a in answers), reverse=True)
    assert sum(answer.score for answer in answers) <= 1
    assert all(a.end <= b.start or b.end <= a.start for a, b in itertools.combinations(answers, 2))


@pytest.mark.parametrize("decode", ["best_span", "argmax"])
def test_the_length_can_be_limited(reader, decode):
    assert reader.answer(QUESTION, PASSAGE, max_answer_tokens=1, decode=decode)[0].text in (
        "Cape",
        "Town",
    )


def test_blanks_get_no_answer_and_do_not_sink_their_batch(reader):
    answers = reader.answer_many([("", PASSAGE), (QUESTION, PASSAGE), (QUESTION, " \n\u200b")])
    assert answers == [[], reader.answer(QUESTION, PASSAGE), []]
    assert reader.answer_many([]) == [] and reader.answer("", "") == []


def test_limits_and_bad_arguments_are_refused(reader):
    with pytest.raises(UserError, match="the limit is 10,000,000"):
        reader.answer(QUESTION, "a " * 5_000_001)
    with pytest.raises(UserError, match="top_k must be at least 1"):
        reader.answer(QUESTION, PASSAGE, 0)
    with pytest.raises(UserError, match="can't decode with length_prior"):
        reader.answer(QUESTION, PASSAGE, decode="length_prior")


@pytest.mark.parametrize("batch_size", [1, 7, None])
def test_reader_and_validation_agree_at_any_batch_size(reader, toy_run, dev_pairs, batch_size):
    answers = reader.answer_many(dev_pairs, batch_size=batch_size)
    assert [found[0].text for found in answers] == list(load(toy_run / "predictions.json").values())


def test_evaluate_score_and_predict_agree_with_the_run(toy_run, command):
    dev, metrics = toy_run / "dev.json.gz", load(toy_run / "metrics.json")
    scores = json.loads(command("evaluate", toy_run, dev, "--output", "p.json", "--json"))
    assert (scores["em"], scores["f1"]) == (metrics["em"], metrics["f1"])
    assert load(Path("p.json")) == load(toy_run / "predictions.json")
    assert f"F1 {metrics['f1']:.2f}" in command("score", dev, "p.json")
    command("predict", toy_run, toy_run / "last.ckpt", dev, "--output", "a.jsonl")
    assert {line["id"]: line["answer"] for line in json_lines("a.jsonl")} == load(Path("p.json"))
    assert "chosen on dev" in command("evaluate", toy_run / "best.ckpt", dev)


def test_predict_needs_no_answers_and_never_overwrites_its_input(toy_run, command):
    Path("q.csv").write_text(f"id,context,question\n7,{PASSAGE},{QUESTION}\n8,{PASSAGE},\n")
    command("predict", toy_run, "q.csv", "--output", "a.jsonl", "--top-k", "2")
    first, blank = json_lines("a.jsonl")
    assert (first["id"], PASSAGE[first["start"] : first["end"]], len(first["others"])) == (
        "7",
        "Cape Town",
        1,
    )
    assert (blank["answer"], blank["score"]) == ("", 0)
    assert "is also an input" in command(
        "predict", toy_run, "q.csv", "--output", "./q.csv", status=1
    )
    assert "no answers to score against" in command("evaluate", toy_run, "q.csv", status=1)


def test_ask_shows_the_answer_in_its_passage_as_plain_text(toy_run, command):
    Path("my notes.txt").write_text(PASSAGE + " [/red] \x1b[2J")
    printed = command("ask", toy_run, QUESTION, "--passage", "my notes.txt")
    assert (
        "Ada lives in [[Cape Town]]." in printed and "[/red]" in printed and "\x1b" not in printed
    )


def test_help_imports_no_torch():
    for module in ("qa_lightning", "qa_lightning.run"):
        printed = call([sys.executable, "-X", "importtime", "-m", module], "--help")
        assert "sweep" in printed and " torch\n" not in printed


class Positions(SpanModel):
    """Its start score tells a token's word, and its end score the token's place in the window."""

    def forward(self, batch):
        scores = batch.words.vectors[batch.passage, 0].float()
        self.widest = max(getattr(self, "widest", 0), batch.passage.numel())
        return self.single_guess(
            scores, torch.arange(scores.shape[1]).expand_as(scores).float(), batch
        )


@pytest.mark.parametrize("length", [1001, 1024, 1216, 1217, 30_000])
def test_windows_cover_a_long_passage_with_context_and_bounded_batches(length):
    source = source_of([example(" ".join(f"w{n % 97}" for n in range(length)))])
    model = Positions(vectors={"dim": 8, "has_unknown": False})
    start, end = read(model, source, np.array([0])).sides[0, :, 0]
    assert (start == source.words.vectors[source.encoded.tokens.ids[:length], 0]).all()
    place_in_window = end[source.windowing.margin : -source.windowing.margin]
    assert (
        source.windowing.margin
        <= place_in_window.min()
        <= place_in_window.max()
        < source.windowing.size - source.windowing.margin
    )
    assert model.widest <= 8192


def test_training_on_long_documents_finds_answers_early_and_late(train):
    random = np.random.default_rng(0)

    def document(number):
        tokens = list(random.choice(["rain", "wind", "calm", "fog", "."], 1100))
        place = int(random.integers(len(tokens)))
        tokens[place:place] = ["code", f"k{number}"]
        return {"context": " ".join(tokens), "question": "What code?", "answer": f"k{number}"}

    write_json(Path("long.json"), [document(number) for number in range(100)])
    train(*TOY, "model=mpcm", "model.perspectives=4", "data=files", "data.train=long.json",
          "embeddings=random", "data.batch_size=8", "optim.lr=0.02",
          "trainer.max_epochs=2", "out=run")  # fmt: skip
    assert load(Path("run/metrics.json"))["f1"] == 100
    reader = Reader.load("run")
    for before in (0, 2500, 5000):
        passage = "rain . " * before + "code k5 " + "fog wind " * (5000 - before)
        assert reader.answer("What code?", passage)[0].start == passage.index("k5")


def test_specialists_get_their_own_questions_and_others_are_averaged(toy_run):
    trained = StoredModel.load(toy_run)
    noise = {key: torch.zeros_like(value) for key, value in trained.weights.items()}
    blind = replace(trained, weights=noise)
    specialist = replace(blind, arguments={**trained.arguments, "question_type": "where"})
    pairs = [(QUESTION, PASSAGE), ("What does Hugo sell?", PASSAGE)]
    good, bad, routed, mixed = (
        [found[0] for found in Reader(models).answer_many(pairs, batch_size=1)]
        for models in ([trained], [blind], [trained, specialist], [trained, blind])
    )
    assert routed == [bad[0], good[1]] and good[0] != bad[0]
    assert mixed[1].text == "tea" and mixed[1].score == pytest.approx(good[1].score / 4, abs=0.05)


@pytest.fixture
def file_run(train, data_dir):
    """Trained with a vector file that also holds a word that the training data lacks."""
    words = [*PASSAGE.lower().replace(".", " .").split(), "lisbon"]
    vectors = np.random.default_rng(0).normal(size=(len(words), 5)).round(3)
    Path("véc tors.txt").write_text(
        "".join(f"{w} {' '.join(map(str, v))}\n" for w, v in zip(words, vectors, strict=True))
    )
    overrides = [override for override in TOY if "embeddings" not in override]
    train(*overrides, "embeddings=file", "embeddings.path=véc tors.txt", "data.passages=50",
          "embeddings.trainable=true", "trainer.precision=32", "out=run")  # fmt: skip
    return Path("run")


def test_an_export_answers_alike_with_no_data_folder_and_no_pickle(file_run, command, data_dir):
    pairs = [(QUESTION, f"Ada lives in {city}.") for city in ("Lisbon", "Unheard", "Unseen")]
    expected = Reader.load(file_run).answer_many(pairs)
    assert (
        expected[0][0].score != expected[1][0].score == expected[2][0].score
    )  # Lisbon has its vector
    shutil.rmtree(data_dir)
    command("export", file_run, "whole")  # rebuilds the cached vectors
    command("export", file_run, "cut", "--max-words", "4")
    assert "not empty" in command("export", file_run, "whole", status=1)
    shutil.rmtree(data_dir)
    Path("véc tors.txt").unlink()
    shutil.move("whole", "moved")
    assert Reader.load("moved").answer_many(pairs) == expected
    lisbon, unheard, _ = Reader.load("cut").answer_many(pairs)
    assert lisbon[0].score == unheard[0].score and not data_dir.exists()
    assert {path.suffix for path in Path("moved").iterdir()} == {".safetensors", ".json", ".md"}
    assert str(Path.cwd()) not in Path("moved/reader.json").read_text()
    assert "synthetic" in Path("moved/README.md").read_text()


def test_a_run_can_start_from_another_and_inherits_its_model(toy_run, train, command):
    command("export", toy_run, "exported")
    train("init_from=exported", "data=toy", "data.question_type=when", "trainer.max_steps=2",
          "optim.lr=1e-5", "model.dropout=0.2", "logger=csv", "out=tuned")  # fmt: skip
    stored = StoredModel.load(Path("tuned"))
    assert [stored.arguments[key] for key in ("hidden", "dropout", "question_type")] == [
        32,
        0.2,
        "when",
    ]
    assert load(Path("tuned/metrics.json"))["f1"] > 90
    assert "don't fit" in train("init_from=exported", "data=toy", "model.hidden=8", status=1)
    assert "not mpcm" in train("init_from=exported", "data=toy", "model=mpcm", status=1)


def test_damaged_unfinished_and_future_runs_are_refused(toy_run, tmp_path):
    run = shutil.copytree(toy_run, tmp_path / "run")
    checkpoint = torch.load(run / "last.ckpt", weights_only=True)
    checkpoint["qa_lightning"]["format"] = 99
    torch.save(checkpoint, run / "best.ckpt")
    (run / "last.ckpt").write_bytes((toy_run / "last.ckpt").read_bytes()[:5000])
    (run / "metrics.json").unlink()
    for path, message in (
        (run, "has not finished"),
        (run / "last.ckpt", "damaged"),
        (run / "best.ckpt", "version 99"),
    ):
        with pytest.raises(UserError, match=message):
            Reader.load(path)
