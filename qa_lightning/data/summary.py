"""Says what is in a corpus, and what was mended."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Corpus
from qa_lightning.storage import data_dir


def short_summary(name: str, corpus: Corpus, named: int | None = 3) -> Iterator[str]:
    """Counts, then each kind of note with the first few questions that it applies to."""
    examples = corpus.examples
    passages, documents = {e.passage for e in examples}, {e.document for e in examples}
    counts = {"question": len(examples), "passage": len(passages), "document": len(documents)}
    yield f"{name}: " + ", ".join(f"{n:,} {what}{'s' * (n != 1)}" for what, n in counts.items())
    for kind, cases in corpus.notes.items():
        yield f"  {kind}: {len(cases):,}"
        yield from (f"    {case}" for case in cases[:named])
        if named is not None and len(cases) > named:
            yield f"    and {len(cases) - named:,} more"


def length_summary(encoded: Encoded) -> Iterator[str]:
    start, end = encoded.gold[encoded.gold[:, 0] >= 0].T
    for name, lengths in (
        ("passage", encoded.passage_length),
        ("question", encoded.question_length),
        ("answer", end - start + 1),
    ):
        if len(lengths):
            median, most, longest = np.percentile(lengths, [50, 95, 100], method="higher")
            yield f"{name} tokens: median {median:,}, 95% within {most:,}, longest {longest:,}"


def coverage_summary(encoded: Encoded, path: Path | None) -> str:
    """Against the given vectors, or else the smallest GloVe file already on disk."""
    on_disk = (data_dir() / "glove").glob("glove.*.txt")
    if not (path := path or min(on_disk, key=lambda file: file.stat().st_size, default=None)):
        return "vector coverage: unknown, as no GloVe is on disk (name a file with --vectors)"
    from qa_lightning.data.vectors import open_vectors

    _, known = open_vectors("file", path=str(path)).lookup(encoded.tokens.words)
    tokens = known[encoded.tokens.ids]
    return (
        f"vector coverage ({path.name}): {tokens.sum() / max(len(tokens), 1):.1%} of tokens, "
        f"{known.sum():,} of {len(known):,} distinct words"
    )
