"""The distribution of a count after binomial thinning, as a few weighted points."""

import math

from scsign._kernels.jit import kernel
from scsign._types import Floats

EXACT_COUNTS = 3
MAX_POINTS = EXACT_COUNTS + 2
_NEGLIGIBLE = 1e-7


@kernel
def thin(count: float, keep: float, floor: int, points: Floats, masses: Floats, at: int) -> int:
    """Write the non-zero outcomes of keeping each read with chance `keep`, from index `at`; return the next index.

    The mass left over is that of zero, and of outcomes under `floor`. The first `EXACT_COUNTS` outcomes from there are
    exact, since they decide how a rare feature ranks. Two more points match the mean, variance and skewness of the
    rest. A fractional count is taken as the nearest whole number of reads, which share its value.
    """
    reads = max(1.0, math.floor(count + 0.5))
    if reads < floor:
        return at
    if keep >= 1.0 or reads == 1.0:
        points[at], masses[at] = count, min(keep, 1.0)
        return at + 1
    worth, last_exact = count / reads, floor + EXACT_COUNTS - 1
    mean = reads * keep
    mass, first, second = 1.0, 0.0, mean * (1.0 - keep)
    third = second * (1.0 - 2.0 * keep)
    if mean < 23.0 + 2.0 * floor:
        chance, odds = (1.0 - keep) ** int(reads), keep / (1.0 - keep)
        for k in range(min(last_exact, int(reads)) + 1):
            if chance > _NEGLIGIBLE:
                gap = k - mean
                mass -= chance
                first -= chance * gap
                second -= chance * gap * gap
                third -= chance * gap * gap * gap
                if k >= floor:
                    points[at], masses[at] = k * worth, chance
                    at += 1
            chance *= (reads - k) * odds / (k + 1.0)
        if mass < 4.0 * _NEGLIGIBLE:
            return at
    shift = first / mass
    variance = second / mass - shift * shift
    if reads <= last_exact + 1 or variance < _NEGLIGIBLE:
        points[at], masses[at] = min(reads, math.floor(mean + shift + 0.5)) * worth, mass
        return at + 1
    lean = (third / mass - shift * (3.0 * variance + shift * shift)) / (2.0 * variance)
    reach = math.sqrt(variance + lean * lean)
    centre = mean + shift + lean
    points[at], masses[at] = (centre - reach) * worth, mass * 0.5 * (1.0 + lean / reach)
    points[at + 1], masses[at + 1] = (centre + reach) * worth, mass - masses[at]
    return at + 2
