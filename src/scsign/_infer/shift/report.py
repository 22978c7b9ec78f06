"""What a test tells its user of the shift between the groups: a record, and a warning if it is in doubt."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scsign._design.hypotheses import Hypothesis
from scsign._infer.shift.curves import Curves
from scsign._infer.shift.posterior import Posterior
from scsign._messages import option
from scsign._types import Floats, Ints

_SLIGHT = 0.01


def report_shifts(
    contrasts: Sequence[Hypothesis], shifts: Sequence[Posterior], tallies: Sequence[Ints], sd: float
) -> tuple[dict[str, Any], list[str]]:
    """The entry for `uns`, in which each array has a row for each contrast, and the warnings."""
    rivals = np.array([_rival(shift, tally, sd) for shift, tally in zip(shifts, tallies, strict=True)])
    warnings = [
        _two_readings(*own) for own in zip(contrasts, shifts, tallies, rivals, strict=True) if np.isfinite(own[-1])
    ]
    record = {
        **shift_intervals(shifts),
        "rival": rivals,
        "step": contrasts[0].design.span,
        "edges": np.array([shift.edges for shift in shifts]),
        "posterior": np.array([shift.mass for shift in shifts]),
        "counted_at": np.array([shift.landmarks for shift in shifts]),
        "n_higher": np.array([tally[0] for tally in tallies]),
        "n_lower": np.array([tally[1] for tally in tallies]),
    }
    return record, warnings


def report_curve(shifts: Sequence[Posterior], sd: float) -> tuple[dict[str, Any], list[str]]:
    """The same in brief, with a row for each polynomial of a curve."""
    rivals = np.array([shift.rival(sd) for shift in shifts])
    doubtful = any(rival == 0 or _weight(own, rival) >= _SLIGHT for own, rival in zip(shifts, rivals, strict=True))
    warning = (
        "The counts allow two readings of how the unchanged features' share of the library moves along the curve, and "
        f"cannot tell which is right. A measured load ({option('load')}) or spike-ins ({option('frame')}) would."
    )
    return {**shift_intervals(shifts), "rival": rivals}, [warning] * doubtful


def shift_intervals(shifts: Sequence[Posterior]) -> dict[str, Floats]:
    """The medians, and their 95% bounds."""
    low, median, high = np.array([shift.quantiles(np.array([0.025, 0.5, 0.975])) for shift in shifts]).T.copy()
    return {"median": median, "low": low, "high": high}


def in_doubt(shift: Posterior, curves: Curves, sd: float) -> bool:
    """Whether there is a second reading to warn of, given the tested features' curves."""
    return bool(np.isfinite(shift.rival(sd)) and np.isfinite(_rival(shift, curves.tally(shift.landmarks), sd)))


def _rival(shift: Posterior, tally: Ints, sd: float) -> float:
    """A peak is no reading worth telling if it has next to no weight and would leave more features changed."""
    rival = shift.rival(sd)
    there, here = np.interp([rival, shift.median], shift.landmarks, tally.sum(axis=0))
    return rival if rival == 0 or there <= here or _weight(shift, rival) >= _SLIGHT else np.nan


def _weight(shift: Posterior, rival: float) -> float:
    """The chance that the shift is nearer to the rival than to the median."""
    below = shift.chance_below((shift.median + rival) / 2)
    return below if rival < shift.median else 1 - below


def _two_readings(contrast: Hypothesis, shift: Posterior, tally: Ints, rival: float) -> str:
    def reading(at: float) -> str:
        higher, lower = (round(np.interp(at, shift.landmarks, counts)) for counts in tally)
        fold = np.exp(abs(at))
        size = f"{fold:,.{int(fold < 10)}f}-fold"
        moved = "stayed about the same" if fold < 1.25 else f"rose {size}" if at > 0 else f"fell {size}"
        return f"{moved}, and about {higher:,} features are higher and {lower:,} lower"

    chance = _weight(shift, rival)
    weight = f"{chance:.0%}" if chance >= _SLIGHT else f"under {_SLIGHT:.0%}"
    return (
        f"The counts allow two readings of {contrast.title}. Either the unchanged "
        f"features' share of the library {reading(shift.median)} at p < 0.05. Or it {reading(rival)}. The results give "
        f"the second reading a weight of {weight}, but counts alone cannot tell. A measured load ({option('load')}) or "
        f"spike-ins ({option('frame')}) would settle it. If you know how far that share can have moved, set "
        f"{option('shift_sd')}."
    )
