"""Unequal spread, which ranks cannot show once they have separated: all of a small, erratic group may lie on one side.

The logs still show it, whatever the effect, and the features together say how far each one's logs can be believed.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csc_array

from scsign._infer.scores import Scorer
from scsign._infer.variance.regression import MIN_VARIANCE
from scsign._infer.variance.slopes import SlopeModel
from scsign._types import Flags, Floats

N_COLUMNS = 4
_CHANCE = 3  # standard errors
# As the gap between two groups' shares of the samples goes between these, spread starts to count.
_UNEQUAL = (0.15, 1 / 3)


def log_spreads(block: csc_array, ratios: Scorer, models: Sequence[SlopeModel], sign: str) -> Floats:
    """By feature and model: its logs' sandwich variance over the pooled one, a weight, the imbalance and the rows.

    The weight falls to 0 at a prevalence of 1/2, since a rare feature's spread only follows its mean.
    """
    weights = 2 * np.diff(block.indptr) / block.shape[0] - 1
    found = np.tile([[1, 0, own.imbalance, len(own.basis)] for own in models], (len(weights), 1, 1))
    unequal = {index: own for index, own in enumerate(models) if _gap(own.imbalance) > _UNEQUAL[0]}
    if sign == "r" and len(common := np.flatnonzero(weights > 0)) and unequal:
        logs = np.ascontiguousarray(ratios.logs(block if len(common) == len(weights) else block[:, common]))
        least = MIN_VARIANCE * np.vecdot(logs, logs)
        for index, model in unequal.items():
            _, _, total, robust, _, _ = model.moments(logs, model.basis)
            rows = common[varies := total > least]
            found[rows, index, 0], found[rows, index, 1] = (
                robust[varies] * model.residual_df / total[varies],
                weights[rows],
            )
    return found


def spread_widening(spreads: Floats, allowed: Floats, measured: Flags) -> Floats:
    """The factor for each rank statistic's standard error, whose variance is `allowed` times the pooled one already.

    The `measured` features give the prior.
    """
    ratios, weights, imbalance, n_rows = np.moveaxis(spreads, -1, 0)
    ratios = _shrunk(ratios, (weights.T * measured).T, 2 * imbalance / np.maximum(n_rows, 1))
    # The variance of Wilcoxon's statistic in the two normal groups that have this imbalance and this ratio.
    gap = _gap(imbalance)
    share = np.minimum((1 + (ratios - 1) / (ratios + 1) / (gap + 1e-12)) / 2, 1)
    variance = 3 / np.pi * ((1 + gap) * np.arcsin(share) + (1 - gap) * np.arcsin(1 - share))
    needed = 1 + weights * np.interp(gap, _UNEQUAL, [0, 1]) * (variance - 1)
    return np.sqrt(np.fmax(needed / np.maximum(allowed, 1), 1))


def _gap(imbalance: Floats | float) -> Floats:
    return np.sqrt(imbalance / (imbalance + 4))


def _shrunk(ratios: Floats, weights: Floats, relative_noise: Floats) -> Floats:
    """Empirical Bayes on cube roots, which are nearly normal. Only what chance does not explain counts."""
    total = weights.sum(axis=0) + 1e-12
    roots, shares = np.cbrt(ratios) / (1 - relative_noise / 9), weights / total
    centre = (shares * roots).sum(axis=0)
    noise = relative_noise * centre**2 / 9
    typical = (shares * noise).sum(axis=0)
    mean = np.minimum(centre, np.maximum(centre - _CHANCE * np.sqrt(typical / total), 1))
    between = np.maximum((shares * (roots - centre) ** 2).sum(axis=0) - typical * (1 + _CHANCE * np.sqrt(2 / total)), 0)
    reliability = between / (between + noise + 1e-12)
    # One standard deviation is added, since an extreme statistic is itself a sign of a large spread.
    return np.maximum(mean + reliability * (roots - mean) + np.sqrt(reliability * noise), 1) ** 3
