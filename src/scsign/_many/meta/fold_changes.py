"""The pooled fold change: that which, undone in every cohort, leaves no pooled effect.

Cohorts' fold changes have lopsided intervals, often with an infinite side, so they have no variance to weight by.
"""

from collections.abc import Mapping

import numpy as np

from scsign._infer.result import FOLD_CHANGES
from scsign._kernels.integrals import Z_95
from scsign._many.meta.random_effects import Pooled
from scsign._types import Flags, Floats

_FAR = 1e3  # times a feature's largest finite bound


def pooled_changes(cohorts: Mapping[str, Floats], pooled: Pooled) -> dict[str, Floats]:
    """`cohorts` has columns as cohorts by features. The bounds exclude 0 just when those of the pooled effect do."""
    used = pooled.weights > 0
    change, low, high, estimate, se = (np.where(used, cohorts[name], 0) for name in (*FOLD_CHANGES, "estimate", "se"))
    # What is left of a cohort's effect, once a change is undone, is known at these four changes.
    changes = np.array([np.zeros_like(change), change, low, high])
    left = np.array([estimate, np.zeros_like(se), Z_95 * se, -Z_95 * se]) * pooled.weights
    bounded = np.isfinite(changes)
    changes, left = np.where(bounded, changes, change), np.where(bounded, left, 0)
    changes, left = np.sort(changes, axis=0), -np.sort(-left, axis=0)

    far = _FAR * np.abs(changes).max(axis=(0, 1))
    points = np.sort(np.vstack([*changes, -far, far]), axis=0)

    def solved(target: Floats, goes_on: Flags) -> Floats:
        parts = (_through(changes[:, own], left[:, own], goes_on[:, own], points) for own in range(len(change)))
        return _crossing(points, sum(parts, -target), effect - target)

    effect = pooled.columns["estimate"]
    low, high = (solved(effect - pooled.columns[bound], bounded[2:]) for bound in ("ci_low", "ci_high"))
    # Were the lines to level off here too, the cohort with the largest change would set the estimate alone.
    centre = np.nan_to_num(solved(0 * effect, np.ones_like(bounded[2:])), posinf=0, neginf=0)
    found = np.clip(centre, low, high), low, high
    unknown = np.isnan(change).any(axis=0)
    return {name: np.where(unknown, np.nan, own) for name, own in zip(FOLD_CHANGES, found, strict=True)}


def _through(knots: Floats, values: Floats, goes_on: Flags, points: Floats) -> Floats:
    """Straight lines between the knots. Beyond them the mean slope goes on, if so flagged for that side."""
    widths, found = np.diff(knots, axis=0), np.tile(values[0], (len(points), 1))
    for start, width, fall in zip(knots, widths, np.diff(values, axis=0), strict=False):
        found += fall * np.where(
            width > 0, np.clip((points - start) / np.where(width > 0, width, 1), 0, 1), points > start
        )
    reach = widths.sum(axis=0)
    beyond = goes_on[0] * np.minimum(points - knots[0], 0) + goes_on[1] * np.maximum(points - knots[-1], 0)
    return found + beyond * (values[-1] - values[0]) / np.where(reach > 0, reach, np.inf)


def _crossing(points: Floats, gaps: Floats, at_zero: Floats) -> Floats:
    """The change nearest to none at which a falling gap closes, or infinity."""
    side = np.where(at_zero < 0, -1, 1)
    points, gaps = (side * np.where(side > 0, own, own[::-1]) for own in (points, gaps))
    closed = (gaps <= 1e-9 * np.abs(at_zero)) & (points >= 0)
    after = closed.argmax(axis=0)
    (x0, x1), (y0, y1) = (np.take_along_axis(own, np.array([after - 1, after]), axis=0) for own in (points, gaps))
    found = x0 + (x1 - x0) * np.clip(y0 / np.where(y0 > y1, y0 - y1, np.inf), 0, 1)
    return side * np.where(closed.any(axis=0), np.maximum(found, 0), np.inf)
