"""The shift of each contrast of a study and, for a test of all levels, of every two of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from scsign._infer.shift import DEFAULT_SD
from scsign._infer.shift.posterior import Posterior, prior
from scsign._infer.shift.stable_frame import StableFrame, Trace, rank_curves, stable_frame
from scsign._infer.study import Study
from scsign._types import Ints


@dataclass(frozen=True)
class Shifts:
    """A contrast's frame comes from its own samples, so no result depends on the reference or on a third level."""

    contrasts: tuple[StableFrame, ...]
    posteriors: dict[tuple[int, int], Posterior]
    """By the lower and the higher code of each pair of levels."""
    members: Ints
    """The third of the candidates that agree with the most shifts, and any that tie with them."""
    candidates: Ints


def estimate_shifts(study: Study, shift_sd: float = DEFAULT_SD, trace: Trace = rank_curves) -> Shifts:
    """`shift_sd` is the width of the prior."""
    contrasts = tuple(stable_frame(contrast, shift_sd, trace, study.n_jobs) for contrast in study.contrasts)
    frames = list(contrasts)
    posteriors = {own.pair: frame.shift for own, frame in zip(study.plan.contrasts, frames, strict=True) if own.pair}
    for pair in combinations(range(len(study.whole.design.levels)) if study.plan.joint else (), 2):
        if pair not in posteriors:
            posteriors[pair] = prior(shift_sd)
            with suppress(ValueError):  # two levels that nobody asked to compare may be too small or confounded
                frames.append(stable_frame(study.compare(study.plan.pair(*pair)), shift_sd, trace, study.n_jobs))
                posteriors[pair] = frames[-1].shift

    return Shifts(contrasts, posteriors, *agreed_members(frames))


def agreed_members(frames: Sequence[StableFrame]) -> tuple[Ints, Ints]:
    """The `members` and the `candidates` of several frames."""
    candidates = np.unique(np.concatenate([frame.pool.candidates for frame in frames]))
    votes = np.bincount(np.concatenate([frame.members for frame in frames]), minlength=candidates.max() + 1)
    return np.flatnonzero(votes >= max(1, np.quantile(votes[candidates], 2 / 3, method="lower"))), candidates
