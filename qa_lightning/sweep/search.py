"""A sweep whose jobs, called trials, Optuna draws one by one from the scores so far."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock, Timeout
from hydra.types import HydraContext
from lightning import Callback
from omegaconf import DictConfig
from optuna.distributions import CategoricalDistribution

from qa_lightning.config.naming import by_key
from qa_lightning.config.settings import is_operational
from qa_lightning.errors import UserError, printable
from qa_lightning.formats import require_format
from qa_lightning.outputs import write_generated
from qa_lightning.report.table import Table
from qa_lightning.runs.job import Job
from qa_lightning.storage import digest, read_json, write_json
from qa_lightning.sweep.space import Values, as_overrides, described, distribution, rounded
from qa_lightning.sweep.sweep import Sweep, mark_folder
from qa_lightning.sweep.trials import Objective, Pruning, trial_name
from qa_lightning.sweep.winner import announce_winner

_FORMAT = 1
_HOLDOUT = 0.1
# Any other setting of `data` changes the questions that trials are scored on.
_OF_TRAINING_ALONE = ("batch_size", "crop", "crop_until", "distractors", "question_type")
_DRAWS_BY_SAMPLER, _DRAWS = 5, 2000  # attempts at values that no trial has had
_MOST_REFUSALS = 20  # draws in a row whose values the config refuses


class Search(Sweep):
    noun = "trial"

    def __init__(self, context: HydraContext, config: DictConfig, arguments: Sequence[str]) -> None:
        super().__init__(context, config, arguments)
        self.name = self.options.study_name or self.name.replace("multirun", "search")
        self.objective = Objective(self.options.metric, self.options.direction)
        self.pruner = _from_optuna(optuna.pruners, self.options.pruner)
        parsed = self.parse()
        self.fixed = [str(each.input_line) for each in parsed if not each.is_sweep_override()]
        self.space = {
            each.get_key_element(): distribution(each)
            for each in sorted(parsed, key=lambda each: each.key_or_group)
            if each.is_sweep_override()
        }
        self._check_keys()
        if "data.holdout" not in by_key(self.fixed) and config.data.holdout is None:
            self.fixed.append(f"data.holdout={_HOLDOUT}")

        self.trials: list[Values] = []
        self._refused: list[tuple[Values, UserError]] = []
        self._examples = self._try_each_choice()
        self._load()

    def _check_keys(self) -> None:
        if not self.space:
            raise UserError("A search needs values to try, such as 'optim.lr=interval(0.001,0.1)'.")
        for key in by_key(list(self.space)):
            if is_operational(key):
                raise UserError(f"{key} changes no result, so a search can't choose it.")
            section, _, setting = key.partition(".")
            # Starting weights decide which documents can be held out.
            if key == "init_from" or (section == "data" and setting not in _OF_TRAINING_ALONE):
                raise UserError(f"A search can't choose {key}: its trials must share their data.")

    def _try_each_choice(self) -> list[Job]:
        """Finds a mistyped choice now, and not when some late trial draws it."""
        if not (drawn := self._draw()):
            raise self._refused[0][1]
        values, job = drawn
        return [job] + [
            self._job_with(values | {key: choice})
            for key, among in self.space.items()
            if isinstance(among, CategoricalDistribution)
            for choice in among.choices
            if choice != values[key]
        ]

    def examples(self) -> list[Job]:
        return self._examples

    def asked_at_once(self) -> int | None:
        count = self.options.n_jobs
        return super().asked_at_once() or (count if count and count > 0 else None)

    def most_at_once(self) -> int:
        """A trial learns only from those that ended before it, so by default they go in waves."""
        return min(self.size, self.asked_at_once() or max(2, self.size // 4))

    @property
    def _record(self) -> Path:
        """The space, and each trial's values."""
        return self.folder / "search.json"

    def _described_space(self) -> dict[str, Any]:
        return {key: described(among) for key, among in self.space.items()}

    def _load(self) -> None:
        """Takes up the trials that the record lists, beyond those already known."""
        if self._record.exists():
            record = read_json(self._record)
            if not (isinstance(record, dict) and {"format", "space", "trials"} <= set(record)):
                raise UserError(f"{self._record} is not part of a search: choose another out=.")
            require_format(record["format"], _FORMAT, self._record)
            if record["space"] != self._described_space():
                raise UserError(
                    f"{self.folder} holds a search of other values: choose another out=."
                )
            for values in record["trials"][len(self.trials) :]:
                self._add(values, self._job_with(values))
        self.size = max(self.options.n_trials, len(self.trials))

    def _job_with(self, values: Values) -> Job:
        return self.compose([*self.fixed, *as_overrides(values)])

    def _add(self, values: Values, job: Job) -> None:
        name = trial_name(len(self.trials))
        self.trials.append(values)
        self.jobs[name], self.overrides[name] = job, [*self.fixed, *as_overrides(values)]

    @contextmanager
    def opened(self) -> Iterator[None]:
        for job in self._examples:
            self._fetch_example(job)
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / ".search.lock").acquire(timeout=1)
        except Timeout:
            raise UserError(f"Another process is already searching in {self.folder}.") from None
        with held:
            self._load()  # again, as another process may have drawn more since
            with super().opened():
                yield

    def _fetch_example(self, job: Job) -> None:
        try:
            self.fetch(".example", job, 0)
        except UserError as error:
            if job.settings.init_from and job.settings.data.holdout:  # it may have seen them all
                hint = "A search holds out documents unless you set data.holdout=null."
                raise UserError(f"{error} {hint}") from None
            raise

    def waiting(self) -> Iterator[Job]:
        yield from self.unfinished()
        while len(self.trials) < self.size:
            if not (drawn := self._draw()):
                print(f"No untried values were found after {len(self.trials)} trials.", flush=True)
                self.size = len(self.trials)
                return
            values, job = drawn
            job = self.fetch(trial_name(len(self.trials)), job, len(self.trials))
            self._add(values, job)
            record = {"format": _FORMAT, "space": self._described_space(), "trials": self.trials}
            write_json(self._record, record, 1)
            mark_folder(job)
            yield job

    def _draw(self) -> tuple[Values, Job] | None:
        """The next trial, or None if no values can be found that are both new and allowed."""
        for values in islice(self._untried_values(), _MOST_REFUSALS):
            try:
                return values, self._job_with(values)
            except UserError as error:  # as for an odd model.hidden
                self._refused.append((values, error))
        return None

    def _untried_values(self) -> Iterator[Values]:
        """The same values would give the same run again.

        Each trial has its own seed, so a resumed search draws what an unbroken one would.
        """
        trials = {self.folder / trial_name(n): values for n, values in enumerate(self.trials)}
        seed = int(digest(self.options.sampler.get("seed"), len(trials))[:8], 16)
        sampler = _from_optuna(optuna.samplers, self.options.sampler, seed=seed)
        study = self.objective.study(trials, self.space, sampler=sampler)
        at_random = optuna.samplers.RandomSampler(seed)
        for draw in range(_DRAWS):
            if draw < _DRAWS_BY_SAMPLER:
                drawn = study.ask(self.space).params
                last = study.get_trials(deepcopy=False)[-1]
            else:  # the sampler keeps coming back to its favourites
                drawn = {
                    key: at_random.sample_independent(study, last, key, among)
                    for key, among in self.space.items()
                }
            values = {key: rounded(drawn[key], among) for key, among in self.space.items()}
            if values not in self.trials and all(values != other for other, _ in self._refused):
                yield values

    def callbacks(self, job: Job) -> list[Callback]:
        return [Pruning(job.run, self.objective, self.pruner)]

    def conclude(self) -> None:
        outcomes = {name: self.objective.outcome(job.run) for name, job in self.jobs.items()}
        values = dict(zip(self.jobs, self.trials, strict=True))
        rows = [
            [name, state, "" if math.isnan(score) else round(score, 4), *values[name].values()]
            for name, (state, score, _) in outcomes.items()
        ]
        table = Table(["trial", "state", self.objective.metric, *by_key(list(self.space))], rows)
        write_generated(self.folder, {"trials.csv": table.csv().encode()})
        if self._refused:
            count, (_, reason) = len(self._refused), self._refused[0]
            print(printable(f"{count} draw(s) were refused and made again. The first: {reason}"))
        announce_winner(self, self.objective, outcomes, values)


def _from_optuna(module: Any, options: DictConfig, **replaced: Any) -> Any:
    if "_target_" in options:  # most of the others keep state, which a rebuilt study would lose
        raise UserError(
            f"A search can't take the class {options._target_}: choose hydra/sweeper/sampler=tpe "
            "or random, and hydra/sweeper/pruner=median or none."
        )
    arguments = {str(key): value for key, value in options.items()} | replaced
    try:
        return getattr(module, arguments.pop("name"))(**arguments)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"Optuna can't use {options}: {str(error).rstrip('.')}.") from None
