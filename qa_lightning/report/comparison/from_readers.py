"""The results of a contender that is one reader, or one for each seed."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from qa_lightning.models.export import WITHHELD
from qa_lightning.report.comparison.arguments import Contender, Dataset, ReaderOptions
from qa_lightning.report.comparison.cache import CachedReader
from qa_lightning.report.comparison.perturbations import perturbed
from qa_lightning.report.comparison.result import Predictions, Result, Speed, em_and_f1
from qa_lightning.report.notes import stops
from qa_lightning.storage import fingerprint


def open_readers(contender: Contender, options: ReaderOptions) -> list[CachedReader]:
    """A copy of a reader is not another seed."""
    readers = [CachedReader(spec, options) for spec in contender.readers]
    return list({reader.fingerprint: reader for reader in readers}.values())


def results_of_readers(
    contender: Contender, readers: Sequence[CachedReader], datasets: Sequence[Dataset]
) -> list[Result]:
    """One reader is in memory at a time. Only the first is timed."""
    seeds: dict[Dataset, list[Predictions]] = defaultdict(list)
    changed: dict[Dataset, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    seen: dict[Dataset, list[int | None]] = defaultdict(list)
    speeds: dict[Dataset, Speed] = {}
    unreadable: dict[Dataset, int] = {}
    for number, reader in enumerate(readers, 1):
        which = f" (seed {number} of {len(readers)})" if len(readers) > 1 else ""
        for dataset in datasets:
            task, always = f"{contender.label}{which} on {dataset.name}", not dataset.v2
            seeds[dataset].append(reader.predict(dataset.examples, always, task))
            seen[dataset].append(reader.seen(dataset.examples))
            if dataset not in speeds:
                speeds[dataset] = reader.speed(dataset.examples, always, task)
                unreadable[dataset] = reader.unreadable(dataset.examples)
            for name, examples in perturbed(dataset.examples) if reader.options.perturb else ():
                predictions = reader.predict(examples, always, f"{task}, {name}")
                changed[dataset][name].append(em_and_f1(predictions, dataset)[:, 1])
        reader.unload()
    results = [Result.of(contender, dataset, seeds[dataset]) for dataset in datasets]
    for result, dataset in zip(results, datasets, strict=True):
        known = [count for count in seen[dataset] if count is not None]
        result.seen = max(known) if known else _seen_by_file(contender, dataset)
        result.speed, result.caveats = speeds[dataset], _caveats(contender, readers)
        if count := unreadable[dataset]:
            result.caveats.append(
                f"gave no answer to {count:,} questions of {dataset.name}, whose passages are in "
                "a script that it can't read"
            )
        result.perturbed = {name: np.array(f1) for name, f1 in changed[dataset].items()}
    return results


def _seen_by_file(contender: Contender, dataset: Dataset) -> int | None:
    """A run of format 1 does not know its passages, but does know its training file."""
    run = contender.system.runs[0] if contender.system else None
    if run is None or run.fingerprints["train"] != fingerprint(dataset.path):
        return None
    held_out = 0 if run.fingerprints.get("dev") else run.metrics["questions"]
    return len(dataset.examples) - held_out


def _caveats(contender: Contender, readers: Sequence[CachedReader]) -> list[str]:
    found = []
    if any(reader.about.get("chosen_on_dev") for reader in readers):
        found.append("has weights chosen on its dev set, so its scores on that set are optimistic")
    if contender.system and (stop := stops(contender.system)):
        found.append(f"stopped early, at {stop}, so its scores on those questions are optimistic")
    config = contender.system.config if contender.system else readers[0].about.get("settings", {})
    if teacher := config.get("teacher"):
        found.append(f"was distilled from {'another reader' if teacher == WITHHELD else teacher}")
    if config.get("data", {}).get("name") == "toy":
        found.append("was trained on synthetic data")
    return found
