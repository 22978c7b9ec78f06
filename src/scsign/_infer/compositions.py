"""What the log-ratio methods fit: which samples and features go into one model, and at what depth."""

from dataclasses import dataclass

import numpy as np

from scsign._counts.depth import match_depths
from scsign._counts.log_counts import Thinning
from scsign._counts.main_effects import MainEffects
from scsign._counts.table import Table
from scsign._design.design import Design, level_effects
from scsign._infer.shift import DEFAULT_SD
from scsign._infer.shift.bulk import Shift
from scsign._infer.shift.levels import StableFrames
from scsign._infer.study import Comparison, Study
from scsign._messages import NotEstimableError, option, use_method
from scsign._types import Flags, Floats, Ints

_UNMATCHED: tuple[dict[tuple[int, int], Shift], Ints] = {}, np.empty(0, dtype=int)


@dataclass(frozen=True)
class Part:
    """A comparison, and the features that are fitted together in it."""

    comparison: Comparison
    features: Flags
    shifts: dict[tuple[int, int], Shift]
    """By pair of levels, or under (0, 1) for a single tested column. Empty if depths are not to be matched."""
    unchanged: Ints
    """The positions in `var` of the common features that agree with those shifts."""

    @property
    def design(self) -> Design:
        return self.comparison.design

    @property
    def table(self) -> Table:
        return self.comparison.counts.table.take(features=self.features)

    @property
    def thinning(self) -> Thinning | None:
        """Match the groups on the reads that are left for the unchanged features.

        Features that grow take reads from all the others, which is a loss of depth like any other: it lowers the log
        of an abundant feature in full and that of a rare one hardly, so no common offset removes it.
        """
        if not self.shifts:
            return None
        design, counts = self.design, self.comparison.counts
        moved = {pair: _as_depth(shift) for pair, shift in self.shifts.items()}
        if design.n_tested == 1:
            log_shift = moved[0, 1] * design.position
        else:
            log_shift = level_effects(moved, design.sizes)[design.codes]
        keep = match_depths(counts.library_size * np.exp(log_shift), design).keep
        return Thinning(keep, counts.reads.floor, MainEffects.of(design))

    @property
    def doubts(self) -> Floats:
        """For every two levels, the variance of the log depth that may be left between them; per unit of a number."""
        variances = np.zeros((self.design.n_tested + 1,) * 2)
        for (low, high), shift in self.shifts.items():
            # The part that is not counted as depth is as likely real as not.
            variance = shift.variance + (shift.estimate - _as_depth(shift)) ** 2 / 2
            variances[low, high] = variances[high, low] = variance / self.design.span**2
        return variances

    def check_features(self, least: int, *filters: str) -> None:
        """Refuse a table in which no ratio can be formed, or too few to trace a change to one feature."""
        if (count := self.features.sum()) < least:
            passed = " and ".join([option("min_prevalence", self.comparison.min_prevalence), *filters])
            raise NotEstimableError(
                f"Log ratios need at least {least} features, and {count} of {len(self.features)} pass {passed}. "
                + "The ratio of two cannot show which of them changed. " * bool(count == 2)
                + f"Relax that, use a table with more features, or test their shares with {use_method('sign_test')} "
                + f"and {option('frame', 'total')}."
            )


def _as_depth(shift: Shift) -> float:
    """The part that counts as depth: all of a takeover, and little of a shift within the prior."""
    return float(-shift.estimate * np.expm1(-0.5 * (shift.estimate / DEFAULT_SD) ** 2))


def contrast_parts(study: Study, frames: StableFrames | None) -> list[Part]:
    """Each contrast, as if there were no other."""
    parts = []
    for index, contrast in enumerate(study.contrasts):
        frame = None if frames is None else frames.contrasts[index]
        matching = _UNMATCHED if frame is None else ({(0, 1): frame.shifts[0]}, frame.members)
        parts.append(Part(contrast, contrast.testable(), *matching))
    return parts


def whole_part(study: Study, frames: StableFrames | None, features: Flags) -> Part:
    """All levels at once."""
    return Part(study.whole, features, *(_UNMATCHED if frames is None else (frames.pairs, frames.members)))


def check_contrasts(study: Study, *, least: int) -> None:
    """Refuse, before any work, a contrast that has too few features."""
    for part in contrast_parts(study, None):
        part.check_features(least)
