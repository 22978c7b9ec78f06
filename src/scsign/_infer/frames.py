"""From the `frame` argument to the features that serve as reference, and each sample's size factor."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from scsign._counts.counts import flag_features
from scsign._counts.loading import median_loading
from scsign._counts.profile import sum_rows
from scsign._design.design import Design
from scsign._infer.result import IN_FRAME
from scsign._infer.rionorm2 import rionorm2
from scsign._infer.shift import DEFAULT_SD
from scsign._infer.shift.levels import StableFrames
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison, Study
from scsign._messages import NotEstimableError, listing, named, option
from scsign._types import Flags, Floats, Ints

RULES = ("stable", "rionorm2", "total", "none")
GIVEN = "given"
_LEAST_FEATURES = 3
_MOST_LACKING = 0.15
_LOGS, _NARROW = (1, 50), 0.35


@dataclass(frozen=True)
class Frames:
    """Of a study. `members` and `candidates` are positions in `var`."""

    method: str
    size_factors: Floats | None
    """For all samples. None with ``frame="none"``."""
    contrasts: list[Frame]
    members: Ints = field(default_factory=lambda: np.empty(0, dtype=int))
    candidates: Ints = field(default_factory=lambda: np.empty(0, dtype=int))
    stable: StableFrames | None = None
    warnings: list[str] = field(default_factory=list)

    def joint(self, study: Study) -> Frame:
        """For the test of all levels at once."""
        if self.stable is None or self.size_factors is None:
            return Frame(self.size_factors)
        return self.stable.joint(study, self.size_factors)

    def flags(self, n_features: int) -> Flags:
        """The members, over all of `var`."""
        flags = np.zeros(n_features, dtype=bool)
        flags[self.members] = True
        return flags

    def set_aside(self, n_features: int, *, published: bool) -> Flags:
        """A member of a small frame is much of its own denominator, so only the stable frame's are tested."""
        return self.flags(n_features) & (published or self.method != "stable")

    def testable(self, comparison: Comparison, *, published: bool) -> tuple[Flags, dict[str, Flags]]:
        """The features to test, and by their status those that are set aside."""
        set_aside = self.set_aside(len(comparison.counts.features), published=published)
        if not (tested := comparison.testable() & ~set_aside).any():
            raise NotEstimableError("Every feature that is common enough is in the frame, so none is left to test.")
        return tested, {IN_FRAME: set_aside}


def frame_request(var: pd.DataFrame, frame: str | Sequence[str] | None, *, published: bool) -> str | list[str]:
    """A rule's name, or the names of the features."""
    if frame is None and "reference_frame" not in var.columns:
        return "rionorm2" if published else "stable"
    if frame is None:
        flags = var["reference_frame"]
        if not flags.dropna().isin([True, False]).all() or not flags.isin([True]).any():
            raise ValueError(
                "var['reference_frame'] must be True for the frame's features and False for the others, but it holds "
                f"{listing(flags.unique())}. Correct or delete the column, or pass {option('frame')}."
            )
        return list(var.index[flags.isin([True]).to_numpy()])
    if isinstance(frame, str) and frame in RULES:
        return frame
    if isinstance(frame, str) and frame not in var.index:
        raise ValueError(f"{option('frame', frame)} is not known. Give a list of features, or one of {listing(RULES)}.")
    return list(var.index[flag_features(frame, var.index, "frame")])


def with_frames(
    study: Study, request: str | list[str], *, published: bool, shift_sd: float | None
) -> tuple[Study, Frames]:
    """The study without the samples in which the frame has no reads, since they have no ratio, and its frames.

    A fixed frame's size factor is the median of its counts as published, and otherwise their total.
    """
    counts, members, candidates, notes = study.counts, np.empty(0, dtype=int), np.empty(0, dtype=int), []
    if request == "none":
        return study, Frames("none", None, [Frame(None)] * len(study.contrasts))
    if request == "stable":
        stable = _stable(study, shift_sd or DEFAULT_SD)
        members, candidates = stable.members, stable.candidates
        if not published:
            return study, Frames("stable", stable.size_factors(study), stable.contrasts, members, candidates, stable)
    elif request == "rionorm2":
        prevalence = study.whole.tally.seen.sum(axis=0)[counts.measured] / len(counts.samples)
        clique = rionorm2(counts.table.take(features=counts.measured), prevalence, counts.reads.unit)
        members, candidates, notes = clique.members, clique.pool, [f"RioNorm2: {note}." for note in clique.notes]
    elif request != "total":
        members = candidates = np.flatnonzero(counts.features.isin(request))

    table, size_factors = counts.table.take(features=members), counts.totals
    if request != "total" and counts.of_intensities:  # a sum would fall with each member that is not detected
        size_factors = median_loading(table)
    elif request != "total":
        size_factors = np.median(table.dense(), axis=1) if published else sum_rows(table)
    if not (usable := size_factors > 0).all():
        _check_coverage(study.whole.design, usable, published=published)
        study, size_factors = study.without(~usable, "frame level is zero"), size_factors[usable]
    if "load" in study.columns.extra:
        size_factors = size_factors / _measured_load(study.columns.extra["load"])
    contrasts = [Frame(size_factors[hypothesis.samples]) for hypothesis in study.plan.contrasts]
    method = request if isinstance(request, str) else GIVEN
    return study, Frames(method, size_factors, contrasts, members, candidates, warnings=notes)


def _check_coverage(design: Design, usable: Flags, *, published: bool) -> None:
    """Refuse a frame that many samples lack: leaving them out would keep only those in which it ran high."""
    lacking = np.bincount(design.codes, ~usable)
    worst = (lacking / design.sizes).argmax()
    if lacking[worst] > max(2, (0.5 if published else _MOST_LACKING) * design.sizes[worst]) or not usable.any():
        raise NotEstimableError(
            f"The frame has no reads in {lacking[worst]:.0f} of the {design.sizes[worst]} samples of "
            f"{design.levels[worst]!r}, too many to leave out without bias. Name more or more abundant features as "
            f"the frame, or use {option('frame', 'stable')}."
        )


def _measured_load(load: pd.Series) -> Floats:
    """Check the loads of the samples that take part."""
    values = pd.to_numeric(load, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if not (valid := np.isfinite(values) & (values > 0)).all():
        raise ValueError(
            f"{named('load')}: {load.name!r} must be a positive number, not its logarithm, but the samples "
            f"{listing(load.index[~valid])} have {listing(load[~valid])}. Set them to NaN to leave them out."
        )
    # Real loads differ severalfold between samples. Their logs are small numbers that differ by a few percent.
    if values.min() > _LOGS[0] and values.max() < _LOGS[1] and 1e-9 < np.log(values).std() < _NARROW:
        raise ValueError(
            f"{named('load')}: {load.name!r} runs only from {values.min():.3g} to {values.max():.3g}, so it seems to "
            "hold logarithms, and the test needs amounts. Undo the logs. If they really are amounts, "
            "multiply them by 1000, which changes no result."
        )
    return values


def _stable(study: Study, shift_sd: float) -> StableFrames:
    n_seen = min(np.count_nonzero(own.tally.seen.sum(axis=0) * own.counts.measured) for own in study.contrasts)
    if n_seen < _LEAST_FEATURES:
        raise NotEstimableError(
            f"A frame cannot be chosen among {n_seen} features. Use {option('frame', 'total')} or "
            f"{option('frame', 'none')}."
        )
    return StableFrames.of(study, shift_sd)
