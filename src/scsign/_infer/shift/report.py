"""What a test tells its user of the shift between the groups: a record, and a warning if the story hangs on it."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from scsign._infer.shift.bulk import Shift
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison
from scsign._infer.variance.regression import Z_95
from scsign._messages import option
from scsign._types import Flags, Floats

_DEVIATES = np.linspace(-4, 4, 49)
_STEPS = np.sinh(np.linspace(-1, 1, 33) * np.arcsinh(24)) / 2  # fine near the shift, and coarse far from it
# Two readings differ by this many prior standard deviations, by this much at least, and in this share of the calls.
_FAR_SDS, _FAR, _MANY = 3, np.log(1.5), 0.1


def shift_record(shift: Shift) -> dict[str, Any]:
    """The estimate with its 95% interval, and the bulk that it came from."""
    low, high = shift.estimate - Z_95 * shift.sd_below, shift.estimate + Z_95 * shift.sd_above
    return {"median": shift.estimate, "low": low, "high": high, "centre": shift.centre, "scatter": shift.scatter}


def report_shift(
    contrast: Comparison,
    frame: Frame,
    columns: Mapping[str, Floats],
    *,
    shift_sd: float,
    significant: Callable[[Floats], Flags],
    smallest_pvalue: float,
) -> tuple[dict[str, Any], list[str]]:
    """One contrast's entry for `uns`, and any warning. At other shifts, each statistic follows its straight line."""
    (shift,), tested = frame.shifts, ~np.isnan(columns["pvalue"]) & contrast.counts.measured
    z = np.copysign(ndtri(np.maximum(columns["pvalue"][tested], 1e-300) / 2), columns["statistic"][tested])
    sensitivity = frame.sensitivity(z, tested)

    def hits(at: float) -> Floats:
        moved = z - (at - shift.estimate) * sensitivity
        return np.sign(moved) * significant(np.maximum(2 * ndtr(-np.abs(moved)), smallest_pvalue))

    rival = 0.0 if abs(shift.estimate) > abs(shift.centre) / 2 else shift.centre
    warnings = []
    if abs(rival - shift.estimate) > max(_FAR_SDS * shift_sd, _FAR):
        here, there = hits(shift.estimate), hits(rival)
        if np.sign(here.sum()) != np.sign(there.sum()) and np.sum(here != there) > _MANY * len(z):
            warnings = [_two_readings(contrast, _reading(shift.estimate, here), _reading(rival, there))]
    critical = Z_95 if smallest_pvalue < 0.05 else np.inf
    limits = [np.sort(shift.estimate + (z + side * critical) / sensitivity) for side in (-1, 1)]
    counted_at = shift.estimate + _STEPS
    record = shift_record(shift) | {
        "rival": rival if warnings else np.nan,
        "edges": shift.estimate + _DEVIATES * np.where(_DEVIATES > 0, shift.sd_above, shift.sd_below),
        "posterior": np.diff([0, *ndtr(_DEVIATES[1:-1]), 1]),
        "counted_at": counted_at,
        "n_higher": len(z) - np.searchsorted(limits[0], counted_at),
        "n_lower": np.searchsorted(limits[1], counted_at),
    }
    return record, warnings


def _two_readings(contrast: Comparison, taken: str, rival: str) -> str:
    values = "intensities" if contrast.counts.of_intensities else "counts"
    return (
        f"The {values} allow two readings of {contrast.hypothesis.title}. In the results, the unchanged features' "
        f"share of the library {taken}. Or else it {rival}. {values.capitalize()} alone cannot tell. "
        f"A measured load ({option('load')}) or "
        f"spike-ins ({option('frame')}) would settle it. If you know how far that share can have moved, set "
        f"{option('shift_sd')}."
    )


def _reading(shift: float, hits: Floats) -> str:
    fold = np.exp(abs(shift))
    size = f"{fold:,.{int(fold < 10)}f}-fold"
    moved = "stayed about the same" if fold < 1.25 else f"rose {size}" if shift > 0 else f"fell {size}"
    return f"{moved}, which makes about {np.sum(hits > 0):,} of the features higher and {np.sum(hits < 0):,} lower"
