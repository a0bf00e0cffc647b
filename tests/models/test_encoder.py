"""Pretrained transformers, as tiny models that are built here with each kind of tokenizer."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from qa_lightning import Reader
from qa_lightning.data.toy import toy_corpus
from qa_lightning.errors import UserError
from qa_lightning.layers.units import token_scores
from qa_lightning.models.encoder import Encoder
from tests.helpers import batch_of, example, load, source_of

TEXTS = [text for e in toy_corpus(40, 0)[0] for text in (e.passage, e.question)] + ["東京在日本"]
QUESTION, PASSAGE = "Where does Ada live?", "Hugo sells tea. Ada lives in Cape Town."
SPECIAL = ["[CLS]", "[PAD]", "[SEP]", "[UNK]"]
SMALL = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}


def tokenizer_of(kind):
    options = {"vocab_size": 300, "special_tokens": SPECIAL, "show_progress": False}
    if kind == "wordpiece":
        tokenizer, trainer = Tokenizer(models.WordPiece()), trainers.WordPieceTrainer(**options)
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.WordPiece()
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    else:
        if kind == "bpe":
            alphabet = pre_tokenizers.ByteLevel.alphabet()
            tokenizer = Tokenizer(models.BPE())
            trainer = trainers.BpeTrainer(initial_alphabet=alphabet, **options)
            tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            tokenizer.decoder = decoders.ByteLevel()
        else:
            tokenizer = Tokenizer(models.Unigram())
            trainer = trainers.UnigramTrainer(unk_token="[UNK]", **options)
            tokenizer.pre_tokenizer, tokenizer.decoder = (
                pre_tokenizers.Metaspace(),
                decoders.Metaspace(),
            )
        tokenizer.post_processor = processors.RobertaProcessing(
            ("[SEP]", 2), ("[CLS]", 0), True, False
        )
    tokenizer.train_from_iterator(TEXTS, trainer)
    return tokenizer


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """By kind of tokenizer: a folder with a random model, that model, and its tokenizer."""
    import transformers

    made = {}
    for kind, model_type in (("wordpiece", "bert"), ("bpe", "roberta"), ("unigram", "xlm-roberta")):
        folder, pieces = tmp_path_factory.mktemp(kind), tokenizer_of(kind)
        config = transformers.AutoConfig.for_model(
            model_type, vocab_size=pieces.get_vocab_size(), max_position_embeddings=66,
            pad_token_id=1, type_vocab_size=1 + (kind == "wordpiece"), initializer_range=0.1,
            **SMALL,
        )  # fmt: skip
        torch.manual_seed(0)
        model = transformers.AutoModelForQuestionAnswering.from_config(config).eval()
        model.save_pretrained(folder)
        transformers.PreTrainedTokenizerFast(tokenizer_object=pieces).save_pretrained(folder)
        made[kind] = folder, model, pieces
    return made


@pytest.mark.parametrize("kind", ["wordpiece", "bpe", "unigram"])
@pytest.mark.parametrize("passage", [PASSAGE, "東京在日本"])
def test_a_word_scores_as_its_best_piece_does_in_the_library(published, kind, passage):
    folder, model, tokenizer = published[kind]
    pair = tokenizer.encode(QUESTION, passage)
    types = {"token_type_ids": torch.tensor([pair.type_ids])} if kind == "wordpiece" else {}
    logits = model(torch.tensor([pair.ids]), **types).start_logits[0]
    batch = batch_of(source_of([example(passage, QUESTION), example(passage * 2, "What?")]))
    ours = Encoder(str(folder)).eval()(batch).start[0, 0]
    pieces = [(n, *pair.offsets[n]) for n, side in enumerate(pair.sequence_ids) if side == 1]
    for word, (start, end) in enumerate(batch.texts[0].offsets):
        # A word that begins inside a piece loses one, so that the piece's first word wins.
        own = [
            logits[n] - float(word > 0 and a < batch.texts[0].offsets[word - 1, 1])
            for n, a, b in pieces
            if a < end and b > start
        ]
        assert ours[word].item() == pytest.approx((max(own) - logits[0]).item(), abs=1e-4)


def test_units_by_hand():
    batch = batch_of(source_of([example("ab cd ef")]))
    scores = torch.tensor([[[9.0, 9.0], [1.0, 2.0], [3.0, 0.0], [5.0, 7.0]]])
    start, end = token_scores(scores, [np.array([[0, 0], [0, 1], [1, 2], [2, 8]])], batch)
    assert (start[0, :3].tolist(), end[0, :3].tolist()) == ([3, 5, 4], [2, 6, 7])


@pytest.mark.parametrize("kind", ["wordpiece", "bpe"])
def test_every_word_of_a_long_odd_passage_is_read_and_answers_are_slices(published, kind):
    passage = "Ada [SEP] lives \ud83d in Cape Town. " * 30
    model = Encoder(str(published[kind][0])).eval()
    batch = batch_of(source_of([example(passage, QUESTION * 40)]))
    pieces = model.pieces(batch.texts)
    assert pieces.ids.shape[1] <= 64 and len(pieces.ids) > 3
    assert (pieces.ids == 2).sum(1).max() == (2 if kind == "wordpiece" else 3)
    assert (model(batch).start[batch.passage_mask[:, None]] > -30).all()
    reader = Reader.load(f"hf:{published[kind][0]}", precision="32-true")
    (clean,), (typeset,) = (
        reader.answer(QUESTION, text, always_answer=True)
        for text in (PASSAGE, PASSAGE.replace("ll", "l\xadl").replace("iv", "i\xadv"))
    )
    assert (typeset.text.replace("\xad", ""), typeset.score) == (clean.text, clean.score)


def test_an_encoder_is_fine_tuned_exported_and_needs_its_source_no_more(published, train, command):
    source = shutil.copytree(published["wordpiece"][0], "secret-model")
    train("model=encoder", f"model.pretrained={source}", "data=toy", "embeddings=none",
          "data.passages=400", "model.freeze_embeddings=false", "optim.lr=0.01", "logger=csv",
          "trainer.cpu_processes=1", "trainer.precision=32", "out=run")  # fmt: skip
    assert load(Path("run/metrics.json"))["f1"] > 20
    shutil.rmtree(source)
    command("export", "run", "exported")
    assert not any(b"secret" in path.read_bytes() for path in Path("exported").iterdir())
    command("evaluate", "exported", "run/dev.json.gz", "--output", "again.json")
    assert load(Path("again.json")) == load(Path("run/predictions.json"))
    for start in ("exported", f"hf:{published['bpe'][0]}"):
        printed = train(f"init_from={start}", "data=toy", "trainer.max_steps=1", "logger=csv")
        assert "encoder:" in printed and "its own inputs" in printed


@pytest.mark.parametrize("kind", ["wordpiece", "bpe"])
def test_an_int8_encoder_scores_as_its_source_and_only_answers(published, kind, command, train):
    command("export", source := f"hf:{published[kind][0]}", "small", "--onnx")
    pairs = [(QUESTION, PASSAGE), ("What?", PASSAGE * 9)]  # the second takes several sequences
    theirs, ours = (
        [own[0] for own in Reader.load(name, precision="32").answer_many(pairs, always_answer=True)]
        for name in (source, "small")
    )
    assert [a.score for a in ours] == pytest.approx([a.score for a in theirs], rel=0.05)
    assert ours[0].text == theirs[0].text
    assert "can only answer" in train("init_from=small", "data=toy", "logger=csv", status=1)


def test_a_reranker_with_one_output_gets_a_head_for_both_ends(published, tmp_path):
    import transformers

    folder = shutil.copytree(published["wordpiece"][0], tmp_path / "reranker")
    config = transformers.AutoConfig.from_pretrained(folder, num_labels=1)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    scores = Encoder(str(folder))(batch_of(source_of([example(PASSAGE, QUESTION)])))
    assert not torch.equal(scores.start, scores.end)


def test_remote_code_is_never_run_and_odd_models_are_refused(published, tmp_path):
    folder = shutil.copytree(published["wordpiece"][0], tmp_path / "model")
    (folder / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = load(folder / "config.json")
    config["auto_map"] = {"AutoConfig": "mine.A", "AutoModelForQuestionAnswering": "mine.B"}
    (folder / "config.json").write_text(json.dumps(config))
    assert Reader.load(f"hf:{folder}").answer(QUESTION, PASSAGE, always_answer=True)
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "mine"}))
    published["wordpiece"][1].bert.save_pretrained(headless := tmp_path / "headless")
    shutil.copy(folder / "tokenizer.json", headless)
    for name, message in (
        (f"hf:{folder}", "is never run"),
        (f"hf:{headless}", "not trained to answer questions"),
        ("hf:./missing", "There is no folder"),
        (headless, f"write hf:{headless}"),
    ):
        with pytest.raises(UserError, match=message):
            Reader.load(name)
    assert not (tmp_path / "ran").exists()
