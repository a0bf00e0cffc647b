"""From a model's scores to spans, for validation, `evaluate`, `predict` and `Reader` alike."""

import unicodedata
from typing import NamedTuple

import numpy as np

from qa_lightning.data import windows
from qa_lightning.data.batches import Source
from qa_lightning.data.encoded import Encoded
from qa_lightning.data.order import SCORING_TOKENS, in_slices
from qa_lightning.models.network import Network
from qa_lightning.spans.confidence import judge
from qa_lightning.spans.decoding import Rule, best_span, length_prior
from qa_lightning.spans.scores import Distributions, Logits

NO_SPAN = -1  # as both ends of a span


def read(model: Network, source: Source, questions: np.ndarray) -> Logits:
    """Scores every token of one of `scoring_groups`, however long its passages are."""
    encoded = source.encoded
    if encoded.passage_length[questions].min() > source.windowing.whole:
        return _read_in_windows(model, source, int(questions[0]))
    return model.logits(source.arrays(windows.whole(encoded, questions)), encoded.passage_tokens)


def _read_in_windows(model: Network, source: Source, question: int) -> Logits:
    """Each token keeps its raw score from a window in which it has context on both sides.

    One softmax over the whole passage then makes the probabilities compare.
    """
    length = int(source.encoded.passage_length[question])
    joined, log_length, best = None, None, -np.inf
    rows = windows.sliding(source.encoded, question, source.windowing)
    for part in in_slices(rows, max(1, SCORING_TOKENS // source.windowing.size)):
        sides, lengths = model.logits(source.arrays(part), source.encoded.passage_tokens)
        if joined is None:
            joined = np.empty((*sides.shape[1:3], length), sides.dtype)
        for window, (_, first, size) in zip(sides, part.tolist(), strict=True):
            skip = source.windowing.margin if first else 0
            joined[..., first + skip : first + size] = window[..., skip:size]
        peaks = sides[:, :, -1].max(2).sum(1)
        if lengths is not None and peaks.max() > best:
            best, log_length = peaks.max(), lengths[peaks.argmax(), None]
    assert joined is not None
    return Logits(joined[None], log_length)


def is_bare_punctuation(text: str) -> bool:
    return bool(text) and all(c.isspace() or unicodedata.category(c)[0] == "P" for c in text)


def span_texts(encoded: Encoded, questions: np.ndarray, spans: np.ndarray) -> list[str]:
    ranges = zip(questions.tolist(), encoded.characters(questions, spans).tolist(), strict=True)
    return [encoded.examples[question].passage[start:end] for question, (start, end) in ranges]


def decode(
    rule: Rule,
    found: Distributions,
    encoded: Encoded,
    questions: np.ndarray,
    max_tokens: int,
    bare_punctuation: bool,
) -> np.ndarray:
    """Each question's first and last token under the rule, or NO_SPAN.

    Where that is punctuation alone, a rule that searches does so again among the words. The papers'
    rules stay as printed, and give no answer.
    """
    spans = np.array(rule(found, max_tokens))
    start, end = spans.T
    spans[(start < 0) | (start > end) | (end >= encoded.passage_length[questions])] = NO_SPAN
    for row, text in enumerate([] if bare_punctuation else span_texts(encoded, questions, spans)):
        if is_bare_punctuation(text):
            spans[row] = NO_SPAN
            if rule in (best_span, length_prior):
                spans[row] = _best_among_words(found, row, encoded, questions[row], max_tokens)
    return spans


def _best_among_words(
    found: Distributions, row: int, encoded: Encoded, question: int, max_tokens: int
) -> list[int]:
    first, length = encoded.passage_first[question], encoded.passage_length[question]
    words = (encoded.tokens.words[index] for index in encoded.tokens.ids[first : first + length])
    punctuation = np.array(list(map(is_bare_punctuation, words)))
    if punctuation.all():
        return [NO_SPAN, NO_SPAN]
    start, end = (side[row, None, :length] for side in (found.start, found.end))
    among_words = Distributions(np.where(punctuation, -np.inf, start), end)
    return best_span(among_words, max_tokens)[0].tolist()


def evidence(found: Distributions, rows: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """(2, spans): what `confidence` judges by. NO_SPAN has a log-probability of -inf."""
    assert found.presence is not None
    start, end = spans.T
    span = (found.start[rows, start] + found.end[rows, end]).astype(float)
    presence = found.presence[rows].sum(1).astype(float)
    return np.stack([np.where(start == NO_SPAN, -np.inf, span), presence])


class Predictions(NamedTuple):
    """A model's answers to some questions, as spans of tokens."""

    questions: np.ndarray
    spans: dict[str, np.ndarray]
    """By decoding rule."""
    guesses: np.ndarray
    """(questions, H, 2): the highest start and end at each of the decoder's iterations."""
    losses: np.ndarray
    """The cross-entropy of each answer that occurs in its passage."""


def predict(model: Network, source: Source, questions: np.ndarray, decline: bool) -> Predictions:
    """Under every decoding rule at once. With `decline`, a model that can may give NO_SPAN."""
    encoded, rows = source.encoded, np.arange(len(questions))
    if not encoded.readable[questions].any():
        nothing = np.full((len(questions), 2), NO_SPAN)
        return Predictions(
            questions, dict.fromkeys(model.rules, nothing), nothing[:, None], rows[:0]
        )
    scores = read(model, source, questions)
    found, by_rule = Distributions.of(scores), {}
    for name, rule in model.rules.items():
        spans = by_rule[name] = decode(
            rule, found, encoded, questions, model.max_answer_tokens, model.bare_punctuation
        )
        if decline and model.declines:
            span, presence = evidence(found, rows, spans)
            _, declined = judge(span, presence, model.calibration)
            spans[declined] = NO_SPAN
    guesses = scores.sides.argmax(3).transpose(0, 2, 1)
    gold = encoded.gold[questions]
    return Predictions(
        questions, by_rule, guesses, -evidence(found, rows, gold)[0, gold[:, 0] >= 0]
    )
