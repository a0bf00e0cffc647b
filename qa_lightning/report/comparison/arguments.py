"""The systems and test sets that the command line names."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from qa_lightning.data.examples import Example
from qa_lightning.data.files import read_corpus
from qa_lightning.data.layout import Layout
from qa_lightning.errors import UserError, printable
from qa_lightning.report.system import System, load_systems
from qa_lightning.runs.run import Run, find_runs
from qa_lightning.spans.official import needs_v2, require_answers

_PREFIXES = ("hf:", "builtin:")
_EXTENSIONS = re.compile(r"(?<=.)(\.(jsonl?|csv|tsv|parquet|xlsx?|gz|xz))+$", re.IGNORECASE)


@dataclass(eq=False)
class Dataset:
    """A test set."""

    name: str
    path: Path
    examples: list[Example]
    """Those that can be scored."""
    not_labelled: int = 0

    @cached_property
    def v2(self) -> bool:
        return needs_v2(self.examples)

    @cached_property
    def unit(self) -> str:
        """What the interval treats as independent. One title over a whole file is no document."""
        return "documents" if len({e.document for e in self.examples}) > 1 else "passages"

    @cached_property
    def documents(self) -> np.ndarray:
        """A number for each question's `unit`."""
        numbers: dict[str, int] = {}
        keys = (e.document if self.unit == "documents" else e.passage for e in self.examples)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


@dataclass(eq=False)
class Contender:
    """One line of the table. Its readers, or its files for one test set, are its seeds."""

    label: str
    readers: list[str] = field(default_factory=list)
    """As `Reader.load` takes them."""
    files: list[Path] = field(default_factory=list)
    system: System | None = None
    """Where its readers are runs: those runs, with their settings."""


@dataclass(frozen=True)
class ReaderOptions:
    device: str = "auto"
    precision: str = "auto"
    trust: bool = False
    retime: bool = False
    """Measure speeds again, though they are in the cache."""
    perturb: bool = False


def _exists(spec: str) -> bool:
    return bool(spec) and os.path.exists(os.path.expanduser(spec))  # noqa: PTH110, PTH111


def _split(argument: str) -> tuple[str, str]:
    """The label, which may be empty, and the rest. Both may hold an equals sign of their own."""
    cuts = [-1, *(place for place, character in enumerate(argument) if character == "=")]
    for cut in cuts:
        spec = argument[cut + 1 :]
        if spec.startswith(_PREFIXES) or _exists(spec):
            label = " ".join(printable(argument[: max(cut, 0)]).split())
            return label, spec if spec.startswith(_PREFIXES) else str(Path(spec).expanduser())
    raise UserError(f"There is no file or folder {argument.partition('=')[2] or argument}.")


def _short_name(spec: str) -> str:
    if spec.startswith(_PREFIXES):
        return spec.removeprefix("hf:").rstrip("/").rpartition("/")[2]
    path = Path(os.path.abspath(spec))  # noqa: PTH100  (a link keeps its own name)
    name = f"{path.parent.name}/{path.name}" if path.suffix == ".ckpt" else path.name
    return printable(_EXTENSIONS.sub("", name))


def _labelled(arguments: Sequence[str]) -> list[tuple[str, str, str]]:
    """Each one's given label, its spec, and a default label that no other argument has."""
    pairs = list(dict.fromkeys(map(_split, arguments)))
    uses = Counter(label or _short_name(spec) for label, spec in pairs)
    return [
        (label, spec, _short_name(spec) if uses[_short_name(spec)] == 1 else printable(spec))
        for label, spec in pairs
    ]


def read_datasets(arguments: Sequence[str], layout: Layout) -> list[Dataset]:
    datasets: dict[str, Dataset] = {}
    for label, spec, default in _labelled(arguments):
        name, path = label or default, Path(spec)
        if name in datasets:
            raise UserError(f"Two test sets are called {name}: give each its own LABEL=.")
        examples = require_answers(read_corpus(path, layout).examples, path)
        labelled = [example for example in examples if example.labelled]
        datasets[name] = Dataset(name, path, labelled, len(examples) - len(labelled))
    return list(datasets.values())


def find_contenders(arguments: Sequence[str]) -> tuple[list[Contender], list[str]]:
    """The contenders in the order given, and a sentence for each run that was left out."""
    placed: list[tuple[int, Contender]] = []
    runs: dict[str, dict[Run, int]] = {}  # by given label, with the place of each one's argument
    others: dict[str, Contender] = {}
    for place, (label, spec, default) in enumerate(_labelled(arguments)):
        path, is_local = Path(spec), not spec.startswith(_PREFIXES)
        if is_local and path.is_dir() and not (path / "reader.json").exists():
            runs.setdefault(label, {}).update(dict.fromkeys(_runs_in(path), place))
            continue
        contender = others.setdefault(label or default, Contender(label or default))
        if not (contender.files or contender.readers):
            placed.append((place, contender))
        if is_local and not path.is_dir() and path.suffix != ".ckpt":
            contender.files.append(path)
        else:
            contender.readers.append(spec)
        if contender.files and contender.readers:
            raise UserError(f"{label} labels both a reader and a file: give each its own label.")
    left_out = []
    for label, places in runs.items():
        systems, sentences = _trained_systems(list(places))
        left_out += sentences
        for system in systems:
            name = system.label if len(systems) > 1 or not label else ""
            readers = [str(run.path) for run in system.finished]
            contender = Contender(f"{label} {name}".strip(), readers, system=system)
            placed.append((min(places[run] for run in system.runs), contender))
    contenders = [contender for _, contender in sorted(placed, key=lambda pair: pair[0])]
    for label, count in Counter(contender.label for contender in contenders).items():
        if count > 1:
            raise UserError(f"Two systems are called {label}: give each its own LABEL=.")
    return contenders, left_out


def _runs_in(folder: Path) -> list[Run]:
    if not any(folder.rglob("run.json")):
        hint = (
            f" For a model of transformers, write hf:{folder}." * (folder / "config.json").exists()
        )
        raise UserError(f"{folder} is neither a run, a sweep nor an exported reader.{hint}")
    runs = find_runs(folder)
    if not any(run.state == "finished" for run in runs):
        raise UserError(f"No run in {folder} has finished: resume it, or name a checkpoint.")
    return runs


def _trained_systems(runs: list[Run]) -> tuple[list[System], list[str]]:
    """Row 1 or else the first job comes first, so that it is the default baseline."""
    systems = load_systems([run for run in runs if run.state == "finished"])
    unfinished = [f"{run.path} has not finished." for run in runs if run.state != "finished"]
    ordered = sorted(systems, key=lambda system: (system.terms[0] != "row01", system.position))
    return ordered, systems.left_out + unfinished


def choose_baseline(contenders: Sequence[Contender], wanted: str | None) -> str:
    labels = [contender.label for contender in contenders]
    if wanted is None:
        return labels[0]
    if (label := " ".join(wanted.split())) not in labels:
        raise UserError(f"The baseline must be one of the labels: {', '.join(labels)}.")
    return label
