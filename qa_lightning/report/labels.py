"""What tables call a run. A label never claims a setting that the run's config does not hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from qa_lightning.config.papers import ROW_HINTS, TABLE1, row_settings, users_own
from qa_lightning.config.settings import PATHS, flatten, identity
from qa_lightning.runs.run import Run


def true_terms(run: Run) -> list[str]:
    """The row or model, then the overrides, as `Run.terms` has them unless the config disagrees.

    It can: in run format 1, `init_from` replaced what a row or a group had set.
    """
    flat = flatten(run.config)
    overrides = dict(_true_override(term, flat) for term in run.terms[1:])
    head, row = flat["model.name"], flat["row"]
    if row in TABLE1:
        expected = row_settings(row) if flat["init_from"] else _what_row_tests(row)
        unmet = [key for key in expected if flat.get(key) != expected[key]]
        if head == "fc_dcn" and all(_is_overridden(key, overrides) for key in unmet):
            head = f"row{row:02}"
        elif head == "fc_dcn":
            overrides |= {
                key: _as_typed(flat.get(key))
                for key, value in row_settings(1).items()
                if flat.get(key) != value and not _is_overridden(key, overrides)
            }
    return [head, *(f"{key}={value}" for key, value in overrides.items())]


def row_hint(config: dict[str, Any]) -> str:
    """What a row of Table 1 tests, such as "last loss", if that is what ran."""
    flat, row = flatten(config), config["row"]
    if row not in TABLE1 or any(flat.get(k) != v for k, v in _what_row_tests(row).items()):
        return ""
    return "" if users_own(config, "loss") or users_own(config, "model") else ROW_HINTS[row]


def differing_terms(configs: Sequence[dict[str, Any]]) -> list[list[str]]:
    """For each config, the settings in which they are not all alike."""
    settings = [identity(config) for config in configs]
    keys = sorted({key for own in settings for key in own} - {"seed", "row"})
    keys = [key for key in keys if any(own.get(key) != settings[0].get(key) for own in settings)]
    return [[f"{key}={_as_typed(own.get(key))}" for key in keys] for own in settings]


def _what_row_tests(row: int) -> dict[str, Any]:
    base = row_settings(1)
    return {key: value for key, value in row_settings(row).items() if value != base[key]}


def _is_overridden(key: str, overrides: Mapping[str, str]) -> bool:
    return key in overrides or key.removesuffix(".name") in overrides


def _true_override(term: str, flat: dict[str, Any]) -> tuple[str, str]:
    key, _, typed = term.partition("=")
    setting = key if key in flat else f"{key}.name"  # `loss=last` chooses from a group
    if key in PATHS or setting not in flat or not typed or users_own(flat, key):
        return key, typed
    value = flat[setting]
    try:  # to YAML, 1e-3 is text
        holds = typed == str(value) or yaml.safe_load(typed) == value or float(typed) == value
    except (yaml.YAMLError, ValueError):
        holds = False
    return key, typed if holds else _as_typed(value)


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_as_typed, value))}]"
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
