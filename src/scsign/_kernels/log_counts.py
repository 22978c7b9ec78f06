"""What binomial thinning makes of ln(count + 1), on average."""

import math

from scsign._kernels.jit import kernel
from scsign._kernels.thinning import thin
from scsign._types import Floats, Ints


@kernel
def thinned_logs(counts: Floats, keep: Floats, floors: Ints, points: Floats, masses: Floats, out: Floats) -> None:
    """Fill the rows of `out` with the mean, the variance, and two parts of the mean's slope against log depth.

    The second part is what crossing the floor adds. `points` and `masses` are room for `thin`.
    """
    for cell in range(len(counts)):
        mean = square = slope = crossing = 0.0
        floor = floors[cell]
        for at in range(thin(counts[cell], keep[cell], floor, points, masses, 0)):
            log = math.log(points[at] + 1.0)
            mean += masses[at] * log
            square += masses[at] * log * log
            # A Poisson count has the slope E[x ln(1 + 1/x)], which this ratio follows to within 1%.
            slope += masses[at] * points[at] / (points[at] + 0.45)
            if points[at] < floor + 0.5:
                crossing += masses[at] * floor * math.log(floor)
        out[0, cell], out[1, cell], out[2, cell] = mean, max(square - mean * mean, 0.0), slope
        out[3, cell] = crossing
