"""Standard errors from variances that the features share."""

from dataclasses import dataclass, replace

import numpy as np

from scsign._design.linear import orthonormal_basis
from scsign._infer.result import scatter
from scsign._infer.variance.slopes import Fit, standard_errors
from scsign._methods.moderated.prior import Prior, fit_prior, trend_basis
from scsign._types import Floats


@dataclass(frozen=True)
class Moderated:
    """One entry a feature."""

    se: Floats
    df: Floats
    variance: Floats
    prior: Prior

    @classmethod
    def of(cls, fit: Fit) -> "Moderated":
        """NaN for a feature with too few values to show a variance."""
        if not (shown := fit["df"] > 0).all():
            own = cls.of({name: values[shown] for name, values in fit.items()})
            se, df, variance, *prior = (
                scatter(values, shown) for values in (own.se, own.df, own.variance, own.prior.variance, own.prior.df)
            )
            return cls(se, df, variance, Prior(*prior))
        basis = trend_basis(fit["mean"])
        if "_guide" in fit and basis.size:
            basis = orthonormal_basis(np.column_stack([basis, fit["_guide"]]))
        # A small group may vary more than the others. Its variances would not show that under the pooled prior.
        pooled = robust = _moderated(fit, "pooled", fit["variance"], fit["df"], basis)
        if not np.allclose([fit["variance"], fit["df"]], [fit["robust_variance"], fit["robust_df"]], 1e-9, 1e-20):
            robust = _moderated(fit, "robust", fit["robust_variance"], fit["robust_df"], basis)
        variance, df = np.maximum(pooled[0], robust[0]), np.minimum(pooled[1], robust[1])
        if "alike" in fit:
            variance, df = _with_other_levels(variance, df, fit)
        if "robust_noise" in fit:  # averaging over thinnings took that out of the slope too
            fit = fit | {"noise": -np.minimum(fit["robust_noise"], fit["robust_lost"] * variance)}
        return cls(standard_errors(fit, variance), df, variance, pooled[2])


def moderated_errors(fit: Fit) -> tuple[Floats, Floats]:
    """Each slope's standard error, and the degrees of freedom."""
    moderated = Moderated.of(fit)
    return moderated.se, moderated.df


def _with_other_levels(variance: Floats, df: Floats, fit: Fit) -> tuple[Floats, Floats]:
    """A few replicates often agree by chance, and then make their variances seem both small and sure."""
    variance = np.maximum(variance, fit["least"])
    df = np.where(fit["least"] > 0, np.minimum(df, 2 / (1 / df + 1 / fit["shared_df"])), df)
    alike = fit["alike"]
    return variance + alike * (fit["shared"] - variance), 1 / ((1 - alike) / df + alike / fit["shared_df"])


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
    return prior.moderate(totals, df), prior.df + df, prior
