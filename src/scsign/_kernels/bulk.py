"""A normal bulk and a Cauchy tail about one centre, fitted to values with known errors."""

import math

from scsign._kernels.jit import kernel
from scsign._types import Floats

_BULK, _TAIL_WIDTH = 0.6, 1.5  # the share of values that is expected in the bulk, and the Cauchy scale of the others
_PRIOR_VALUES = 5
_ROUNDS, _TOLERANCE = 15, 1e-3


@kernel
def fit_bulk(
    values: Floats, errors: Floats, weights: Floats, start: float, scatter: float, skew: float
) -> tuple[float, float, float, float]:
    """The centre, its precision, the share in the bulk, and the log likelihood. `skew` tilts the tail to one side."""
    centre, step = start, math.inf
    precision = score = information = likelihood = 0.0
    for rounds_left in range(_ROUNDS, -1, -1):
        last = rounds_left == 0 or abs(step) < _TOLERANCE
        pull, precision = 0.0, 1e-12
        for at in range(len(values)):
            gap, variance = values[at] - centre, errors[at] ** 2 + scatter**2
            width = _TAIL_WIDTH**2 + variance
            bulk = _BULK * math.exp(-0.5 * gap**2 / variance) / math.sqrt(2 * math.pi * variance)
            tail = (1 - _BULK) * math.sqrt(width) / (math.pi * (width + gap**2))
            tail *= 1 + skew * gap / math.sqrt(gap**2 + variance)
            member = bulk / (bulk + tail)
            pull += weights[at] * member * gap / variance
            precision += weights[at] * member / variance
            if last:
                likelihood += weights[at] * math.log(bulk + tail)
                score += weights[at] * (member - _BULK)
                information += weights[at] * (member - _BULK) ** 2
        if last:
            break
        step = pull / precision
        centre += step
    # One scoring step from the expected share, which counts as a few values.
    variance = _BULK * (1 - _BULK)
    return centre, precision, _BULK + variance * score / (information + _PRIOR_VALUES * variance), likelihood
