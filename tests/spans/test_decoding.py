import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from qa_lightning.spans import decoding
from qa_lightning.spans.scores import Distributions, average


def peaks(start, end, length=40, answer_length=None):
    """Distributions from {position: probability}; the rest is zero."""
    sides = torch.zeros(2, 1, length)
    for side, given_peaks in zip(sides, (start, end), strict=True):
        for position, probability in given_peaks.items():
            side[0, position] = probability
    log_length = None if answer_length is None else np.log([answer_length])
    return Distributions(*sides.log().numpy(), log_length)


REVERSED = ({5: 0.6, 1: 0.4}, {2: 0.7, 8: 0.3})


@pytest.mark.parametrize(
    ("rule", "sides", "span"),
    [
        ("argmax", REVERSED, [5, 2]),
        ("clamp", REVERSED, [5, 5]),
        ("expected", REVERSED, [3, 4]),  # 3.4 and 3.8
        ("best_span", REVERSED, [1, 2]),  # .28 against .18 and .12
        ("reestimate", REVERSED, [1, 2]),  # term 3 is 1.1, term 4 is 0.9, and alpha is 0
        ("reestimate", ({5: 0.9, 1: 0.1}, {2: 0.6, 8: 0.4}), [5, 8]),  # 0.7 against 1.3
        ("reestimate", ({3: 0.6, 9: 0.4}, {18: 0.9, 4: 0.1}), [3, 18]),  # within the window
        ("reestimate", ({3: 0.6, 9: 0.4}, {19: 0.9, 4: 0.1}), [9, 19]),  # 1.3 beats .7 x 1.5
        ("reestimate", ({0: 0.9, 29: 0.1}, {30: 0.9, 1: 0.1}), [0, 30]),  # .7 x 1.8 beats 1.0
        ("best_span", ({0: 0.9, 29: 0.1}, {30: 0.95, 1: 0.05}), [29, 30]),  # 31 tokens is too long
        ("best_span", ({0: 0.9, 29: 0.1}, {29: 0.95, 1: 0.05}), [0, 29]),
    ],
)
def test_by_hand(rule, sides, span):
    assert decoding.RULES[rule](peaks(*sides), 30).tolist() == [span]


@pytest.mark.parametrize(("answer_length", "span"), [(1, [2, 2]), (8, [2, 9])])
def test_the_length_prior_decides_a_close_call(answer_length, span):
    found = peaks({2: 1.0}, {2: 0.55, 9: 0.45}, answer_length=answer_length)
    assert decoding.length_prior(found, 30).tolist() == [span]


def random_rows(seed, lengths):
    scores = torch.randn(
        2, len(lengths), max(lengths), generator=torch.Generator().manual_seed(seed)
    )
    padding = torch.arange(max(lengths)) >= torch.tensor(lengths)[:, None]
    start, end = (3 * scores).masked_fill(padding, -torch.inf).log_softmax(2).numpy()
    return Distributions(start, end, np.ones(len(lengths)))


def ranked_spans(found, row, length, longest):
    spans = [(s, e) for s in range(length) for e in range(s, min(s + longest, length))]
    return sorted(
        spans, key=lambda span: -float(found.start[row, span[0]] + found.end[row, span[1]])
    )


@given(
    st.integers(0, 999), st.lists(st.integers(1, 25), min_size=1, max_size=4), st.integers(1, 30)
)
def test_best_span_equals_brute_force_and_no_rule_points_at_padding(seed, lengths, longest):
    found = random_rows(seed, lengths)
    spans = decoding.best_span(found, longest).tolist()
    for row, length in enumerate(lengths):
        assert tuple(spans[row]) == ranked_spans(found, row, length, longest)[0]
        assert all(
            0 <= p < length for rule in decoding.RULES.values() for p in rule(found, longest)[row]
        )


@given(st.integers(0, 999), st.integers(1, 25), st.integers(1, 6))
def test_other_spans_equal_greedy_suppression(seed, length, longest):
    found, kept = random_rows(seed, [length]), []
    for start, end in ranked_spans(found, 0, length, longest):
        if all(end < low or start > high for low, high in kept):
            kept.append((start, end))
    assert list(itertools.islice(decoding.other_spans(found, kept[0], longest), 99)) == kept[1:]


def test_an_ensemble_averages_probabilities():
    mixed = average([peaks({0: 1.0}, {1: 1.0}, 2), peaks({0: 0.2, 1: 0.8}, {1: 1.0}, 2)])
    np.testing.assert_allclose(np.exp(mixed.start), [[0.6, 0.4]], rtol=1e-6)
