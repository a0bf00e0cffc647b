"""The values that a search may try: Hydra's sweep syntax, as Optuna's distributions."""

import math
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from qa_lightning.errors import UserError

Values = dict[str, Any]
"""One trial's value for each key. A choice is kept as the text of an override."""

_DIGITS = 4


def distribution(override: Override) -> BaseDistribution:
    sweep: Any = override.value()
    tags: set[str] = getattr(sweep, "tags", set())
    if tags - ({"log"} if isinstance(sweep, IntervalSweep) else set()):
        raise UserError(f"Can't search {override.input_line}: only an interval takes a tag, log.")
    if isinstance(sweep, IntervalSweep):
        return _interval(override, sweep.start, sweep.end, "log" in tags)
    if isinstance(sweep, RangeSweep):
        return _range(override, sweep)
    if choices := list(dict.fromkeys(override.sweep_string_iterator())):
        return CategoricalDistribution(sorted(choices))  # one order, even after shuffle()
    raise _no_values(override)


def _interval(override: Override, low: Any, high: Any, log: bool) -> BaseDistribution:
    if not -math.inf < low < high < math.inf:
        raise UserError(f"Can't search {override.input_line}: give two numbers, the lower first.")
    if log and low <= 0:
        raise UserError(f"Can't search {override.input_line}: a log scale must start above 0.")
    return (IntDistribution if isinstance(low, int) else FloatDistribution)(low, high, log=log)


def _range(override: Override, sweep: Any) -> BaseDistribution:
    """Leaves out its end, as in a grid."""
    count = math.ceil(_exact((sweep.stop - sweep.start) / sweep.step)) if sweep.step else 0
    if count < 1:
        raise _no_values(override)
    low, high = sorted([sweep.start, sweep.start + (count - 1) * sweep.step])
    if isinstance(sweep.start + sweep.step, int):
        return IntDistribution(low, high, step=abs(sweep.step))
    return FloatDistribution(_exact(low), _exact(high), step=abs(sweep.step))


def _no_values(override: Override) -> UserError:
    return UserError(f"Can't search {override.input_line}: it has no values.")


def _exact(number: float) -> float:
    """0.3 for 0.1 + 0.2."""
    return round(number, 14 - math.floor(math.log10(abs(number)))) if abs(number) > 1e-15 else 0.0


def rounded(value: Any, among: BaseDistribution) -> Any:
    """A drawn number with few digits, since it goes into labels and commands as it is trained."""
    if not isinstance(among, FloatDistribution):
        return value
    if among.step:
        return _exact(value)
    scale = min(among.high - among.low, value if among.log else math.inf)
    return min(
        max(round(value, _DIGITS - 1 - math.floor(math.log10(scale))), among.low), among.high
    )


def described(among: Any) -> dict[str, Any]:
    """As JSON that does not depend on Optuna's release."""
    if isinstance(among, CategoricalDistribution):
        return {"choices": list(among.choices)}
    return {name: getattr(among, name) for name in ("low", "high", "step", "log")}


def as_overrides(values: Values) -> list[str]:
    return [f"{key}={value}" for key, value in values.items()]
