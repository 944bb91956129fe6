import numpy as np
import pytest
from scipy import stats
from scipy.stats import mannwhitneyu

from hybrid_jax.analysis import statistics
from hybrid_jax.analysis.statistics import chance_of_improvement, estimate

STUDIES = 300
RESULTS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "even humps": lambda rng, shape: rng.normal(rng.random(shape) < 0.5, 0.02),
    "uneven humps": lambda rng, shape: rng.normal(rng.random(shape) < 0.7, 0.02),
}


@pytest.mark.parametrize("seeds", range(1, 12))
def test_the_iqm_is_the_mean_of_the_middle_half(seeds):
    tasks = np.random.default_rng(seeds).normal(size=(3, seeds))
    assert estimate(list(tasks)).value == pytest.approx(stats.trim_mean(tasks.ravel(), 0.25))


def test_a_task_with_more_seeds_weighs_no_more():
    """Two equal methods, of which one was run more on the easy task and one on the hard."""
    assert estimate([[1] * 6, [0] * 2], [[1] * 2, [0] * 6]).value == pytest.approx(0)


def test_the_bootstrap_resamples_within_tasks():
    """Seeds agree within each task, so only resampling across tasks could widen the interval."""
    assert tuple(estimate([np.zeros(8), np.ones(8)])) == (0.5, 0.5, 0.5)


@pytest.mark.parametrize("seeds", range(2, 8))
def test_there_is_no_interval_where_every_seed_too_often_misses_a_hump(seeds):
    assert 0.7**seeds > 0.08
    plenty, few = np.arange(20), np.arange(seeds)
    for sides in ([[few]], [[plenty, few]], [[plenty], [few]]):
        assert np.isnan(estimate(*sides).low) and "[" not in str(estimate(*sides))


@pytest.mark.parametrize("kind", RESULTS)
@pytest.mark.parametrize(
    ("seeds", "tasks", "other_seeds"),
    [(8, 1, 0), (11, 1, 0), (24, 1, 0), (8, 1, 12), (8, 3, 0), (8, 2, 8)],
)
def test_intervals_cover_about_95_percent(monkeypatch, kind, seeds, tasks, other_seeds):
    monkeypatch.setattr(statistics, "RESAMPLES", 400)
    rng = np.random.default_rng(0)

    def draw(kind, *shape):
        return [RESULTS[kind](rng, shape) + 0.3 * task for task in range(tasks)]

    truth = stats.trim_mean(np.concatenate(draw(kind, 100_000)), 0.25)
    second = draw("even humps", STUDIES, other_seeds) if other_seeds else ()
    if second:
        truth -= stats.trim_mean(np.concatenate(draw("even humps", 100_000)), 0.25)
    _, low, high = estimate(draw(kind, STUDIES, seeds), second)
    assert 0.91 <= np.mean((low <= truth) & (truth <= high)) < 0.995


def test_the_chance_of_improvement_is_mann_and_whitneys_u_over_the_pairs():
    first, second = np.random.default_rng(0).integers(5, size=(2, 3, 9))  # with many ties
    chance = chance_of_improvement(list(first + 1), list(second[:, :8]))
    expected = mannwhitneyu(first + 1, second[:, :8], axis=1).statistic.mean() / 72
    assert chance.value == pytest.approx(expected) and 0.5 < chance.low < expected < chance.high < 1
