import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from safetensors.numpy import save_file

from qa_lightning import storage
from qa_lightning.data.vectors import open_vectors, reopen_vectors
from qa_lightning.errors import UserError

WORDS = ["Bank", "bank", "at home", "'", "null", "2\u00a0500", "\u0085", "#", "cafe"]
TEXT = "".join(f"{word} {n}.5 -{n}e-1\n" for n, word in enumerate(WORDS))


def from_text(tmp_path, text, name="v.txt"):
    (tmp_path / name).write_bytes(
        gzip.compress(text.encode()) if name.endswith("gz") else text.encode()
    )
    return open_vectors("file", path=str(tmp_path / name))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (TEXT, "v.txt"),
        (TEXT, "v.txt.gz"),
        (f"{len(WORDS)} 2\n" + TEXT.replace("\n", " \n"), "v.vec"),
        ("\ufeff" + TEXT.replace("\n", "\r\n\r\n"), "v.txt"),
        (TEXT.replace(" -", "\t -"), "v.txt"),
        (TEXT + "bank 9 9", "v.txt"),  # the first of two entries counts
    ],
)
def test_vector_files_as_people_have_them(text, name, tmp_path):
    table, known = from_text(tmp_path, text, name).lookup(WORDS)
    assert known.all()
    np.testing.assert_allclose(table, [[n + 0.5, -n / 10] for n in range(len(WORDS))], rtol=1e-3)


def test_a_word_takes_its_nearest_spelling(tmp_path):
    table, known = from_text(tmp_path, TEXT).lookup(["Bank", "BANK", "Café", "’", "absent"])
    assert table[:, 0].tolist() == [0.5, 1.5, 8.5, 3.5, 0] and known.tolist() == [1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a GloVe or word2vec text file"),
        ("a 0,1 0,2\n", "decimal points"),
        (TEXT + "cut 0.1", "line 10: expected a word and 2 numbers, and found 1"),
        (TEXT + "long 0.1 0.2 0.3", "line 10: expected a word and 2 numbers, and found 3"),
        (TEXT + "bad nan 0.2", "line 10: expected 2 finite numbers"),
        (TEXT + "big 1e9 0.2", "line 10: expected 2 finite numbers"),
        ("50 2\n" + TEXT, "promises 50 words on line 1, and holds 9"),
    ],
)
def test_broken_vector_files(text, message, tmp_path):
    with pytest.raises(UserError, match=message):
        from_text(tmp_path, text)


def test_lost_or_damaged_caches_are_rebuilt_and_other_vectors_are_noticed(tmp_path, data_dir):
    recipe = from_text(tmp_path, TEXT).recipe
    (cache,) = (data_dir / "cache").glob("vectors-*")
    storage.write_bytes(cache, cache.read_bytes()[:-9])
    assert reopen_vectors(recipe).lookup(["bank"])[0][0, 0] == 1.5
    shutil.rmtree(data_dir)
    assert from_text(tmp_path, TEXT.replace("1.5", "7.5")).lookup(["bank"])[0][0, 0] == 7.5
    with pytest.raises(UserError, match="differ from those that this model was trained with"):
        reopen_vectors(recipe)


def test_jobs_that_start_together_build_a_cache_once(data_dir):
    builds = []

    def job(_):
        return storage.cached("x.json", lambda: builds.append(1) or b"[1]", storage.read_json)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(job, range(8))) == [[1]] * 8
    assert builds == [1]


def test_a_read_only_data_folder_is_left_alone(tmp_path, data_dir, monkeypatch):
    data_dir.mkdir()
    monkeypatch.setattr(storage.platformdirs, "user_cache_path", lambda _: tmp_path / "own")
    monkeypatch.setattr(storage.os, "access", lambda path, _: path != data_dir)
    assert from_text(tmp_path, TEXT).path.is_relative_to(tmp_path / "own")
    assert not list(data_dir.iterdir())


def test_random_vectors_are_seeded_by_the_word():
    first, second = (open_vectors("random", 16).lookup(w)[0] for w in (["a", "b"], ["c", "B", "a"]))
    assert (first == second[[2, 1]]).all() and (first[0] != first[1]).any()


@pytest.fixture
def hub_folder(tmp_path):
    vocabulary = ["[UNK]", "play", "##ing", "sun", "rain"]
    definition = {
        "version": "1.0", "truncation": None, "padding": None, "added_tokens": [],
        "normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"},
        "post_processor": None, "decoder": None,
        "model": {
            "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": {w: n for n, w in enumerate(vocabulary)},
        },
    }  # fmt: skip
    storage.write_json(tmp_path / "model/tokenizer.json", definition)
    pieces = np.random.default_rng(0).normal(3, 1, (5, 4)).astype(np.float32)
    save_file(
        {"bert.embeddings.word_embeddings.weight": pieces}, tmp_path / "model/model.safetensors"
    )
    return tmp_path / "model", pieces


def test_hub_vectors_are_scaled_sums_of_principal_pieces(hub_folder):
    folder, pieces = hub_folder
    left, singular, _ = np.linalg.svd(pieces - pieces.mean(0), full_matrices=False)
    projected = (left * singular)[:, :3]
    expected = np.stack([projected[1] + projected[2], projected[3], projected[0]])
    expected *= 5.5 / np.linalg.norm(expected, axis=1, keepdims=True)
    table, known = open_vectors("hub", 3, model=str(folder)).lookup(["Playing", "sun", "zzz"])
    assert known.all()
    np.testing.assert_allclose(table * np.sign(table[1] * expected[1]), expected, atol=0.02)


def test_hub_refuses_a_width_that_it_lacks_and_a_model_tuned_for_answering(hub_folder):
    folder, pieces = hub_folder
    with pytest.raises(UserError, match="has only 4"):
        open_vectors("hub", 5, model=str(folder))
    save_file(
        {"word_embeddings.weight": pieces, "qa_outputs.bias": pieces[0]},
        folder / "model.safetensors",
    )
    with pytest.raises(UserError, match="tuned for question answering"):
        open_vectors("hub", 2, model=str(folder))
