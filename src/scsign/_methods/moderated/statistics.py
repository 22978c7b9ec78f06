"""Moderated t-statistics, and what an uncertain shift makes of them."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from scsign._infer.shift.curves import Curves, Uncertainty
from scsign._infer.variance.regression import MIN_VARIANCE, t_to_z, z_to_t
from scsign._kernels.integrals import Z_95
from scsign._kernels.splines import REACH
from scsign._methods.moderated.prior import Prior, fit_prior, trend_basis
from scsign._methods.moderated.response import Response
from scsign._types import Floats

_KNOT_Z = np.array([4, 2.8, Z_95, 1.3, 0.67, 0, -0.67, -1.3, -Z_95, -2.8, -4])
_KNOT_SHIFTS = REACH * np.array([-1, -1 / 2, -1 / 4, -1 / 8, 0, 1 / 8, 1 / 4, 1 / 2, 1])
_NEAR_ZERO = 0.5


@dataclass(frozen=True)
class Moderated:
    """One entry a feature."""

    slope: Floats
    se: Floats
    df: Floats
    variance: Floats
    prior: Prior
    response: Response | None
    """None without a frame."""

    @classmethod
    def of(cls, fitted: dict[str, Floats]) -> "Moderated":
        """From the columns of a `LinearModel`."""
        basis, counted = trend_basis(fitted["mean"]), "gap" in fitted
        # A rare feature's variance follows from its mean, which would make all variances seem easy to predict.
        weights = np.minimum(fitted["side_slopes"].mean(axis=1), 1) ** 2 if counted else np.ones(len(basis))
        # A small group may vary more than the others. Its variances would not show that under the pooled prior.
        pooled, robust = (fitted["variance"], fitted["df"]), (fitted["robust_variance"], fitted["robust_df"])
        prior, own = fit_prior(*pooled, basis, weights), fit_prior(*robust, basis, weights)
        variance = np.maximum(prior.moderate(*pooled), own.moderate(*robust))
        df = np.minimum(prior.df + fitted["df"], own.df + fitted["robust_df"])
        noisy = variance + fitted["noise"] + MIN_VARIANCE
        response = Response.of(fitted["side_means"], fitted["side_slopes"], fitted["gap"], noisy) if counted else None
        return cls(fitted["slope"], np.sqrt(noisy) / fitted["length"], df, variance, prior, response)

    def take(self, own: slice) -> "Moderated":
        prior, response = Prior(self.prior.variance[own], self.prior.df[own]), self.response and self.response.take(own)
        return Moderated(self.slope[own], self.se[own], self.df[own], self.variance[own], prior, response)

    def curves(self) -> Curves:
        """The statistics as normal deviates over the shift, with knots where they decide an interval."""
        assert self.response is not None
        roots = self.response.shifts(self.slope[:, None] - self.se[:, None] * z_to_t(_KNOT_Z, self.df[:, None]))
        shifts = np.hstack([roots, np.broadcast_to(_KNOT_SHIFTS, (len(roots), len(_KNOT_SHIFTS)))])
        shifts.sort()
        shifts += 1e-6 * (np.arange(shifts.shape[1]) - (shifts.shape[1] - 1) / 2)  # no two may coincide
        # Far out, thinning leaves no reads. That is no evidence, so each side of a curve keeps its extreme.
        z, start, above = self._deviates(shifts), t_to_z(self.slope / self.se, self.df)[:, None], shifts > 0
        falling = np.minimum.accumulate(np.where(above, np.minimum(z, start), start), axis=1)
        rising = np.maximum.accumulate(np.where(above, start, np.maximum(z, start))[:, ::-1], axis=1)[:, ::-1]
        return Curves.through(shifts, np.where(above, falling, rising))

    def averaged(self, shift: Uncertainty) -> tuple[Floats, Floats]:
        """The t whose tail area is the mean over the shift, and the standard error that goes with it."""
        plain = self.slope / self.se
        if shift.known:
            return plain, self.se
        sides, z = np.where(plain < 0, -1.0, 1.0), self._deviates(shift.offsets)
        tails = np.maximum(special.ndtr(-sides[:, None] * z) @ shift.weights, 1e-300)
        t = z_to_t(-sides * special.ndtri(tails), self.df)
        # The estimate must vanish with the averaged t. Away from there, this leaves it as the model gave it.
        widening = np.sqrt(1 + np.square(z - (z @ shift.weights)[:, None]) @ shift.weights)
        return t, self.se * np.hypot(plain, _NEAR_ZERO * widening) / np.hypot(t, _NEAR_ZERO)

    def _deviates(self, shifts: Floats) -> Floats:
        assert self.response is not None
        return t_to_z(self.response.statistics(self.slope / self.se, self.se, shifts), self.df[:, None])
