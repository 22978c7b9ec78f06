from itertools import product

import numpy as np
import oracles
import pytest
from scipy import stats
from scipy.special import expit

from scsign._counts.depth import Reads
from scsign._counts.matrices import open_table
from scsign._infer.scores import Ratios
from scsign._kernels.sorting import WORK_ROWS, sort
from scsign._kernels.thinning import MAX_POINTS, thin
from scsign._methods.sign.models import IndexModel, LogisticModel, _mean_wins


def centred_ranks(values):
    return (stats.rankdata(values, axis=-1) - 0.5) / values.shape[-1] - 0.5


@pytest.mark.parametrize("size", [0, 1, 16, 17, 5000])
@pytest.mark.parametrize("kind", ["spread", "tied", "outlier", "nested"])
def test_sort(size, kind):
    rng = np.random.default_rng(0)
    keys = {
        "spread": rng.integers(-(2**46), 2**46, size),
        "tied": rng.integers(3, size=size),
        "outlier": np.where(np.arange(size) == 0, 2**46, rng.integers(1000, size=size)),
        "nested": 2 ** rng.integers(46, size=size) + rng.integers(4, size=size),
    }[kind]
    result, order = keys.copy(), np.empty(size, dtype=np.int64)
    sort(result, order, size, np.empty((WORK_ROWS, size + 2), dtype=np.int64))
    np.testing.assert_array_equal(result, np.sort(keys))
    np.testing.assert_array_equal(keys[order], result)
    assert len(set(order)) == size


@pytest.mark.parametrize(
    ("count", "keep"), list(product([1, 2, 4, 5, 9, 40, 10**6], [1e-4, 0.03, 0.25, 0.9, 0.9999, 1]))
)
@pytest.mark.slow
def test_thinning_keeps_the_binomial_zeros_and_moments(count, keep):
    points, masses = np.zeros((2, MAX_POINTS))
    used = thin(float(count), float(keep), 1, points, masses, 0)
    points, masses, law = points[:used], masses[:used], stats.binom(count, keep)
    assert (points > 0).all()
    assert (masses > 0).all()
    assert 1 - masses.sum() == pytest.approx(law.pmf(0), abs=1e-5)
    outcomes = np.arange(count + 1.0)
    for power in (1, 2, 3):
        assert masses @ points**power == pytest.approx(law.pmf(outcomes) @ outcomes**power, rel=1e-4, abs=2e-4)


@pytest.mark.parametrize(("count", "keep", "floor"), list(product([2, 3, 12, 60, 400], [0.1, 0.6, 1], [3, 10, 40])))
def test_thinned_counts_under_the_floor_are_zero(count, keep, floor):
    points, masses = np.zeros((2, MAX_POINTS))
    used = thin(float(count), float(keep), floor, points, masses, 0)
    reported = np.arange(floor, max(floor, count + 1))
    chances = stats.binom.pmf(reported, count, keep)
    assert masses[:used].sum() == pytest.approx(chances.sum(), abs=1e-5)
    assert masses[:used] @ points[:used] == pytest.approx(chances @ reported, rel=1e-4, abs=2e-4)


def test_scores_without_thinning_are_midranks():
    rng = np.random.default_rng(0)
    values = rng.integers(-3, 6, (200, 6)) * (rng.random((200, 6)) < 0.7)
    level = rng.integers(1, 4, 200)
    scores = Ratios.plain(level).scores(open_table(values).read())
    np.testing.assert_allclose(scores.values, centred_ranks((values / level[:, None]).T), atol=1e-12)


def test_scores_are_the_mean_ranks_over_every_thinning():
    counts, keep = np.array([0, 3, 1, 5, 2]), np.array([1, 0.5, 0.25, 0.3, 1])
    depth = keep * np.array([10, 20, 40, 25, 20])
    mean = 0
    for outcome in product(*(range(count + 1) for count in counts)):
        chance = stats.binom.pmf(outcome, counts, keep).prod()
        mean += chance * centred_ranks(np.array(outcome) / depth)
    scores = Ratios(Reads(np.ones(5)), keep, depth, np.ones(5)).scores(open_table(counts[:, None]).read())
    np.testing.assert_allclose(scores.values[0], mean, atol=1e-9)


@pytest.mark.parametrize(
    ("values", "expected"),
    [([4, 1, 3, 2], [1, 0, 1, 0]), ([3, 1, 2], [1, 0, 0.5]), ([0, 0, 0, 7], [0, 0, 0, 1]), ([-1, 0, 2], [0, 0.5, 1])],
)
def test_signs_split_at_the_median(values, expected):
    block = open_table(np.array(values)[:, None]).read()
    np.testing.assert_allclose(Ratios.plain(np.ones(len(values))).scores(block, sign="s").values[0], expected)


@pytest.mark.parametrize("span", [0.1, 0.4, 0.9, 1.9, 3.9, 12, 200, 1e7])
def test_pair_sums_match_the_double_loop(span):
    rng = np.random.default_rng(0)
    predictor, weights = rng.uniform(5, 5 + span, 150), rng.dirichlet(np.ones(150))
    expected = (expit(predictor[:, None] - predictor) - 0.5) @ weights
    np.testing.assert_allclose(_mean_wins(predictor[None], weights)[0], expected, atol=5e-9)


@pytest.mark.parametrize("strength", [0, 1, 6])
@pytest.mark.parametrize("zeros", [0, 0.6])
def test_index_model_matches_all_pairs(strength, zeros):
    rng = np.random.default_rng(1)
    design = np.column_stack([rng.normal(50, 10, 90), rng.integers(2, size=90), rng.integers(2, size=90)])
    y = strength * design[:, 0] / 10 + 0.5 * design[:, 2] + rng.normal(size=90)
    y = np.maximum(y, np.quantile(y, zeros))
    model, ranks = IndexModel(design), centred_ranks(y)[None]
    fit = model.fit(ranks, tolerance=1e-8)
    beta, se = oracles.pim(y, design)
    assert model.effect(fit)[0] == pytest.approx(beta[-1], abs=1e-6)
    assert model.sandwich_se(fit, ranks)[0] == pytest.approx(se[-1], rel=1e-5)


def test_firth_matches_its_penalised_likelihood():
    rng = np.random.default_rng(2)
    design = np.column_stack([rng.normal(size=30), np.arange(30) % 2])
    signs = np.where(design[:, 1] == 1, rng.choice([0, 0.5, 1], 30), 0)
    model = LogisticModel(design, firth=True)
    expected = oracles.firth(signs, np.column_stack([np.ones(30), design]))[-1]
    assert model.effect(model.fit(signs[None], tolerance=1e-8))[0] == pytest.approx(expected, abs=1e-5)
