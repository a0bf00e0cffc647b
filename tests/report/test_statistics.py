"""Intervals against textbook tests, and their coverage by simulation (shown by `pytest -s`)."""

import numpy as np
import pytest
from scipy import stats

from qa_lightning.report.statistics import Sample, holm, paired_difference, same_weights_difference


def against_zero(differences, documents):
    return same_weights_difference(differences[None], 0 * differences[None], documents)


def test_equal_articles_give_the_t_test_of_their_means_not_of_the_questions():
    by_article = np.random.default_rng(0).normal(1, 5, 60)
    found = against_zero(np.repeat(by_article, 100), np.repeat(np.arange(60), 100))
    expected = stats.ttest_1samp(by_article, 0)
    assert found[:4] == pytest.approx(
        (by_article.mean(), *expected.confidence_interval(), expected.pvalue)
    )
    assert str(against_zero(np.array([1.0, 3.0]), np.array(["a", "a"]))) == "+2.0"


def test_the_seeds_part_by_hand():
    def seeds(*means):
        return np.array(means, float)[:, None] + np.zeros(20_000)

    documents, three, one = np.arange(20_000) % 50, seeds(49, 50, 51), seeds(60)
    assert not paired_difference(Sample(one), Sample(seeds(50)), documents).covers_seeds
    # A standard deviation of 1, and t = 4.303 at two degrees of freedom.
    fixed = paired_difference(Sample(one), Sample(three), documents)
    assert fixed.covers_seeds and fixed.high - 10 == pytest.approx(4.303 / 3**0.5, abs=2e-3)
    borrowed = paired_difference(Sample(one, [one, three]), Sample(three), documents)
    assert borrowed.high - 10 == pytest.approx(4.303 * (4 / 3) ** 0.5, abs=2e-3)
    welch = stats.ttest_ind([58, 61, 63, 58], [49, 50, 51], equal_var=False)
    both = paired_difference(Sample(seeds(58, 61, 63, 58)), Sample(three), documents)
    assert both[1:3] == pytest.approx(tuple(welch.confidence_interval()), abs=0.3)


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.005]) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert holm([0.6, 0.7]).tolist() == [1, 1] and not len(holm([]))


def coverage(documents, seeds, seed_spread, trials=500):
    """Right-or-wrong answers, on documents of unequal size that favour one system or the other.

    The first system's true F1 is 4 above the second's, and a seed moves a system's by its spread.
    """
    random, hits = np.random.default_rng([documents, *seeds]), 0
    for _ in range(trials):
        sizes = np.ceil(random.lognormal(3, 0.7, documents)).astype(int)
        groups = np.repeat(np.arange(documents), sizes)
        difficulty, samples = random.random(len(groups)), []
        for count, skill in zip(seeds, (0.56, 0.52), strict=True):
            chance = skill + random.normal(0, 0.05, documents)[groups]
            chance = chance + random.normal(0, seed_spread / 100 * (count > 1), (count, 1))
            draws = np.where(
                random.random(chance.shape) < 0.3, random.random(chance.shape), difficulty
            )
            samples.append(Sample(100.0 * (draws < chance)))
        found = paired_difference(*samples, groups)
        hits += found.low <= 4 <= found.high
    return 100 * hits / trials


@pytest.mark.parametrize(
    ("documents", "seeds", "seed_spread"),
    [
        (3, (1, 1), 0), (5, (1, 1), 0), (10, (1, 1), 0), (48, (1, 1), 0), (5, (3, 3), 4),
        (48, (3, 3), 0), (48, (3, 3), 4), (48, (3, 1), 4), (48, (2, 2), 4), (48, (2, 1), 4),
    ],
)  # fmt: skip
def test_95_percent_intervals_cover_about_95_percent(documents, seeds, seed_spread, request):
    trials = 10_000 if request.config.getoption("capture") == "no" else 400
    covered = coverage(documents, seeds, seed_spread, trials)
    print(f"{documents} documents, {seeds} seeds with a spread of {seed_spread}: {covered:.1f}%")
    assert (88 if 2 in seeds else 92) <= covered <= 98.5


def test_agreement_on_a_few_questions_does_not_prove_systems_equal():
    found = against_zero(np.zeros(25), np.arange(25) // 5)
    assert found.low < -10 and found.high > 10 and found.p == 1
