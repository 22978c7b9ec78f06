"""Random-effects pooling of many features, which share what is known of their heterogeneity.

Arrays are cohorts by features, with NaN where a cohort adds nothing. docs/meta_analysis.md gives the formulas.
"""

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri, ndtri_exp, softmax

from scsign._types import Floats

_RATIOS = np.append(0, np.geomspace(0.04, 1e5, 43))  # τ² over the variance within a cohort
_I2 = _RATIOS / (1 + _RATIOS)
_ARCSINE = np.diff(np.arcsin(np.sqrt([0, *(_I2[1:] + _I2[:-1]) / 2, 1]))) * 2 / np.pi  # half-Cauchy for τ
_PRIOR_FEATURES = 2  # how many features that law counts as
_OWN_WEIGHT = 0.5  # large log odds level off, so unlike cohorts agree by chance more often than a normal law allows
_ROUNDS = 300
_HALVINGS = 30


def pool(effects: Floats, errors: Floats) -> dict[str, Floats]:
    """Each feature must have two cohorts or more."""
    known = ~np.isnan(effects)
    effects, variances = np.where(known, effects, 0), np.where(known, errors**2, np.inf)
    within = typical_variance(variances)
    means, spreads, fits = np.stack([_given(effects, variances, ratio * within) for ratio in _RATIOS], axis=1)
    chances = softmax(np.log(_shared_law(softmax(fits, axis=0)))[:, None] + _OWN_WEIGHT * fits, axis=0)

    i2 = _I2 @ chances
    tau2 = within * i2 / (1 - i2)
    estimate, se, _ = _given(effects, variances, tau2)
    with np.errstate(divide="ignore"):
        tails = [logsumexp(np.log(chances) + log_ndtr(side * means / spreads), axis=0) for side in (1, -1)]
    tail = np.minimum(np.minimum(*tails), np.log(0.5))
    return {
        "estimate": estimate,
        "se": se,
        "ci_low": _quantile(0.025, chances, means, spreads),
        "ci_high": _quantile(0.975, chances, means, spreads),
        "statistic": np.copysign(ndtri_exp(tail), estimate),
        "pvalue": 2 * np.exp(tail),
        "tau2": tau2,
        "i2": i2,
    }


def typical_variance(variances: Floats) -> Floats:
    """Within a cohort, as I² takes it (Higgins and Thompson 2002)."""
    weights = 1 / variances
    total = weights.sum(axis=0)
    return (np.count_nonzero(weights, axis=0) - 1) * total / (weights * (total - weights)).sum(axis=0)


def _given(effects: Floats, variances: Floats, tau2: Floats) -> Floats:
    """Three rows: the pooled effect, its standard error, and the restricted log likelihood of this τ²."""
    weights = 1 / (variances + tau2)
    total = weights.sum(axis=0)
    mean = (weights * effects).sum(axis=0) / total
    scales = np.log(np.where(weights > 0, weights, 1)).sum(axis=0) - np.log(total)
    return np.array([mean, total**-0.5, (scales - (weights * (effects - mean) ** 2).sum(axis=0)) / 2])


def _shared_law(likelihoods: Floats) -> Floats:
    """The law of the ratio that fits all features best. Their mean effects play no part in it."""
    law = _ARCSINE
    for _ in range(_ROUNDS):
        counts = law * (likelihoods @ (1 / (law @ likelihoods))) + _PRIOR_FEATURES * _ARCSINE
        law = counts / counts.sum()
    return law


def _quantile(level: float, chances: Floats, means: Floats, spreads: Floats) -> Floats:
    """Of a mixture of normal laws. It is sought on its own side of zero, so that it agrees with the p-value."""
    own = means + ndtri(level) * spreads
    positive = (chances * ndtr(-means / spreads)).sum(axis=0) < level
    scale = spreads[0]
    low, high = np.arcsinh(np.where(positive, [0 * scale, own.max(axis=0)], [own.min(axis=0), 0 * scale]) / scale)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        below = (chances * ndtr((scale * np.sinh(middle) - means) / spreads)).sum(axis=0) < level
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return scale * np.sinh((low + high) / 2)
