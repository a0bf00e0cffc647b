"""The results of a contender that is one or more predictions files."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from qa_lightning.data.files import read_prediction_file
from qa_lightning.errors import UserError
from qa_lightning.report.comparison.arguments import Contender, Dataset
from qa_lightning.report.comparison.result import Predictions, Result


def results_of_files(contender: Contender, datasets: Sequence[Dataset]) -> list[Result]:
    """A result for each test set whose ids its files have."""
    by_file = {path: _matched(path, datasets) for path in contender.files}
    results = []
    for dataset in datasets:
        seeds = {path: own[dataset] for path, own in by_file.items() if dataset in own}
        for first, second in itertools.combinations(seeds, 2):
            if not any(a and b for a, b in zip(seeds[first], seeds[second], strict=True)):
                raise UserError(
                    f"{first} and {second} share a label, as seeds do, but answer different "
                    f"questions of {dataset.name}: join them into one file."
                )
        if seeds:
            results.append(result := Result.of(contender, dataset, list(seeds.values())))
            if min(_share_in_passages(own, dataset) for own in seeds.values()) < 0.5:
                result.caveats.append(
                    f"gives answers on {dataset.name} that are mostly not in their passages: "
                    "its file may be for other questions with the same ids"
                )
    return results


def _matched(path: Path, datasets: Sequence[Dataset]) -> dict[Dataset, Predictions]:
    """The file's predictions for each test set that it answers.

    Two sets may give one id, such as "1", to different questions. The file then answers the set
    in whose passages its answers lie.
    """
    given = read_prediction_file(path)
    matched: dict[Dataset, Predictions] = {
        dataset: [given.get(example.id) for example in dataset.examples] for dataset in datasets
    }
    matched = {dataset: own for dataset, own in matched.items() if any(own)}
    if not matched:
        example = datasets[0].examples[0].id
        raise UserError(f"{path} has none of the test sets' ids, such as {example!r}.")
    fit = {dataset: _share_in_passages(own, dataset) for dataset, own in matched.items()}
    asked = {d: {e.id: e.question for e in d.examples if e.id in given} for d in matched}

    def belongs_elsewhere(dataset: Dataset, other: Dataset) -> bool:
        same_ids = asked[dataset].keys() & asked[other].keys()
        clashes = sum(asked[dataset][name] != asked[other][name] for name in same_ids)
        return clashes > len(asked[dataset]) / 2 and fit[dataset] < fit[other] / 2

    return {
        dataset: own
        for dataset, own in matched.items()
        if not any(belongs_elsewhere(dataset, other) for other in matched)
    }


def _share_in_passages(predictions: Predictions, dataset: Dataset) -> float:
    """Of the answers that are not empty, judged by their longest word, whatever its case."""
    lowered = {passage: passage.lower() for passage in {e.passage for e in dataset.examples}}
    found = [
        max(words, key=len) in lowered[example.passage]
        for prediction, example in zip(predictions, dataset.examples, strict=True)
        if prediction and (words := prediction.text.lower().split())
    ]
    return sum(found) / len(found) if found else 1.0
