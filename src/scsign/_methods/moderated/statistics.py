"""Standard errors from variances that the features share."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from scsign._design.linear import orthonormal_basis
from scsign._infer.variance.slopes import Fit, standard_errors
from scsign._methods.moderated.prior import Prior, allow_for_outliers, fit_prior, trend_basis
from scsign._types import Floats

_CHANCE = 3  # standard errors


@dataclass(frozen=True)
class Moderated:
    """One entry a feature."""

    se: Floats
    df: Floats
    variance: Floats
    prior: Prior

    @classmethod
    def of(cls, fit: Fit) -> "Moderated":
        basis = trend_basis(fit["mean"])
        if "_guide" in fit and basis.size:
            basis = orthonormal_basis(np.column_stack([basis, fit["_guide"]]))
        # A small group may vary more than the others. Its variances would not show that under the pooled prior.
        pooled = robust = _moderated(fit, "pooled", fit["variance"], fit["df"], basis)
        if not np.allclose([fit["variance"], fit["df"]], [fit["robust_variance"], fit["robust_df"]], 1e-9, 1e-20):
            robust = _moderated(fit, "robust", fit["robust_variance"], fit["robust_df"], basis)
        variance, df = np.maximum(pooled[0], robust[0]), np.minimum(pooled[1], robust[1])
        if "robust_noise" in fit:  # averaging over thinnings took that out of the slope too
            fit = fit | {"noise": -np.minimum(fit["robust_noise"], fit["robust_lost"] * variance)}
        return cls(standard_errors(fit, variance), df, variance, pooled[2])


def moderated_errors(fit: Fit) -> tuple[Floats, Floats]:
    """Each slope's standard error, and the degrees of freedom."""
    moderated = Moderated.of(fit)
    return moderated.se, moderated.df


def _moderated(fit: Fit, kind: str, variances: Floats, df: Floats, basis: Floats) -> tuple[Floats, Floats, Prior]:
    """The variance of a row that was thinned at random, its degrees of freedom, and its prior."""
    # A rare feature's variance follows from its mean, which would make all variances seem easy to predict.
    weights = np.minimum(fit.get("response", np.ones(len(basis))), 1) ** 2
    noise = fit.get(f"{kind}_noise", np.zeros(len(basis)))
    prior = fit_prior(totals := variances + noise, df, basis, weights)
    if noise.any() and prior.df.all():
        # The noise is no estimate, and would make the variances seem alike. What was observed shows how they differ,
        # on Satterthwaite's degrees of freedom, since thinned samples keep only the variance that is not from counting.
        lost = fit[f"{kind}_lost"]
        left = np.clip(1 - basis @ (basis.T @ noise) / np.maximum(lost * prior.variance, 1e-12), 0, 1)
        fewer = df * (1 - lost + lost * left) ** 2 / (1 - lost + lost * left**2)
        prior = replace(prior, df=fit_prior(variances, np.maximum(fewer, 1), basis, weights).df)
    if f"{kind}_scale" in fit and "robust_noise" in fit:
        # The logs of reads vary with a level's own abundance and depth, so that levels share only a least scale.
        prior = replace(prior, variance=prior.variance * fit[f"{kind}_scale"])
    elif f"{kind}_prior" in fit and prior.df.all():
        prior = _blended(
            prior, Prior(fit[f"{kind}_prior"], fit[f"{kind}_prior_df"]), totals, df, weights, basis.shape[1]
        )
    return prior.moderate(totals, df), prior.df + df, prior


def _blended(fitted: Prior, shared: Prior, variances: Floats, df: Floats, weights: Floats, n_terms: int) -> Prior:
    """The prior under which all levels vary alike, unless the fitted one is better by more than chance allows."""
    known = shared.variance > 0
    shared = Prior(np.where(known, shared.variance, fitted.variance), np.where(known, shared.df, fitted.df))
    gain = 2 * weights @ (fitted.log_likelihood(variances, df) - shared.log_likelihood(variances, df))
    share = expit((gain - n_terms - _CHANCE * np.sqrt(2 * n_terms)) / 2)
    usual = float(np.median(shared.df))
    kept = allow_for_outliers(variances / shared.variance, float(np.median(df)), usual) / usual
    return Prior(
        share * fitted.variance + (1 - share) * shared.variance,
        1 / (share / fitted.df + (1 - share) / (shared.df * kept)),
    )
