"""Fold changes that are shrunk by what all features together say of their sizes (Stephens 2017)."""

import numpy as np

from scsign._infer.variance.regression import Z_95, t_reach
from scsign._types import Floats

_N_WIDTHS, _ROUNDS = 12, 50


def shrunk_changes(change: Floats, low: Floats, high: Floats, df: Floats | None = None) -> Floats:
    """The posterior mean under a mixture of normal laws about zero, whose weights are fitted to all features by EM.

    Each standard error is read off the interval, on any `df` of its t, and so includes the doubt about the shift.
    """
    margins = np.abs([change - low, high - change])
    errors = np.where(np.isinf(margins), margins[::-1], margins).mean(axis=0)
    errors /= Z_95 if df is None else t_reach(np.ones(len(df)), df.round(2))
    shrunk, known = np.where(np.isnan(errors), np.nan, change * (errors == 0)), np.isfinite(errors) & (errors > 0)
    if known.any():
        values, variances = change[known], errors[known, None] ** 2
        least = np.quantile(variances, 0.1) / 25
        widths = np.geomspace(least, max(4 * np.square(values).max(), 100 * least), _N_WIDTHS)
        totals = widths + variances
        logs = -(np.log(totals) + values[:, None] ** 2 / totals) / 2
        likelihoods, weights = np.exp(logs - logs.max(axis=1, keepdims=True)), np.full(_N_WIDTHS, 1 / _N_WIDTHS)
        for _ in range(_ROUNDS):
            weights *= 1 / (likelihoods @ weights) @ likelihoods / len(values)
        shrunk[known] = values * ((likelihoods * widths / totals) @ weights) / (likelihoods @ weights)
    return shrunk
