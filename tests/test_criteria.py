"""The criteria of the calibration tests must be able to fail."""

from collections import Counter

import numpy as np
import pytest
from builders import table_of
from criteria import assert_controlled, assert_covers, assert_level, verdict
from scipy import stats


def chance_to_hold(rate):
    """For runs that are wholly false with this chance: the exact sum over all binomial paths."""
    paths, held = {0: 1.0}, 0.0
    for runs in range(1, 213):
        grown = Counter()
        for false, chance in paths.items():
            grown.update({false: chance * (1 - rate), false + 1: chance * rate})
        verdicts = {false: verdict(np.arange(runs) < false) for false in grown}
        held += sum(chance for false, chance in grown.items() if verdicts[false])
        paths = {false: chance for false, chance in grown.items() if verdicts[false] is None}
    assert not paths  # 0.05 * 0.95 / 0.015^2 = 211.1
    return held


def test_all_or_nothing_runs_that_are_17_percent_false_are_rejected():
    # k false runs of n are precise once k (n - k) / (n - 1) <= (0.015 n)^2, and 16 of 212 are the most that hold.
    stops = [next(n for n in range(40, 213) if k * (n - k) / (n - 1) <= (0.015 * n) ** 2) for k in range(11)]
    most = stats.binom.pmf(range(11), stops, 0.17).sum() + stats.binom.cdf(16, 212, 0.17)
    assert 0.83**40 <= chance_to_hold(0.17) <= most < 0.001


def test_all_or_nothing_runs_that_are_5_percent_false_hold():
    # 17 or more of 212 have a chance of 3.7%, and giving up early adds little.
    assert chance_to_hold(0.05) == pytest.approx(stats.binom.cdf(16, 212, 0.05), abs=0.01)


def holds(false_shares):
    return next(found for runs in range(213) if (found := verdict(false_shares[:runs])) is not None)


@pytest.mark.parametrize("hits", [3, 20])
def test_runs_with_several_hits(hits):
    rng = np.random.default_rng(0)
    held = {rate: sum(map(holds, rng.binomial(hits, rate, (100, 212)) / hits)) for rate in (0.05, 0.17)}
    assert held[0.05] >= stats.binom.ppf(0.001, 100, stats.norm.cdf(2))
    assert held[0.17] == 0


def test_few_runs_prove_nothing():
    assert verdict(np.zeros(39)) is None
    assert verdict(np.arange(30) < 5) is None  # 17%, yet within two of its own standard errors


def erring(every):
    return lambda study: [study.obs["seed"].iloc[0] % every == every - 1]


@pytest.mark.parametrize(("ours", "bad", "message"), [(6, 6, r"^1\d\.\d% false"), (20, 20, "the bad method passes")])
def test_the_method_must_hold_and_the_bad_one_fail(ours, bad, message):
    studies = [table_of([[1]], seed=[seed]) for seed in range(212)].__getitem__
    assert_controlled(studies, erring(20), bad=erring(6))
    with pytest.raises(AssertionError, match=message):
        assert_controlled(studies, erring(ours), bad=erring(bad))


def test_levels():
    uniform = (np.arange(1000) + 0.5) / 1000
    assert_level(uniform, bad=uniform / 2)
    for ours, bad, message in [
        (uniform / 1.4, uniform / 2, "7.00% lie below"),
        (uniform, uniform, "the bad method passes"),
        (uniform[::5], uniform / 2, "too few"),
    ]:
        with pytest.raises(AssertionError, match=message):
            assert_level(ours, bad=bad)


def test_intervals():
    errors = 0.2 * stats.norm.ppf((np.arange(1000) + 0.5) / 1000)

    def check(truth, errors, reach):
        assert_covers(truth, truth + errors[:, None] + [0, -reach, reach], between=(0.93, 0.98))

    check(1, errors, 0.2 * 1.96)
    for arguments, message in [
        ((1, errors, 0.2 * 1.28), "80.0% are covered"),
        ((1, errors, 1), "100.0% are covered"),
        ((0, errors, 0.2 * 1.96), "restates the p-value"),
        ((1, errors[::5], 0.2 * 1.96), "too few"),
    ]:
        with pytest.raises(AssertionError, match=message):
            check(*arguments)
