"""ANCOM-BC's estimate of the shift that unequal sampling fractions add to every feature's coefficient."""

from dataclasses import dataclass

import numpy as np

from scsign._kernels.bias_mixture import mixture_step
from scsign._types import Floats

_TOLERANCE = 1e-5
_MAX_ITERATIONS = 100


@dataclass(frozen=True)
class Bias:
    """The shift in one coefficient."""

    estimate: float
    wls_estimate: float
    """By weighted least squares, once each feature is put in one part of the mixture. It is only reported."""
    variance: float
    iterations: int
    converged: bool


def estimate_bias(effects: Floats, variances: Floats, *, published: bool) -> Bias:
    """Fit a mixture of unchanged, lower and higher features, whose unchanged part is centred on the bias.

    The original's stopping rule depends on the unit of the exposure, and its sorting into parts on the order of
    the groups. Unless `published`, we fit in units of the median standard error and weight by membership.
    """
    unit = 1.0 if published else float(np.sqrt(np.median(variances)))
    effects, variances = effects / unit, variances / unit**2
    fit, shares = _start(effects), np.empty((3, len(effects)))
    iterations, converged = 0, False
    while iterations < _MAX_ITERATIONS and not converged:
        old, fit = fit, fit.copy()
        precision = mixture_step(effects, variances, old, fit, shares)
        iterations, converged = iterations + 1, bool(np.linalg.norm(fit - old) <= _TOLERANCE)

    weights, offsets, extras = fit[:3]
    low, high = np.quantile(effects, np.clip([weights[1], 1 - weights[2]], 0, 1))
    part = np.where(effects >= high, 2, effects < low)
    precisions = 1 / (variances + extras[part])
    wls_estimate = np.average(effects - offsets[part], weights=precisions)
    variance = 1 / (precisions.sum() if published or not precision else precision)
    return Bias(float(fit[3, 0] * unit), float(wls_estimate * unit), float(variance * unit**2), iterations, converged)


def _start(effects: Floats) -> Floats:
    lowest, low, high, highest = np.quantile(effects, [0.125, 0.25, 0.75, 0.875])
    middle = effects[(effects >= low) & (effects <= high)]
    fit = np.zeros((4, 3))
    fit[0] = 0.75, 0.125, 0.125
    fit[3, 0] = (middle if len(middle) else effects).mean()
    for part, tail, extreme in (1, effects[effects < lowest], min), (2, effects[effects > highest], max):
        fit[1, part] = tail.mean() if len(tail) else extreme(effects)
        fit[2, part] = (tail.var(ddof=1) if len(tail) > 1 else 0.0) or 1.0
    return fit
