"""When an error rate counts as held. Each assertion also demands that a bad method fails on the same data."""

import numpy as np
from scipy import stats

LEVEL, PRECISION = 0.05, 0.015
# A share with a mean of 5% varies most if it is 0 or 1. No method gets a wider allowance, so 212 runs always decide.
WIDEST = np.sqrt(LEVEL * (1 - LEVEL))
# Runs without a false hit look precise. A method that errs in 17% of runs starts with 40 of them 6 times in 10,000.
FEWEST_RUNS, MOST_RUNS = 40, 212


def false_share(hits, changed):
    return (hits & ~changed).sum() / max(hits.sum(), 1)


def verdict(false_shares):
    """Whether the mean is at most two standard errors above 5%. None while that error exceeds 1.5 points."""
    runs = len(false_shares)
    if runs < 10:
        return None
    excess, error = np.mean(false_shares) - LEVEL, min(np.std(false_shares, ddof=1), WIDEST) / np.sqrt(runs)
    if excess > 4 * WIDEST / np.sqrt(runs):  # too far gone to spend more runs on
        return False
    return bool(excess <= 2 * error) if runs >= FEWEST_RUNS and error <= PRECISION else None


def assert_controlled(draw, method, *, bad):
    """Run both on `draw(0)`, `draw(1)` and so on, each until its verdict. Gives the power of `method` in each run.

    A method gives a study's hits. All are false unless `var["truth"]` says otherwise.
    """
    ours, theirs, power = [], [], []
    for seed in range(MOST_RUNS):
        undecided = [(test, shares) for test, shares in ((bad, theirs), (method, ours)) if verdict(shares) is None]
        if not undecided:
            break
        study = draw(seed)
        changed = np.asarray(study.var.get("truth", 0)) != 0
        for test, shares in undecided:
            hits = np.asarray(test(study))
            shares.append(false_share(hits, changed))
            if shares is ours:
                power.append((hits & changed).sum() / max(changed.sum(), 1))
    print(f"False: {np.mean(ours):.1%} in {len(ours)} runs; the bad method {np.mean(theirs):.1%} in {len(theirs)}")
    assert verdict(ours), f"{np.mean(ours):.1%} false in {len(ours)} runs"
    assert verdict(theirs) is False, f"the bad method passes, with {np.mean(theirs):.1%} false in {len(theirs)} runs"
    return np.array(power)


def assert_level(pvalues, *, bad, level=LEVEL, most=None):
    """Of independent null p-values, at most `level` and two standard errors lie below `level`, or else `most`."""
    pvalues, bad = (np.asarray(own, dtype=float).ravel() for own in (pvalues, bad))
    pvalues, bad = pvalues[~np.isnan(pvalues)], bad[~np.isnan(bad)]
    error = np.sqrt(level * (1 - level) / len(pvalues))
    most = level + 2 * error if most is None else most
    ours, theirs = np.mean(pvalues < level), np.mean(bad < level)
    print(f"Below {level}: {ours:.2%} of {len(pvalues)}; the bad method {theirs:.2%}; at most {most:.2%}")
    assert error <= PRECISION * level / LEVEL, f"{len(pvalues)} p-values are too few"
    assert ours <= most, f"{ours:.2%} lie below {level}"
    assert theirs > most, f"the bad method passes, with {theirs:.2%}"
    return ours


def assert_covers(truth, intervals, *, between):
    """95% intervals cover a truth other than zero as often as `between` says, and spoilt copies of them do not.

    Each row of `intervals` is an estimate and its bounds.
    """
    truth, (estimate, low, high) = np.asarray(truth), np.asarray(intervals, dtype=float).T
    assert (truth != 0).all(), "to cover zero only restates the p-value"
    assert WIDEST / np.sqrt(len(low)) <= PRECISION, f"{len(low)} intervals are too few"
    narrow = stats.norm.ppf(0.9) / stats.norm.ppf(0.975)
    # One standard error, in the direction in which the estimates already err.
    step = np.copysign(np.median(high - low) / 3.92, np.median(estimate - truth))
    versions = {
        "as given": (low, high),
        "80% intervals": (estimate + narrow * (low - estimate), estimate + narrow * (high - estimate)),
        "shifted": (low + step, high + step),
        "doubled": (2 * low, 2 * high),  # these still agree with every p-value
    }
    found = {name: np.mean((start < truth) & (truth < end)) for name, (start, end) in versions.items()}
    print(f"Covered, of {len(low)}:", ", ".join(f"{name} {share:.1%}" for name, share in found.items()))
    ours = found.pop("as given")
    assert between[0] <= ours <= between[1], f"{ours:.1%} are covered"
    assert max(found.values()) < between[0], f"spoilt intervals pass: {found}"
