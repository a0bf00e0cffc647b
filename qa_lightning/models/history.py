"""What a reader was trained on, where it kept no record: format 1, and the hub's models."""

import json

from qa_lightning.data.datasets import Dataset
from qa_lightning.data.downloads import squad_path
from qa_lightning.data.seen import Seen
from qa_lightning.models.stored import StoredModel
from qa_lightning.storage import cached, digest, read_json


def presumed_seen(stored: StoredModel) -> Seen | None:
    """From its settings, if they name data that is at hand: the toy corpus, or SQuAD on disk."""
    settings = stored.about.get("settings") or {}
    data = settings.get("data") or {}
    name = data.get("name")
    at_hand = name == "toy" or (name == "squad" and squad_path("train").exists())
    if settings.get("init_from") or not at_hand:
        return None
    known = ("name", "passages", "hard", "holdout", "question_type")
    dataset = Dataset(**{key: data[key] for key in known if data.get(key) is not None})

    def build() -> bytes:
        # A dev file would be downloaded, so train is read as the two parts of a split.
        parts = Dataset(**{**vars(dataset), "holdout": dataset.holdout or 0.5}).load()
        trained_on = parts[:1] if dataset.holdout else parts
        seen = Seen.of(example.passage for part in trained_on for example in part.examples)
        return json.dumps([sorted(seen.hashes), sorted(seen.scripts)]).encode()

    if name == "toy":
        hashes, scripts = json.loads(build())
    else:
        key = digest(vars(dataset), squad_path("train").stat().st_mtime_ns)
        hashes, scripts = cached(f"seen-{key[:24]}.json", build, read_json)
    return Seen(frozenset(hashes), frozenset(scripts))
