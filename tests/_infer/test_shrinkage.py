"""Shrunken fold changes against the posterior mean under the law that made them."""

import numpy as np
import pytest
from builders import run
from scipy import stats

from scsign._infer.shrinkage import shrunk_changes


def test_they_are_nearly_as_good_as_with_the_true_prior():
    rng = np.random.default_rng(0)
    truth, se = rng.normal(0, 2, 5000) * (rng.random(5000) < 0.2), rng.uniform(0.2, 1, 5000)
    change = rng.normal(truth, se)
    changed, unchanged = 0.2 * stats.norm.pdf(change, 0, np.hypot(2, se)), 0.8 * stats.norm.pdf(change, 0, se)
    best = changed / (changed + unchanged) * change * 4 / (4 + se**2)
    shrunk = shrunk_changes(change, change - 1.96 * se, change + 1.96 * se)
    assert np.mean((shrunk - truth) ** 2) == pytest.approx(np.mean((best - truth) ** 2), rel=0.03)


def test_an_exact_change_stays_and_one_without_bounds_is_zero():
    change, margin = np.array([1, 2, np.nan]), np.array([0, np.inf, np.nan])
    np.testing.assert_array_equal(shrunk_changes(change, change - margin, change + margin), [1, 0, np.nan])


@pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
def test_they_lie_between_zero_and_the_fold_change(small, method):
    table = run(small, method=method, reference="ctrl").query("log2fc != 0")
    assert (table["log2fc_shrunk"] / table["log2fc"]).between(0, 1).all()
