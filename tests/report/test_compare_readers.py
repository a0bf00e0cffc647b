"""`compare` on readers: the cache, the marks, the speed and the perturbations."""

import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.answering.reader import Reader
from qa_lightning.data.examples import to_squad
from qa_lightning.data.files import read_corpus
from qa_lightning.data.toy import toy_corpus
from qa_lightning.report.comparison import cache
from qa_lightning.report.comparison.arguments import ReaderOptions
from qa_lightning.report.comparison.perturbations import perturbed, with_typing_error
from qa_lightning.spans.official import summarize
from qa_lightning.storage import read_json, write_json
from tests.helpers import example


@pytest.fixture
def asked(monkeypatch, data_dir):
    """The number of questions in each call to a reader, which starts with an empty cache."""
    calls, answer_many = [], Reader.answer_many

    def counted(self, pairs, **options):
        calls.append(len(pairs))
        return answer_many(self, pairs, **options)

    monkeypatch.setattr(Reader, "answer_many", counted)
    monkeypatch.setattr(cache.process, "tune_process", lambda: None)
    return calls


@pytest.fixture(scope="module")
def dev(toy_run):
    return read_corpus(toy_run / "dev.json.gz").examples[:30]


def test_a_reader_scores_as_its_own_answers_do(toy_run, dev, asked, command, monkeypatch):
    write_json(Path("dev.json"), to_squad(dev))
    shutil.copytree(toy_run, "copy")
    monkeypatch.setattr(Reader, "trained_on", lambda _, texts: [t == dev[0].passage for t in texts])
    printed = command(
        "compare", f"file={toy_run / 'predictions.json'}", f"run={toy_run}", "run=copy",
        "--on", "dev.json", "--perturb", "--output", "out",
    )  # fmt: skip
    file, run = read_json(Path("out/scores.json"))
    assert (run["f1"], run["delta"], run["seeds"]) == (file["f1"], 0, 1)
    assert run["seen"] == [e.passage for e in dev].count(dev[0].passage) and "†" in printed
    assert run["questions_per_second"] > 0 and run["hardware"] in printed
    assert file["questions_per_second"] is None and "synthetic" in printed
    answers = Reader.load(toy_run).answer_many([(e.question.upper(), e.passage) for e in dev])
    expected = summarize([own[0].text for own in answers], dev)["f1"]
    capitals = run["perturbed"]["capitals"]
    assert (capitals["f1"], capitals["delta"]) == pytest.approx((expected, expected - run["f1"]))
    assert "Typing error" in Path("out/scores.tex").read_text()


def test_a_stopped_reader_resumes_and_nothing_is_answered_twice(
    toy_run, dev, asked, data_dir, monkeypatch, tmp_path
):
    def predict(spec=toy_run, examples=dev):
        asked.clear()
        return cache.CachedReader(str(spec), ReaderOptions()).predict(examples, True, "toy")

    monkeypatch.setattr(cache, "_CHUNK", 12)
    predict(examples=dev[:12])  # what a command stopped in its second chunk leaves
    whole = predict()
    assert asked == [12, 6]
    assert predict(shutil.copytree(toy_run, tmp_path / "moved")) == whole and asked == []
    predict(examples=[dev[0]._replace(passage=dev[-1].passage), *dev[1:]])
    assert asked == [12]

    (folder,) = (data_dir / "cache").glob("predictions-*")
    assert folder.stat().st_mode & 0o077 == 0
    for path in folder.rglob("*.json"):
        assert whole[0].text not in path.read_text() or whole[0].text.isdigit()
        path.write_text("[[1,")
    assert predict() == whole and asked == [12, 12, 6]


def test_retiming_answers_only_its_sample(toy_run, dev, asked, monkeypatch):
    def speed(retime):
        asked.clear()
        return cache.CachedReader(str(toy_run), ReaderOptions(retime=retime)).speed(dev, True, "")

    monkeypatch.setattr(cache, "_TIMED_SAMPLES", (20,))
    first = speed(False)
    assert speed(False) == first and asked == []
    again = speed(True)
    assert asked == [16, 20] and again != first and speed(False) == again


def test_each_perturbation_changes_what_it_says():
    original = example("Ada lives in Oslo.", "Where does Ada live? ", "Oslo")
    changed = {name: examples[0] for name, examples in perturbed([original])}
    assert [changed[name].question for name in ("lower case", "capitals", "no question mark")] == [
        "where does ada live? ", "WHERE DOES ADA LIVE? ", "Where does Ada live",
    ]  # fmt: skip
    longer = changed.pop("unrelated sentence")
    assert original.passage in longer.passage and longer.passage.count(".") == 2
    assert {own.passage for own in changed.values()} == {original.passage}
    assert longer.question == original.question != changed["typing error"].question


@given(st.lists(st.text("abcéЖ", min_size=4), min_size=1, max_size=4))
def test_a_typing_error_changes_one_word_a_little_and_always_alike(words):
    typed = with_typing_error(" ".join(words))
    ((word, slip),) = [
        pair for pair in zip(words, typed.split(), strict=True) if len(set(pair)) > 1
    ]
    assert abs(len(word) - len(slip)) <= 1 and word[0] == slip[0]
    assert typed == with_typing_error(" ".join(words))


def test_editing_a_users_own_rule_empties_its_cache(toy_run, dev, asked, monkeypatch, tmp_path):
    source = tmp_path / "my_cached_rule.py"
    source.write_text("def rule(): ...")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(cache.StoredModel, "imports", ["my_cached_rule.rule"])
    for edit in ("", "", "  # edited"):
        source.write_text(source.read_text() + edit)
        cache.CachedReader(str(toy_run), ReaderOptions(trust=True)).predict(dev[:2], True, "")
    assert asked == [2, 2]


def test_a_reader_knows_which_test_questions_it_saw_or_cannot_read(toy_run, dev, asked):
    trained_on = toy_corpus(1, 60)[0][:3]
    reader = cache.CachedReader(str(toy_run), ReaderOptions())
    assert reader.seen([*trained_on, *dev]) == 3
    foreign = [example("Ада живёт в Осло.", "Где?", "Осло")] * 2
    assert reader.unreadable([*dev, *foreign]) == 2
