"""The evidence in docs/decoder.md: `python -m benchmarks.decoder collapse`, or `... gain`.

Small filter-context DCNs train on short windows around SQuAD's training answers, and are scored on
articles held out from train. Dev is never read.
"""

import argparse
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from qa_lightning.data import windows
from qa_lightning.data.batches import Batch, Source
from qa_lightning.data.downloads import squad_file
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.examples import Example, split_by_document
from qa_lightning.data.files import read_corpus
from qa_lightning.data.lexicon import describe_words
from qa_lightning.data.order import in_slices
from qa_lightning.data.vectors import WordVectors, open_vectors
from qa_lightning.errors import exit_on_user_error
from qa_lightning.layers import kernels
from qa_lightning.layers.pointing import HighwayMaxout, PointingDecoder
from qa_lightning.models.dcn import DCN
from qa_lightning.spans.decoding import argmax, best_span
from qa_lightning.spans.scores import Distributions
from tests import reference

HIDDEN, WINDOW, BATCH, RATE, DROPOUT, WIDTH = 32, 48, 32, 0.005, 0.1, 200
Change = Callable[[Any], object]


def batches_of(examples: list[Example], vectors: WordVectors) -> list[Batch]:
    encoded, random = Encoded(examples), np.random.default_rng(0)
    source = Source(encoded, describe_words(encoded.tokens.words, vectors, []))
    start, end = encoded.gold.T
    questions = random.permutation(np.flatnonzero((start >= 0) & (end - start < WINDOW)))
    rows = windows.cropped(encoded, windows.whole(encoded, questions), WINDOW, random)
    return [source.batch(part) for part in in_slices(rows, BATCH)]


def train(model: nn.Module, guess: Callable, batches: Sequence, steps: int, rate: float) -> None:
    """The project's recipe in brief. `guess` gives a batch's start scores, end scores and gold."""
    optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)
    order = torch.cat([torch.randperm(len(batches)) for _ in range(steps // len(batches) + 1)])
    for step in range(steps):
        rising, falling = (step + 1) / (0.02 * steps), (steps - step) / (0.5 * steps)
        optimizer.param_groups[0]["lr"] = rate * min(1, rising, falling)
        with kernels.for_job(math.inf):
            start, end, gold = guess(batches[int(order[step])])
        optimizer.zero_grad()
        reference.cumulative_loss(start, end, [start.shape[1]] * len(gold), gold).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimizer.step()
    model.eval()


def trained_dcn(batches: list[Batch], steps: int, change: Change, rate: float, **size: Any) -> DCN:
    torch.manual_seed(0)
    model = DCN(hidden=HIDDEN, vectors={"dim": WIDTH, "has_unknown": False}, **size)
    with torch.no_grad():
        change(model.decoder)
    train(model, lambda batch: (*model(batch)[:2], batch.gold), batches, steps, rate)
    return model


@torch.no_grad()
def decoder_inputs(model: DCN, batches: list[Batch]) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Each batch's encoding U, mask and gold."""
    seen = []
    with model.decoder.register_forward_pre_hook(lambda _, inputs: seen.append(inputs)):
        for batch in batches:
            model(batch)
    return [(u, mask, batch.gold) for (u, mask), batch in zip(seen, batches, strict=True)]


@torch.no_grad()
def scores_of(decoder: PointingDecoder, inputs: list) -> dict[str, float]:
    """Means over the questions. F1 is the overlap of token positions with the one reference."""
    columns: dict[str, list[np.ndarray]] = {}
    for encoding, mask, gold in inputs:
        start, end = (side.log_softmax(2).numpy() for side in decoder(encoding, mask)[:2])
        first, last = (Distributions(start[:, i], end[:, i]) for i in (0, -1))
        rows, gold = np.arange(len(gold)), gold.numpy()
        found = {
            "Changed guesses, %": 100.0 * (argmax(first, 30) != argmax(last, 30)).any(1),
            "Loss": -(last.start[rows, gold[:, 0]] + last.end[rows, gold[:, 1]]),
        }
        for name, rule in (("F1, argmax", argmax), ("F1, best_span", best_span)):
            span = rule(last, 30)
            both = np.stack([np.maximum(span, gold)[:, 0], np.minimum(span, gold)[:, 1]], 1)
            sizes = [(s[:, 1] - s[:, 0] + 1).clip(0) for s in (both, span, gold)]
            found[name] = 200 * sizes[0] / (sizes[1] + sizes[2])
        for name, values in found.items():
            columns.setdefault(name, []).append(values)
    return {name: float(np.concatenate(values).mean()) for name, values in columns.items()}


def maxout_layers(scorer: HighwayMaxout, encoding: Tensor, state: Tensor, guess: Tensor) -> list:
    """r, then each layer's candidates (B, N, P, features). In training, with dropout on inputs."""
    drop = partial(functional.dropout, p=DROPOUT, training=scorer.training)
    pools = partial(torch.unflatten, dim=2, sizes=(scorer.pool, -1))
    summary = scorer.summary(torch.cat([state, guess], 1)).tanh()
    first = pools(scorer.first_token(encoding) + scorer.first_summary(drop(summary))[:, None])
    m1 = drop(first.max(2).values)
    second = pools(scorer.second(m1))
    m2 = drop(second.max(2).values)
    return [summary, first, second, pools(scorer.third(torch.cat([m1, m2], 2)))]


@torch.no_grad()
def pools_of(decoder: PointingDecoder, inputs: list) -> dict[str, float]:
    """The end scorer at the last guess, on the windows that have no padding."""
    encoding = torch.cat([u[mask.all(1)] for u, mask, _ in inputs[:8]])
    calls = []
    with decoder.end_scorer.register_forward_pre_hook(lambda _, given: calls.append(given[1:])):
        PointingDecoder.forward(decoder, encoding, torch.ones(encoding.shape[:2], dtype=torch.bool))
    summary, *layers = maxout_layers(decoder.end_scorer, encoding, *calls[-1])
    found = {}
    for number, candidates in enumerate(layers, 1):
        winners = candidates.argmax(2)
        found[f"One winner, layer {number}, %"] = 100.0 * (winners == winners[:, :1]).all(1)
    means, members = layers[0].mean(1).topk(2, dim=1)
    found["Lead"] = (means[:, 0] - means[:, 1]).median()
    found["Spread"] = layers[0].std(1).gather(1, members[:, :1]).median()
    found["Saturated r, %"] = 100.0 * (summary.abs() > 0.99)
    return {name: float(values.mean()) for name, values in found.items()}


def in_both_scorers(change: Change) -> Change:
    return lambda decoder: (change(decoder.start_scorer), change(decoder.end_scorer))


def unchanged(decoder: PointingDecoder) -> None:
    pass


def printed_equations(decoder: Any) -> None:
    decoder.forward = partial(reference.pointing_decoder, decoder)


def glorot(scorer: HighwayMaxout) -> None:
    for weight in scorer.parameters():
        (nn.init.xavier_uniform_ if weight.ndim == 2 else nn.init.zeros_)(weight)


def zero_summary(scorer: HighwayMaxout, learns: bool) -> None:
    for weight in scorer.first_summary.parameters():
        weight.zero_().requires_grad_(learns)


def inner_dropout(scorer: Any) -> None:
    scorer.prepare = lambda encoding: encoding
    scorer.forward = lambda *inputs: maxout_layers(scorer, *inputs)[-1].max(2).values[..., 0]


def show(rows: dict[str, list[dict[str, float]]]) -> None:
    """Each cell is a mean over the row's seeds, with their standard deviation if there are more."""
    header = ["Decoder", *next(iter(rows.values()))[0]]
    lines = [header, ["---"] * len(header)]
    for name, seeds in rows.items():
        columns = torch.tensor([list(seed.values()) for seed in seeds]).T
        cells = [f"{c.mean():.2f}" + (f" ± {c.std():.2f}" if len(c) > 1 else "") for c in columns]
        lines.append([name, *cells])
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))


def collapse(training: list[Batch], held_out: list[Batch]) -> None:
    """Whole models at pool 16: what makes one member of each pool win everywhere?"""
    variants = {
        "As shipped": (unchanged, RATE),
        "The printed equations": (printed_equations, RATE),
        "Glorot's initial weights, zero biases": (in_both_scorers(glorot), RATE),
        "Token term starts 8 times larger": (
            in_both_scorers(lambda scorer: scorer.first_token.weight.mul_(8)),
            RATE,
        ),
        "Summary term starts at zero": (in_both_scorers(partial(zero_summary, learns=True)), RATE),
        "Summary term held at zero": (in_both_scorers(partial(zero_summary, learns=False)), RATE),
        "Rate 0.001": (unchanged, 0.001),
        "Dropout inside the scorers": (in_both_scorers(inner_dropout), RATE),
    }
    rows = {}
    for name, (change, rate) in variants.items():
        model = trained_dcn(training, 400, change, rate)
        rows[name] = [pools_of(model.decoder, decoder_inputs(model, held_out[:8]))]
    show(rows)


def gain(training: list[Batch], held_out: list[Batch]) -> None:
    """Decoders at pool 4, on one frozen encoder: what makes further guesses worth making?"""
    model = trained_dcn(training, 2 * len(training), unchanged, RATE, iterations=1, pool=2)
    inputs, scored = decoder_inputs(model, training), decoder_inputs(model, held_out)

    def run(
        seed: int, guesses: int, bias: bool, change: Change = unchanged, sees_gold: bool = False
    ) -> dict[str, float]:
        torch.manual_seed(seed)
        decoder = PointingDecoder(HIDDEN, 4, guesses, original=False, distance_bias=bias)
        change(decoder)

        def guess(batch: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, ...]:
            encoding, mask, gold = batch
            if sees_gold:  # the end is scored by its distance from the gold start
                decoder.start_bias.requires_grad_(False)
                hook = decoder.end_bias.register_forward_pre_hook(lambda _, a: (gold[:, :1], a[1]))
            start, end, _ = decoder(model.dropout.train()(encoding), mask)
            if sees_gold:
                hook.remove()
            return start, end, gold

        train(decoder, guess, inputs, 1000, RATE)
        return scores_of(decoder, scored)

    variants: dict[str, tuple] = {
        "H=1": (1, False),
        "H=4": (4, False),
        "H=4, dropout inside the scorers": (4, False, in_both_scorers(inner_dropout)),
        "H=4, distance from the gold start in training": (4, True, unchanged, True),
        "H=4, `distance_bias`": (4, True),
    }
    show({name: [run(seed, *variant) for seed in range(3)] for name, variant in variants.items()})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decoder", description=__doc__)
    parser.add_argument("experiments", nargs="+", choices=["collapse", "gain"])
    chosen = parser.parse_args().experiments
    torch.set_num_threads(1)
    with exit_on_user_error():
        vectors = open_vectors("hub", WIDTH)
        splits = split_by_document(read_corpus(squad_file("train")).examples, 0.1)
    training, held_out = (batches_of(examples, vectors) for examples in splits)
    print(f"{sum(len(batch.ids) for batch in held_out):,} held-out questions")
    for experiment in (collapse, gain):
        if experiment.__name__ in chosen:
            experiment(training, held_out)


if __name__ == "__main__":
    main()
