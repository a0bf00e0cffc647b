"""Which of a run's settings may leave the machine.

Any text in a config can be a path, a column name or a user name, and no list of such keys could
keep up with users' own models and callbacks. So the rule runs the other way: numbers pass, and so
do the words that this package's own configs use. Other text is replaced by a short digest, which
still tells two values apart.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any

import yaml

from qa_lightning.config import CONF_DIR, SWEEPS_DIR
from qa_lightning.config.settings import Settings
from qa_lightning.storage import digest

# What users call their own model, loss or budget: these are labels, chosen to be shown.
_LABEL_KEY = re.compile(r"\w+\.name")
_WORD = re.compile(r"[\w-]+")
# These stay hidden even where they happen to be words of ours.
_ALWAYS_HIDDEN = ("data.train", "data.dev", "data.columns", "data.no_answer")


def public_value(key: str, value: Any, reveal: Collection[str] = ()) -> Any:
    """The value of the setting `key`, as W&B may see it."""
    if key in reveal or value is None:
        return value
    if key.startswith(_ALWAYS_HIDDEN):
        return hidden(value)
    if isinstance(value, int | float):
        return value
    if isinstance(value, list | tuple):
        return [public_value(key, item) for item in value]
    if not isinstance(value, str):
        return hidden(value)
    if value in our_words() or (_LABEL_KEY.fullmatch(key) and _WORD.fullmatch(value)):
        return value
    if key.endswith("_target_"):  # the module is one of the user's files
        return value.rpartition(".")[2]
    return hidden(value)


def public_key(key: str, keys: Collection[str]) -> str:
    """The names of settings and of a class's arguments pass. Other dicts may be keyed by paths."""
    parent = key.rpartition(".")[0]
    is_argument = "." not in parent or f"{parent}._target_" in keys or parent == "data.columns"
    return key if is_argument else f"{key.partition('.')[0]}.{hidden(key)}"


def public_group(group: str) -> str:
    """A sweep's group is `NAME-DIGEST`, where NAME may be that of the user's own sweep file."""
    name, _, suffix = group.rpartition("-")
    is_ours = name in our_words() and re.fullmatch("[0-9a-f]+", suffix)
    return group if is_ours else f"sweep-{digest(group)[:6]}"


def hidden(value: Any) -> str:
    return f"hidden-{digest(str(value))[:6]}"


@cache
def our_words() -> frozenset[str]:
    """The names and values in the package's configs and sweeps, and the choices in its schema."""
    files = [*CONF_DIR.rglob("*.yaml"), *SWEEPS_DIR.rglob("*.yaml")]
    documents = [yaml.safe_load(file.read_bytes()) for file in files]
    texts = _texts([documents, Settings.model_json_schema()])
    words = (word for text in texts for word in re.split(r"[\s=,\[\]]", text))
    return frozenset(["multirun", "search", *(file.stem for file in files), *words])


def _texts(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict):
        yield from _texts([value for key, value in node.items() if key != "description"])
    elif isinstance(node, list):
        for item in node:
            yield from _texts(item)
