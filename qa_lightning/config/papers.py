"""Published settings and figures. Every figure here is quoted, not measured."""

from dataclasses import dataclass
from typing import Any

from qa_lightning.config.settings import flatten, is_operational
from qa_lightning.data.downloads import SQUAD_CHECKSUMS

ROW_KEYS = (
    "embeddings.dim", "model.hidden", "model.iterations", "optim.lr", "model.dropout", "loss.name",
)  # fmt: skip
# Zhong, Yuan and Huang, Table 1: the values of ROW_KEYS, then EM and F1.
TABLE1 = {
    1: (200, 100, 4, 0.005, 0.1, "cumulative", 44.0, 59.2),
    2: (200, 100, 4, 0.005, 0.1, "last", 43.2, 57.8),
    3: (200, 100, 4, 0.005, 0.1, "negative_sampling", 42.4, 56.9),
    4: (200, 100, 4, 0.005, 0.1, "weighted", 42.7, 57.5),
    5: (200, 100, 1, 0.005, 0.1, "cumulative", 43.3, 57.5),
    6: (200, 100, 4, 0.005, 0.1, "cumulative", 34.6, 47.6),
    7: (200, 100, 10, 0.005, 0.1, "cumulative", 43.5, 58.6),
    8: (300, 100, 4, 0.005, 0.1, "cumulative", 45.0, 59.8),
    9: (200, 200, 4, 0.005, 0.3, "cumulative", 38.7, 53.2),
    10: (200, 200, 4, 0.01, 0.3, "cumulative", 37.3, 52.1),
    11: (200, 200, 4, 0.01, 0.1, "cumulative", 39.1, 53.4),
    12: (200, 200, 4, 0.005, 0.5, "cumulative", 41.5, 55.9),
    13: (50, 50, 4, 0.005, 0.0, "cumulative", 40.1, 55.2),
}
ROW_HINTS = {
    1: "base", 2: "last loss", 3: "neg. sampling", 4: "weighted loss", 5: "H=1", 6: "without A",
    7: "H=10", 8: "d=300", 9: "l=200 drop=.3", 10: "l=200 drop=.3 lr=.01", 11: "l=200 lr=.01",
    12: "l=200 drop=.5", 13: "d=l=50 drop=0",
}  # fmt: skip
MAIN_RESULT, MAIN_ROWS, MAIN_EPOCHS = (52.3, 63.8), (8, 1, 7), 10
# Mao and Liu, Table 1, by decoding rule.
MPCM_TABLE = {
    "argmax": (47.52, 58.13),
    "expected": (47.2, 58.27),
    "clamp": (48.22, 59.5),
    "reestimate": (49.5, 61.27),
}
# Rules that need nothing added to a paper's model, so that any run can be shown under any of them.
PLAIN_RULES = ("best_span", *MPCM_TABLE)
_MPCM = {
    "model.hidden": 100, "model.perspectives": 50, "model.strategies": ["full", "max", "mean"],
    "model.dropout": 0.2, "model.separate_aggregators": False, "optim.lr": 0.002,
    "loss.name": "cumulative",
}  # fmt: skip


@dataclass(frozen=True)
class Published:
    source: str
    em: float
    f1: float
    rule: str
    """The decoding rule that the figures were obtained with."""
    defining: dict[str, Any]
    """A run that differs in one of these is another experiment."""
    conditions: dict[str, Any]
    """A run that differs in one of these is the same experiment, with a departure to state."""


def _conditions(vectors: str, epochs: int | None, **more: Any) -> dict[str, Any]:
    conditions = {"embeddings.name": vectors, "trainer.max_epochs": epochs, **more}
    return {key: value for key, value in conditions.items() if value is not None} | {
        "embeddings.trainable": False, "data.batch_size": 100, "trainer.max_steps": None,
        "optim.name": "adam", "data.crop": None,
    }  # fmt: skip


def row_settings(row: int) -> dict[str, Any]:
    """The settings that make a run this row of Table 1."""
    encoder = "plain" if row == 6 else "filter_context"
    printed = dict(zip(ROW_KEYS, TABLE1[row], strict=False))
    return printed | {"model.encoder": encoder, "model.filter": None}


def _table1(row: int, epochs: int, encoder: str | None) -> Published:
    defining, (em, f1) = row_settings(row), TABLE1[row][-2:]
    vectors = "glove_840b" if row == 8 else "glove_6b"
    more: dict[str, Any] = {"model.pool": 16}
    if row == 6 and encoder == "projected":  # the report's "without A" can be read this way too
        more["model.encoder"] = defining.pop("model.encoder")
    if row in MAIN_ROWS and epochs >= MAIN_EPOCHS:
        source = "DCN report, best of three rows, on the hidden test set"
        return Published(
            source, *MAIN_RESULT, "argmax", defining, _conditions(vectors, None, **more)
        )
    source = f"DCN report, Table 1, row {row}"
    return Published(source, em, f1, "argmax", defining, _conditions(vectors, 5, **more))


_MODELS = {
    "mpcm": Published(
        "MPCM report", *MPCM_TABLE["reestimate"], "reestimate",
        _MPCM | {"model.filter": False, "model.shared_context": False, "model.characters": 0},
        _conditions("glove_6b", 4, **{"embeddings.dim": 100}),
    ),
    "mpcm_full": Published(
        "Wang et al. (2016)", 66.1, 75.8, "argmax",
        _MPCM | {"model.filter": True, "model.shared_context": True, "model.characters": 50},
        _conditions("glove_840b", 10, **{"embeddings.dim": 300}),
    ),
    "dcn": Published(
        "Xiong et al. (2016)", 65.4, 75.6, "argmax",
        {"model.hidden": 200, "model.iterations": 4, "model.encoder": "plain", "model.filter": None,
         "model.original": True, "model.dropout": 0.3, "optim.lr": 0.002,
         "loss.name": "cumulative"},
        _conditions("glove_840b", 10, **{"embeddings.dim": 300, "model.pool": 16}),
    ),
}  # fmt: skip
_PLAIN_SQUAD = {
    "data.name": "squad", "data.holdout": None, "data.question_type": None, "init_from": None,
    "optim.weight_decay": 0,
}  # fmt: skip
# Settings that the papers leave open, and Trainer arguments that leave the weights as they are.
_ACCOUNTED_FOR = (
    "model.name", "loss.negatives", "optim.clip", "optim.warmup", "optim.decay",
    "trainer.max_epochs", "trainer.checks_per_epoch", "trainer.precision",
    "trainer.deterministic", "trainer.benchmark",
)  # fmt: skip
# Any other setting here that is switched on is a departure.
_SHAPE_TRAINING = (
    "model",
    "loss",
    "optim",
    "trainer",
    "teacher",
    "data.distractors",
    "data.casual",
)


def published(config: dict[str, Any], fingerprints: dict[str, str]) -> Published | None:
    """The figure that this run can be set beside, if there is one."""
    return _matching(config) if fingerprints.get("dev") == SQUAD_CHECKSUMS["dev"] else None


def _is_users_class(key: str, value: Any) -> bool:
    return key.endswith("._target_") and bool(value) and not str(value).startswith("qa_lightning.")


def users_own(config: dict[str, Any], section: str) -> bool:
    """Whether the model, loss, optimizer or decoding rule is a class from outside the package."""
    key = f"{section}._target_"
    return _is_users_class(key, flatten(config).get(key))


def _matching(config: dict[str, Any]) -> Published | None:
    flat = flatten(config)
    name = flat["model.name"]
    row = flat["row"] or (1 if name == "fc_dcn" else None)
    epochs, encoder = flat["trainer.max_epochs"], flat.get("model.encoder")
    paper = _table1(row, epochs, encoder) if row in TABLE1 else _MODELS.get(name)
    if paper is None or flat["decode.name"] not in PLAIN_RULES:
        return None
    if any(users_own(config, section) for section in ("model", "loss", "decode")):
        return None
    required = _PLAIN_SQUAD | paper.defining
    return paper if all(flat.get(key) == value for key, value in required.items()) else None


def departures(config: dict[str, Any]) -> list[str]:
    """How a run that has a published figure differs from the settings that reproduce it."""
    flat, paper = flatten(config), _matching(config)
    if paper is None:
        return []
    changed = [
        f"{key}={flat.get(key)}" + ("" if value is None else f" (not {value})")
        for key, value in paper.conditions.items()
        if flat.get(key) != value
    ]
    known = {*_ACCOUNTED_FOR, *_PLAIN_SQUAD, *paper.defining, *paper.conditions}
    added = [
        f"{key}={value}"
        for key, value in flat.items()
        if value
        and (key in _SHAPE_TRAINING or key.partition(".")[0] in _SHAPE_TRAINING)
        and not (key in known or is_operational(key))
        and (_is_users_class(key, value) or not key.endswith("._target_"))
    ]
    callbacks = [f"callbacks.{name}" for name, on in (config.get("callbacks") or {}).items() if on]
    return changed + added + callbacks
