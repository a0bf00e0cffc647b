"""Small builders that several test files use."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from hydra import compose, initialize_config_dir

from qa_lightning.config import CONF_DIR
from qa_lightning.data import windows
from qa_lightning.data.batches import Source
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example
from qa_lightning.data.lexicon import describe_words
from qa_lightning.data.vectors import open_vectors
from qa_lightning.models.dcn import DCN
from qa_lightning.models.dcn_fast import FastDCN
from qa_lightning.models.module import SpanModule
from qa_lightning.models.mpcm import MPCM
from qa_lightning.training.prepare import make_job

RUN = [sys.executable, "-m", "qa_lightning.run"]
CLI = [sys.executable, "-m", "qa_lightning"]
TOY = ["data=toy", "budget=cpu", "logger=csv", "embeddings.dim=24", "model.hidden=16"]
TOY += ["trainer.threads=1", "trainer.accelerator=cpu"]
SHORT = [*TOY, "data.passages=24", "trainer.max_epochs=3", "trainer.log_every_n_steps=2"]  # 9 steps
SHORT += ["trainer.checks_per_epoch=1"]

SMALL_DCN = {"hidden": 6, "iterations": 3, "dropout": 0.0}
SMALL_MPCM = {"hidden": 5, "perspectives": 4, "dropout": 0.0}
PAPER_MODELS = {
    "fc_dcn": (DCN, {**SMALL_DCN, "pool": 16}),
    "fc_dcn, pool 3": (DCN, {**SMALL_DCN, "pool": 3}),
    "fc_dcn, one guess": (DCN, {**SMALL_DCN, "iterations": 1}),
    "without A": (DCN, {**SMALL_DCN, "hidden": 7, "encoder": "plain"}),
    "dcn": (DCN, {**SMALL_DCN, "encoder": "plain", "original": True, "iterations": 5}),
    "mpcm": (MPCM, SMALL_MPCM),
    "mpcm, ablated": (MPCM, {**SMALL_MPCM, "strategies": ["mean"], "separate_aggregators": True}),
    "mpcm_full": (MPCM, {**SMALL_MPCM, "filter": True, "shared_context": True, "characters": 3}),
}
MODELS = {
    **PAPER_MODELS,
    "dcn_fast": (FastDCN, {"hidden": 4, "self_attention": True, "dropout": 0.0}),
}


def job_of(*overrides):
    with initialize_config_dir(str(CONF_DIR), version_base="1.3"):
        return make_job(compose("config", list(overrides)), overrides)


def once_at(monkeypatch, hook, step, action):
    original, done = getattr(SpanModule, hook), []

    def wrapped(self, *arguments):
        if self.global_step == step and not done:
            done.append(action(self))
        return original(self, *arguments)

    monkeypatch.setattr(SpanModule, hook, wrapped)


def example(passage, question="What?", answer=None, name="q", document="doc"):
    if answer is None:
        return Example(name, question, passage, document)
    start = passage.index(answer)
    return Example(name, question, passage, document, (answer,), ((start, start + len(answer)),))


def source_of(examples, dim=8, tuned=()):
    """Random vectors, with the words that begin with "x" marked as unknown."""
    encoded = Encoded(examples)
    words = describe_words(encoded.tokens.words, open_vectors("random", dim), tuned)
    unknown = np.array([word.startswith("x") for word in encoded.tokens.words])
    return Source(
        encoded, words._replace(vectors=words.vectors * ~unknown[:, None], unknown=unknown)
    )


def random_source(seed, lengths=((9, 3), (1, 1), (14, 6), (5, 2))):
    random = np.random.default_rng(seed)

    def text(count):
        return " ".join(f"{random.choice(list('wwwx'))}{random.integers(30)}" for _ in range(count))

    examples = []
    for number, (passage_length, question_length) in enumerate(lengths):
        passage = text(passage_length)
        answer = str(random.choice(passage.split()))
        examples.append(example(passage, text(question_length), answer, f"q{number}"))
    return source_of(examples, tuned=["w1", "w2", "x3"])


def batch_of(source, questions=None):
    chosen = np.arange(len(source.encoded)) if questions is None else np.array(questions)
    return source.batch(windows.whole(source.encoded, chosen))


def small_model(name, seed=0, **common):
    """In float64, with weights large enough that the decoder's guesses move."""
    kind, arguments = MODELS[name]
    torch.manual_seed(seed)
    vectors = {"dim": 8, "has_unknown": True}
    model = kind(**arguments, vectors=vectors, tuned_words=["w1", "w2", "x3"], **common).double()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_(0, 0.5)
    return model


def call(command, *arguments, status=0, **options):
    """Runs a real process, and returns all that it printed."""
    done = subprocess.run(
        [*command, *map(str, arguments)],
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=240, **options,
    )  # fmt: skip
    assert done.returncode == status, done.stdout
    return done.stdout


def load(path):
    return json.loads(path.read_text())


def weights(run):
    stored = torch.load(f"{run}/last.ckpt", weights_only=True)["state_dict"]
    return {key: value.tolist() for key, value in stored.items()}


def outcome(run):
    return weights(run), [Path(run, name).read_text() for name in ("predictions.json", "curve.csv")]
