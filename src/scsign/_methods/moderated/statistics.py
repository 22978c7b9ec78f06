"""Standard errors from variances that the features share."""

from dataclasses import dataclass

import numpy as np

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
        basis = trend_basis(fit["mean"])
        # A rare feature's variance follows from its mean, which would make all variances seem easy to predict.
        weights = np.minimum(fit.get("response", np.ones(len(basis))), 1) ** 2
        # A small group may vary more than the others. Its variances would not show that under the pooled prior.
        pooled, robust = (fit["variance"], fit["df"]), (fit["robust_variance"], fit["robust_df"])
        prior, robust_prior = fit_prior(*pooled, basis, weights), fit_prior(*robust, basis, weights)
        variance = np.maximum(prior.moderate(*pooled), robust_prior.moderate(*robust))
        df = np.minimum(prior.df + fit["df"], robust_prior.df + fit["robust_df"])
        return cls(standard_errors(fit, variance), df, variance, prior)


def moderated_errors(fit: Fit) -> tuple[Floats, Floats]:
    """Each slope's standard error, and the degrees of freedom."""
    moderated = Moderated.of(fit)
    return moderated.se, moderated.df
