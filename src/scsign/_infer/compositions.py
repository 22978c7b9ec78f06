"""What the log-ratio methods fit: which samples and features go into one model, and at what depth."""

from dataclasses import dataclass

import numpy as np

from scsign._counts.depth import keep_rates
from scsign._counts.log_counts import Thinning
from scsign._counts.table import Table
from scsign._data.resolve import Study
from scsign._design.design import Design, level_effects
from scsign._infer.shift.posterior import DEFAULT_SD, Posterior
from scsign._infer.shift.search import Shifts
from scsign._types import Flags, Floats, Ints

_UNMATCHED: tuple[dict[tuple[int, int], Posterior], Ints] = {}, np.empty(0, dtype=int)


@dataclass(frozen=True)
class Part:
    """The samples of some levels, which are fitted together."""

    study: Study
    levels: list[int]
    samples: Flags
    design: Design
    features: Flags
    shifts: dict[tuple[int, int], Posterior]
    """By the codes of its design; empty if depths are not to be matched."""
    unchanged: Ints
    """The positions in `var` of the common features that agree with those shifts."""

    @property
    def table(self) -> Table:
        return self.study.table.take(samples=self.samples, features=self.features)

    @property
    def seen(self) -> Ints:
        """Its levels by all features."""
        return self.study.seen[self.levels]

    @property
    def thinning(self) -> Thinning | None:
        """Match the groups on the reads that are left for the unchanged features.

        Features that grow take reads from all the others, which is a loss of depth like any other: it lowers the log
        of an abundant feature in full and that of a rare one hardly, so no common offset removes it.
        """
        if not self.shifts:
            return None
        design = self.design
        moved = level_effects({pair: _followed(shift) for pair, shift in self.shifts.items()}, design.sizes)
        log_shift = moved[design.codes] if design.values is None else (moved[1] - moved[0]) * design.position
        depth = self.study.library_size[self.samples] * np.exp(log_shift)
        return Thinning(keep_rates(depth, design), self.study.reads.floor)

    @property
    def doubts(self) -> Floats:
        """For every two levels, the variance of the log depth that may be left between them; per unit of a number."""
        variances = np.zeros((len(self.levels), len(self.levels)))
        for (low, high), shift in self.shifts.items():
            variances[low, high] = variances[high, low] = _doubt(shift) / self.design.span**2
        return variances


def _followed(shift: Posterior) -> float:
    """The part of a shift that counts as depth: all of a takeover's, and little of one within the prior."""
    return -shift.median * np.expm1(-0.5 * (shift.median / DEFAULT_SD) ** 2)


def _doubt(shift: Posterior) -> float:
    """The posterior's variance, and that of the part that is not followed, were it as likely real as not."""
    around = shift.around(shift.median)
    return float(around.weights @ around.offsets**2) + (shift.median - _followed(shift)) ** 2 / 2


def contrast_parts(study: Study, shifts: Shifts | None) -> list[Part]:
    """Each level with the reference, as if there were no other."""
    parts = []
    for level, (samples, design) in enumerate(study.design.contrasts(), start=1):
        frame = None if shifts is None else shifts.contrasts[level - 1]
        matching = _UNMATCHED if frame is None else ({(0, 1): frame.shift}, frame.members)
        parts.append(Part(study, [0, level], samples, design, study.testable(level), *matching))
    return parts


def whole_part(study: Study, shifts: Shifts | None, features: Flags) -> Part:
    """All levels at once."""
    design, everyone = study.design, np.ones(study.design.n_samples, dtype=bool)
    matching = _UNMATCHED if shifts is None else (shifts.posteriors, shifts.members)
    return Part(study, list(range(len(design.levels))), everyone, design, features, *matching)


def check_contrasts(study: Study, *, least: int) -> None:
    """Refuse, before any work, a contrast that has too few features."""
    for level in range(1, len(study.design.levels)):
        check_enough_features(study.testable(level), f"min_prevalence={study.min_prevalence}", least=least)


def check_enough_features(features: Flags, filters: str, *, least: int) -> None:
    """Refuse a table in which no ratio can be formed, or too few to trace a change to one feature."""
    if features.sum() < least:
        raise ValueError(
            f"Log ratios need at least {least} features, and {features.sum()} of {len(features)} pass {filters}. "
            + "The ratio of two cannot show which of them changed. " * bool(features.sum() == 2)
            + "Relax that, use a table with more features, or test their shares with sign_test and frame='total'."
        )
