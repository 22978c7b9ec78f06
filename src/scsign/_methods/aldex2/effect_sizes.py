"""ALDEx2's effect sizes: the difference between groups against the differences within them.

Values are features by instances by samples.
"""

import numpy as np
from scipy import special

from scsign._types import Floats, Ints

_MOST_DRAWS = 10_000
MAD_TO_SD = 1.4826
PUBLISHED_MAD_TO_SD = 1.428


def choose_draws(n_first: int, n_second: int, seed: int) -> tuple[Ints, Ints]:
    """For each of two pools of these sizes, three draws of positions without replacement. All features share them."""
    rng, size = np.random.default_rng([seed, 1]), min(_MOST_DRAWS, n_first, n_second)
    first, second = (np.array([rng.choice(n, size, replace=False) for _ in range(3)]) for n in (n_first, n_second))
    return first, second


def abundances(group: Floats, reference: Floats) -> dict[str, Floats]:
    """The median log ratios. It reorders the values."""
    high, low = _pooled(group), _pooled(reference)
    return {"rab_all": _median(np.hstack([high, low])), "rab_group": _median(high), "rab_reference": _median(low)}


def unpaired_effects(group: Floats, reference: Floats, group_draws: Ints, reference_draws: Ints) -> dict[str, Floats]:
    """From random pairs of values."""
    between, within = np.empty((2, len(group), group_draws.shape[1]), dtype=group.dtype)
    for row, (high, low) in enumerate(zip(group, reference, strict=True)):  # one feature's values stay in cache
        high, low = high.take(group_draws), low.take(reference_draws)
        between[row], within[row] = high[0] - low[0], np.maximum(np.abs(high[1] - high[2]), np.abs(low[1] - low[2]))
    ratios = _ratio(between, within)
    overlap = _overlap(ratios)
    effect_low, effect, effect_high = _middle_95(ratios)
    return {
        "diff_btw": _median(between),
        "diff_win": _median(within),
        "effect": effect,
        "effect_low": effect_low,
        "effect_high": effect_high,
        "overlap": overlap,
    }


def paired_effects(differences: Floats, mad_to_sd: float | None) -> dict[str, Floats]:
    """From the median and its absolute deviation, or, without `mad_to_sd`, the mean and standard deviation."""
    values = _pooled(differences).astype(float)
    low, between, high = _middle_95(values)
    if mad_to_sd is None:
        between, within = values.mean(axis=1), values.std(axis=1, ddof=1)
    else:
        within = mad_to_sd * _median(np.abs(values - between[:, None]))
    return {
        "diff_btw": between,
        "diff_win": within,
        "effect": _ratio(between, within),
        "effect_low": _ratio(low, within),
        "effect_high": _ratio(high, within),
        "overlap": _overlap(values),
    }


def _pooled(values: Floats) -> Floats:
    return values.reshape(len(values), -1)


def _ratio(between: Floats, within: Floats) -> Floats:
    """Finite, and 0 for 0/0."""
    return between / np.maximum(within, 1e-12)


def _overlap(values: Floats) -> Floats:
    counts = np.array([[np.count_nonzero(row < 0), np.count_nonzero(row > 0)] for row in values])
    below, above = special.digamma(counts + counts % 2 + 0.5).T
    return special.expit(-np.abs(below - above))


def _median(values: Floats) -> Floats:
    """Of each row, which it reorders. One selection is vectorized, unlike the several that `np.median` asks for."""
    half, odd = divmod(values.shape[1], 2)
    values.partition(half, axis=1)
    upper = values[:, half].astype(float)
    return upper if odd else (values[:, :half].max(axis=1) + upper) / 2


def _middle_95(values: Floats) -> Floats:
    """The 2.5%, 50% and 97.5% quantiles of each row, which it sorts."""
    values.sort(axis=1)
    fraction, below = np.modf(np.array([0.025, 0.5, 0.975]) * (values.shape[1] - 1))
    return (values[:, below.astype(int)] * (1 - fraction) + values[:, below.astype(int) + 1] * fraction).T
