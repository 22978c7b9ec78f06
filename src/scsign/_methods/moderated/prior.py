"""What the features together say of each one's variance (Smyth 2004; Phipson et al. 2016)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special
from scipy.stats import rankdata

from scsign._types import Floats

_TAILS = np.array([0.05, 0.9])  # log variances are winsorized at these quantiles
_ROUNDS = 3
_MOST_KNOTS = 12
_USUAL_DF = 4.0
_COARSE, _FINE = np.geomspace(1e-4, 10, 60), np.geomspace(1e-4, 10, 4000)  # values of 1 / df
_LOGITS = np.sinh(np.linspace(-4, 4, 200))
_LEAST_SHARE = 1e-6


@dataclass(frozen=True)
class Prior:
    """For each feature: a variance, and how many degrees of freedom it counts for."""

    variance: Floats
    df: Floats

    def moderate(self, variance: Floats, df: Floats) -> Floats:
        """The features' own variances, shrunk."""
        return (self.df * self.variance + df * variance) / (self.df + df)


def trend_basis(means: Floats) -> Floats:
    """Orthonormal broken lines, with knots both where the features are many and where they are far apart."""
    n_knots = int(np.clip(np.sqrt(len(means)) / 1.5, 1, _MOST_KNOTS))
    if n_knots == 1:
        return np.ones((len(means), 1)) / np.sqrt(len(means) or 1)
    place = (rankdata(means.round(9)) - 1) / (len(means) - 1) + (means - means.min()) / (np.ptp(means) or 1)
    hats = np.maximum(1 - np.abs(place[:, None] * (n_knots - 1) / 2 - np.arange(n_knots)), 0)
    squares, axes = np.linalg.eigh(hats.T @ hats)
    return hats @ (axes[:, squares > 1e-6] / np.sqrt(squares[squares > 1e-6]))


def fit_prior(variances: Floats, df: Floats, basis: Floats, weights: Floats) -> Prior:
    """The prior variance follows a `trend_basis`. Features whose own is far above it keep more of their own.

    `weights`, up to 1, are the features' in the estimate of how much the variances differ.
    """
    if len(variances) < 3 or not variances.any():
        return Prior(variances, np.zeros(len(variances)))
    logs = np.log(np.maximum(variances, _LEAST_SHARE * np.median(variances[variances > 0])))
    common = float(np.median(df))
    if np.ptp(df) > 1e-6:  # each is moved to the same quantile at common degrees of freedom
        trend, spread, _ = _fit(logs + _log_bias(common) - _log_bias(df), weights, basis, common)
        chances = special.fdtr(df, 1 / spread, np.exp(logs - trend)).clip(1e-12, 1 - 1e-12)
        quantiles = np.log(special.fdtri(common, 1 / spread, special.expit(_LOGITS)))
        logs = trend + np.interp(special.logit(chances), _LOGITS, quantiles)
    trend, spread, scatter = _fit(logs, weights, basis, common)
    prior_df = _allow_for_outliers(np.exp(logs - trend), common, 1 / spread)
    # The trend is itself an estimate, which matters with few features. A log variance on d df varies by about 2 / d.
    return Prior(np.exp(trend), 1 / (1 / prior_df + scatter * np.vecdot(basis, basis) / 2))


def _fit(logs: Floats, weights: Floats, basis: Floats, df: float) -> tuple[Floats, float, float]:
    """The log prior variances, 1 over their degrees of freedom, and the variance of the logs about them."""
    trend = basis @ (basis.T @ logs)
    for _ in range(_ROUNDS):
        winsorized = trend + np.clip(logs - trend, *np.quantile(logs - trend, _TAILS))
        trend = basis @ (basis.T @ winsorized)
    centres, scatters = _winsorized_moments(round(df, 2))
    # The posterior mean, since with few features the best fit is often that all variances are the same.
    misfit = weights @ (1 - np.vecdot(basis, basis)) * np.log(scatters) + weights @ (winsorized - trend) ** 2 / scatters
    log_weights = np.log(_FINE) - _USUAL_DF * _FINE - misfit / 2
    spread = float(special.softmax(log_weights) @ _FINE)
    return trend - np.interp(spread, _FINE, centres), spread, float(special.polygamma(1, [df / 2, 0.5 / spread]).sum())


@lru_cache
def _winsorized_moments(df: float) -> tuple[Floats, Floats]:
    """The mean and the variance of log F within `_TAILS`, for each of `_FINE`."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    chances = np.append(_TAILS.mean() + nodes * np.ptp(_TAILS) / 2, _TAILS)
    weights = np.append(weights * np.ptp(_TAILS) / 2, [_TAILS[0], 1 - _TAILS[1]])
    logs = np.log(special.fdtri(df, 1 / _COARSE[:, None], chances))
    centres = logs @ weights
    scatters = np.square(logs - centres[:, None]) @ weights
    return np.interp(_FINE, _COARSE, centres), np.interp(_FINE, _COARSE, scatters)


def _allow_for_outliers(ratios: Floats, df: float, prior_df: float) -> Floats:
    """Lower the prior's degrees of freedom for ratios to it that are rarer in theory than among the features."""
    top = np.flatnonzero(ratios >= np.quantile(ratios, _TAILS[1]))
    order = top[np.argsort(-ratios[top])]
    ordinary = special.fdtrc(df, prior_df, ratios[order]) / ((np.arange(len(order)) + 0.5) / len(ratios))
    ordinary = np.maximum.accumulate(np.minimum(ordinary, 1))
    # For a sure outlier, as few as would make the largest ratio a typical one.
    fewest = 1 / np.interp(ratios.max(), special.fdtri(df, 1 / _COARSE, 0.5), _COARSE)
    found = np.full(len(ratios), prior_df)
    found[order] -= (1 - ordinary) * max(prior_df - fewest, 0)
    return found


def _log_bias(df: Floats | float) -> Floats:
    """The mean log of a variance estimate, less the log of the truth."""
    return special.digamma(df / 2) - np.log(df / 2)
