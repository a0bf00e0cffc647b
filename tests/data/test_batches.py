"""Tokens, windows and batches."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from qa_lightning.data import windows
from qa_lightning.data.cleaning import clean
from qa_lightning.data.datasets import Dataset
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.module import SquadDataModule
from qa_lightning.data.order import Crop, Position, TrainingBatches, scoring_groups
from qa_lightning.data.tokenizer import tokenize
from qa_lightning.data.toy import toy_corpus
from qa_lightning.data.vectors import open_vectors
from qa_lightning.spans.official import summarize
from tests.helpers import example, random_source, source_of


def words(text):
    tokens = tokenize([text])
    return [tokens.words[index] for index in tokens.ids]


@pytest.mark.parametrize(
    "spaced",
    [
        "She| did|n't| pay| $|1,250.50| in| the| U.S.| at| 07:30|.",
        "Ann|’s| well|-|known| 1990s| café|,| (|'|sun|'|)",
        "東|京|2020|😀| e\u0301te\u0301",
    ],
)
def test_tokens_by_hand(spaced):
    assert words(spaced.replace("|", "")) == [word.strip() for word in spaced.split("|")]


@given(st.text(st.characters(exclude_categories=["Cf", "Cc"]), max_size=60))
def test_tokens_are_ordered_slices_that_cover_all_but_spaces(text):
    assume(clean(text)[1] is None)
    offsets = tokenize([text]).offsets
    assert words(text) == [text[start:end] for start, end in offsets]
    assert (np.diff(offsets.flatten()) >= 0).all()
    assert "".join(words(text)) == "".join(text.split())


def test_answers_map_to_the_tokens_that_they_touch():
    examples = [example("In the 1970s it grew", answer=a) for a in ("In", "1970", "s it", "grew")]
    encoded = Encoded(
        [*examples, example("no answer"), example("blank", " ", "blank"), example(" ")]
    )
    assert encoded.texts(encoded.gold) == ["In", "1970s", "1970s it", "grew", "", "", ""]


@pytest.fixture(scope="module")
def source():
    lengths = np.random.default_rng(0).integers(1, 200, (203, 2)) // [1, 10] + [0, 1]
    return random_source(0, lengths.tolist())


def resumed(source, batch_size, seed, step, steps, crop=None):
    """The batches that a Trainer would get from `step` on, epoch after epoch."""

    def position():
        return Position(*divmod(step, batches.steps_per_epoch), step, steps)

    batches = TrainingBatches(source, batch_size, seed, position, crop=crop)
    while step < steps:
        for batch in batches:
            yield batch
            step += 1


def order(batches):
    return [batch.ids for batch in batches]


def test_each_epoch_shows_every_question_once_in_a_new_seeded_order(source):
    two_epochs = order(resumed(source, 8, 1, 0, 52))
    first, second = two_epochs[:26], two_epochs[26:]
    assert (
        sorted(sum(first, ()))
        == sorted(sum(second, ()))
        == sorted(e.id for e in source.encoded.examples)
    )
    assert first != second
    assert (
        first
        == order(TrainingBatches(source, 8, seed=1))
        != order(TrainingBatches(source, 8, seed=2))
    )
    for step in (1, 26, 30):
        assert order(resumed(source, 8, 1, step, 52)) == two_epochs[step:]


def test_buckets_leave_little_padding(source):
    masks = [batch.passage_mask for batch in TrainingBatches(source, 8, seed=0)]
    assert sum(mask.sum() for mask in masks) / sum(mask.numel() for mask in masks) > 0.85


def test_processes_share_each_batch(source):
    whole, left, right = (
        order(TrainingBatches(source, 8, 0, rank=r, processes=p))
        for r, p in ((0, 1), (0, 2), (1, 2))
    )
    assert [sorted(a + b) for a, b in zip(left, right, strict=True)] == list(map(sorted, whole))


@pytest.mark.parametrize("batch_size", [None, 1, 7])
def test_scoring_reads_every_question_once(source, batch_size):
    assert sorted(np.concatenate(scoring_groups(source.encoded, batch_size))) == list(range(203))


@given(st.integers(0, 1499), st.integers(1, 400), st.integers(0, 9))
def test_a_long_passage_trains_on_one_window_with_the_answer_and_some_without(start, length, seed):
    tokens = [f"w{n}." for n in range(750)]
    long = source_of([example(" ".join(tokens), answer="w0")], dim=2)
    end = min(start + length, 1500) - 1
    long.encoded.gold[0] = start, end
    rows = windows.for_training(
        long.encoded, np.array([0]), long.windowing, np.random.default_rng(seed)
    )
    gold = long.batch(rows).gold
    assert (gold[0] + rows[0, 1]).tolist() == [start, end]
    assert len(rows) > 1 and (gold[1:] == -1).all()
    assert (rows[:, 1] >= 0).all() and (rows[:, 1] + rows[:, 2] <= 1500).all()


@given(st.integers(0, 99), st.integers(1, 40), st.integers(1, 120), st.integers(0, 9))
def test_a_crop_keeps_the_answer_and_its_words(start, length, tokens, seed):
    source = source_of([example(" ".join(f"w{n}" for n in range(100)), answer="w0")], dim=2)
    end = min(start + length, 100) - 1
    source.encoded.gold[0] = start, end
    whole = windows.whole(source.encoded, np.array([0]))
    rows = windows.cropped(source.encoded, whole, tokens, np.random.default_rng(seed))
    batch, (_, first, size) = source.batch(rows), rows[0]
    assert size == min(100, max(tokens, end - start + 1)) and 0 <= first <= 100 - size
    assert (batch.gold[0] + first).tolist() == [start, end]
    assert batch.may_lack_answer.item() == (size < 100)
    shown = batch.words.vectors[batch.passage[0, batch.gold[0]]]
    assert (shown.numpy() == source.words.vectors[[start, end]]).all()


def test_the_answer_falls_anywhere_in_a_crop_and_an_empty_window_stays_empty():
    source = source_of([example(" ".join(f"w{n}" for n in range(100)), answer="w50")], dim=2)
    rows = np.array([[0, 0, 100], [0, 60, 40]]).repeat(200, 0)
    rows = windows.cropped(source.encoded, rows, 8, np.random.default_rng(0))
    assert set(source.batch(rows[:200]).gold[:, 0].tolist()) == set(range(8))
    assert rows[200:, 1].min() == 60 and rows[200:, 1].max() == 92


def test_cropping_ends_at_its_share_and_resumes_exactly():
    source = source_of([example(" ".join(f"w{n}" for n in range(100)), answer="w50")] * 8, dim=2)

    def shown(step):
        batches = resumed(source, 4, 0, step, 8, Crop(16, 0.75))
        return [(int(batch.passage_mask.sum(1).max()), batch.gold.tolist()) for batch in batches]

    assert [size for size, _ in shown(0)] == [16] * 6 + [100] * 2
    assert shown(0)[0] != shown(0)[2] and shown(3) == shown(0)[3:]


def test_toy_dev_is_new_and_its_questions_must_be_read():
    train, dev = toy_corpus(200, 30)
    assert not {e.passage for e in train} & {e.passage for e in dev}
    for passage in {e.passage for e in dev}:
        assert len({e.spans for e in dev if e.passage == passage}) == 4


def test_real_squad_survives_tokenizing(real_data):
    data = SquadDataModule(Dataset(), open_vectors("glove_6b", 50))
    scores = summarize(data.dev.texts(data.dev.gold), data.dev.examples)
    assert scores["questions"] == 10_570 and scores["first_reference"]["f1"] >= 99.5
    assert sum(len(batch.indices) for batch in data.val_dataloader()) == 10_570
    assert (data.train.gold >= 0).all() and data.train.passage_length.max() <= data.windowing.whole
    assert data.dev_source.words.unknown[data.dev.tokens.ids].mean() < 0.01
