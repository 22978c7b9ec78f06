"""From the `frame` argument to the features that serve as reference, and their level in each sample."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from scsign._counts.counts import flag_features
from scsign._counts.profile import sum_rows
from scsign._design.design import Design
from scsign._design.linear import orthonormal_basis, residualize
from scsign._infer.result import IN_FRAME
from scsign._infer.rionorm2 import rionorm2
from scsign._infer.shift import DEFAULT_SD
from scsign._infer.shift.curves import Uncertainty
from scsign._infer.shift.posterior import Posterior
from scsign._infer.shift.report import report_curve, report_shifts
from scsign._infer.shift.search import agreed_members, estimate_shifts
from scsign._infer.shift.stable_frame import StableFrame, Trace, common_pool, frame_along, joint_shifts, rank_curves
from scsign._infer.study import Comparison, Study
from scsign._messages import listing, named, option
from scsign._types import Flags, Floats, Ints

RULES = ("stable", "rionorm2", "total", "none")
GIVEN = "given"
LEAST_FEATURES = 3
_MOST_LACKING = 0.15


@dataclass(frozen=True)
class Frame:
    """`members` and `candidates` are positions in `var`."""

    method: str
    level: Floats
    members: Ints = field(default_factory=lambda: np.empty(0, dtype=int))
    candidates: Ints = field(default_factory=lambda: np.empty(0, dtype=int))
    stable: tuple[StableFrame, ...] = ()
    """Each contrast's own frame, for the default test with the stable rule."""
    shifts: Sequence[Uncertainty] | None = None
    """For a joint test: how far the shift along each of its directions may lie from the one in `level`."""
    curved: tuple[Posterior, ...] = ()
    """For a curve: the shift along each of its polynomials."""
    warnings: list[str] = field(default_factory=list)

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
            raise ValueError("Every feature that is common enough is in the frame, so none is left to test.")
        return tested, {IN_FRAME: set_aside}

    def record(self, study: Study, tallies: Sequence[Ints], shift_sd: float | None) -> tuple[dict[str, Any], list[str]]:
        """The entries for `uns`, and the warnings. With a stable frame, each contrast has a `Curves.tally`."""
        details: dict[str, Any] = {
            "frame": {"method": self.method, "candidates": list(study.counts.features[self.candidates])}
        }
        doubts: list[str] = []
        if self.stable and shift_sd:
            shifts = [own.shift for own in self.stable]
            details["shift"], doubts = report_shifts(study.plan.contrasts, shifts, tallies, shift_sd)
        elif self.curved and shift_sd:
            details["curve_shift"], doubts = report_curve(self.curved, shift_sd)
        return details, self.warnings + doubts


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


def with_frame(
    study: Study, request: str | list[str], *, published: bool, shift_sd: float | None, trace: Trace = rank_curves
) -> tuple[Study, Frame]:
    """The study without the samples in which the frame has no reads, since they have no ratio, and that frame."""
    frame = _choose(study, request, published=published, shift_sd=shift_sd, trace=trace)
    if not (usable := frame.level > 0).all():
        _check_coverage(study.whole.design, usable, published=published)
        study, frame = study.without(~usable, "frame level is zero"), replace(frame, level=frame.level[usable])
    if "load" in study.columns.extra:
        frame = replace(frame, level=frame.level / _measured_load(study.columns.extra["load"]))
    return study, frame


def _choose(study: Study, request: str | list[str], *, published: bool, shift_sd: float | None, trace: Trace) -> Frame:
    """A frame's level is the median of its counts as published, and otherwise their total."""
    counts, notes = study.counts, []
    if request == "none":
        return Frame("none", np.ones(len(counts.samples)))
    if request == "total":
        return Frame("total", counts.totals)
    if request == "stable":
        found = _stable(study, shift_sd or DEFAULT_SD, trace)
        if not published:
            return found
        members, candidates = found.members, found.candidates
    elif request == "rionorm2":
        clique = rionorm2(counts.table, study.whole.tally.seen.sum(axis=0) / len(counts.samples), counts.reads.unit)
        members, candidates = clique.members, clique.pool
        notes = [f"RioNorm2: {note}." for note in clique.notes]
    else:
        members = candidates = np.flatnonzero(study.counts.features.isin(request))
    member_table = counts.table.take(features=members)
    level = np.median(member_table.dense(), axis=1) if published else sum_rows(member_table)
    return Frame(request if isinstance(request, str) else GIVEN, level, members, candidates, warnings=notes)


def _check_coverage(design: Design, usable: Flags, *, published: bool) -> None:
    """Refuse a frame that many samples lack: leaving them out would keep only those in which it ran high."""
    lacking = np.bincount(design.codes, ~usable)
    worst = (lacking / design.sizes).argmax()
    if lacking[worst] > max(2, (0.5 if published else _MOST_LACKING) * design.sizes[worst]) or not usable.any():
        raise ValueError(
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
    return values


def _stable(study: Study, shift_sd: float, trace: Trace) -> Frame:
    n_seen = min(np.count_nonzero(contrast.tally.seen.sum(axis=0)) for contrast in study.contrasts)
    if n_seen < LEAST_FEATURES:
        raise ValueError(
            f"A frame cannot be chosen among {n_seen} features. Use {option('frame', 'total')} or "
            f"{option('frame', 'none')}."
        )
    if study.contrasts[0].design.n_tested > 1:
        return _along_curve(study.contrasts[0], shift_sd, trace, study.n_jobs)
    found, shifts = estimate_shifts(study, shift_sd, trace), None
    if study.plan.joint:
        design = study.whole.design
        centres, shifts = joint_shifts(found.posteriors, design.sizes)
        level = common_pool(study.whole, study.n_jobs).level * np.exp(centres[design.codes])
    elif len(study.contrasts) == 1 and study.plan.contrasts[0].samples.all():
        level = found.contrasts[0].level
    else:
        level = _agreeing_level(study, found.contrasts)
    return Frame("stable", level, found.members, found.candidates, found.contrasts, shifts)


def _along_curve(contrast: Comparison, shift_sd: float, trace: Trace, n_jobs: int | None) -> Frame:
    """The polynomials are orthogonal, so each has a shift of its own."""
    pool, positions = common_pool(contrast, n_jobs), contrast.design.positions
    frames = [frame_along(column, contrast, pool, shift_sd, trace, n_jobs) for column in range(positions.shape[1])]
    shifts = tuple(frame.shift for frame in frames)
    level = pool.level * np.exp(positions @ [shift.median for shift in shifts])
    return Frame(
        "stable", level, *agreed_members(frames), shifts=[own.around(own.median) for own in shifts], curved=shifts
    )


def _agreeing_level(study: Study, frames: Sequence[StableFrame]) -> Floats:
    """One level for all samples, for plots: the nearest to that of no shift that has each contrast's own."""
    level = common_pool(study.whole, study.n_jobs).level
    slopes, gaps = np.zeros((len(frames), len(level))), []
    for row, hypothesis, frame in zip(slopes, study.plan.contrasts, frames, strict=True):
        design = hypothesis.design
        others = orthonormal_basis(np.column_stack([np.ones(design.n_samples), design.main_effects]))
        row[hypothesis.samples] = residualize(design.position, others)
        gaps.append(row[hypothesis.samples] @ np.log(frame.level / level[hypothesis.samples]))
    return level * np.exp(np.linalg.lstsq(slopes, gaps, rcond=1e-8)[0])
