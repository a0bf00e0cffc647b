"""A search's last words: its best trial, what that was chosen on, and how to train it again."""

import shlex
from collections.abc import Mapping

from qa_lightning.config.naming import by_key
from qa_lightning.errors import printable
from qa_lightning.sweep.space import Values, as_overrides
from qa_lightning.sweep.sweep import Sweep
from qa_lightning.sweep.trials import Objective, Outcome


def announce_winner(
    search: Sweep,
    objective: Objective,
    outcomes: Mapping[str, Outcome],
    values: Mapping[str, Values],
) -> None:
    """`outcomes` and `values` are by trial. Prints nothing if no trial ran to its end."""
    scores = {name: outcome.score for name, outcome in outcomes.items() if outcome.can_win}
    if not scores:
        return
    best = (max if objective.direction == "maximize" else min)(scores, key=scores.__getitem__)
    pruned = [outcome.state for outcome in outcomes.values()].count("pruned")
    data = search.jobs[best].settings.data
    has_dev = data.name != "files" or data.dev  # without one, every run holds out a tenth
    chosen_on = "dev" if has_dev and not data.holdout else "data held out from train"
    trains_on = "all of train" if has_dev else "nine tenths of train (add data.dev=FILE for all)"
    metric = objective.metric.removeprefix("dev/")
    metric = metric.upper() if metric in ("f1", "em") else metric
    settings = " ".join(as_overrides(values[best]))
    lines = [
        f"Best of {len(outcomes)} trials ({pruned} pruned): {best}, with {settings}.",
        f"It was chosen on {chosen_on}, so its {metric} there, {scores[best]:.2f}, is optimistic.",
        f"To train it on {trains_on}:",
        shlex.join(_retraining_command(search, search.overrides[best])),
    ]
    print(*map(printable, lines), sep="\n")


def _retraining_command(search: Sweep, overrides: list[str]) -> list[str]:
    overrides = [line for line in overrides if "data.holdout" not in by_key([line])]
    settings = search.compose(overrides).settings  # the sweep's own file may set these two
    if settings.data.holdout:
        overrides.append("data.holdout=null")
    if settings.out:
        overrides.append("out=null")
    hydra, flags = search.config.hydra, []
    for source in hydra.runtime.config_sources:
        if source.provider == "command-line":
            flags += ["--config-dir", source.path]
    if hydra.job.config_name != "config":
        flags += ["--config-name", hydra.job.config_name]
    search_path = [line for line in hydra.overrides.hydra if "hydra.searchpath=" in line]
    return ["python", "-m", "qa_lightning.run", *flags, *search_path, *overrides]
