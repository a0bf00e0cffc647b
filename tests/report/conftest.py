"""Run folders whose per-question scores are known, written without any training."""

import functools
from pathlib import Path

import numpy as np
import pytest
from omegaconf import OmegaConf

from qa_lightning.data.downloads import SQUAD_CHECKSUMS
from qa_lightning.data.examples import to_squad
from qa_lightning.storage import write_json, write_text
from tests.helpers import example, job_of

QUESTIONS, DOCUMENTS = 800, 20
RULES = ("best_span", "argmax", "reestimate")
composed = functools.cache(job_of)


def write_run(
    folder, f1, *overrides, seed=0, reestimate=0, config=(), metrics=(), manifest=(), size=QUESTIONS
):
    """A run that claims to be on SQuAD, with this F1 give or take noise; unfinished if it is None.

    `config` (by dotted key), `metrics` and `manifest` replace what the overrides would give.
    """
    job = composed(*overrides)
    settings = OmegaConf.create({**job.settings.model_dump(), "seed": seed})
    for key, value in dict(config).items():
        OmegaConf.update(settings, key, value)
    write_text(folder / "config.yaml", OmegaConf.to_yaml(settings))
    own = {"format": 1, "terms": job.terms, "fingerprints": dict(SQUAD_CHECKSUMS)}
    write_json(folder / "run.json", own | dict(manifest))
    if f1 is None:
        return folder
    noise = np.random.default_rng(list(folder.name.encode())).normal(0, 1, size)
    means = {r: f1 + reestimate * (r == "reestimate") + 3 * (r == "best_span") for r in RULES}
    examples = [
        example("Ada lives in Oslo.", "Where?", "Oslo", f"q{n}", f"doc{n % DOCUMENTS}")
        for n in range(size)
    ]
    answers = {
        "id": [e.id for e in examples],
        "document": [e.document for e in examples],
        "type": ["where"] * size,
        "answerable": [True] * size,
        "passage_tokens": [5] * size,
        "answer_tokens": [1] * size,
        "guesses": [[[0, 3]] * size, [[13, 17]] * size],
        "rules": {
            rule: {"f1": (mean + noise - noise.mean()).tolist(), "characters": [[13, 17]] * size}
            for rule, mean in means.items()
        },
    }
    rules = {r: {"em": 9, "f1": v, "first_reference": {"em": 8, "f1": 7}} for r, v in means.items()}
    facts = {"questions": size, "hardware": "1 core", "precision": "32-true", "rules": rules}
    write_json(folder / "answers.json.gz", answers)
    write_json(folder / "metrics.json", rules["best_span"] | facts | dict(metrics))
    write_json(folder / "dev.json.gz", to_squad(examples))
    write_text(folder / "curve.csv", "step,epoch,train/loss,dev/f1\n5,0.5,3,\n10,1,2,50\n")
    return folder


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """`write_run`, into a new folder of `sweep`, which is in the working directory."""
    monkeypatch.chdir(tmp_path)

    def write(f1, *overrides, **changes):
        number = len(list(Path("sweep").glob("*")))
        return write_run(Path("sweep", f"run{number}"), f1, *overrides, **changes)

    return write
