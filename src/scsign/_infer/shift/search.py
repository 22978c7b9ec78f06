"""The shift of the unchanged features between every two levels of a study, which all default tests start from."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from scsign._data.resolve import Study
from scsign._infer.shift.posterior import DEFAULT_SD, Posterior, prior
from scsign._infer.shift.stable_frame import StableFrame, common_pool, stable_frame
from scsign._types import Ints


@dataclass(frozen=True)
class Shifts:
    """A pair's frame comes from its own samples, so no result depends on the reference or on a third level."""

    contrasts: tuple[StableFrame, ...]
    posteriors: dict[tuple[int, int], Posterior]
    """By the lower and the higher code of each pair of levels."""
    members: Ints
    """The third of the candidates that agree with the shifts of the most pairs, and any that tie with them."""
    candidates: Ints


def estimate_shifts(study: Study, n_jobs: int | None, shift_sd: float = DEFAULT_SD) -> Shifts:
    design, frames = study.design, {}
    pairs = list(combinations(range(len(design.levels)), 2))
    for low, high in pairs:
        samples, pair = design.pair(low, high)
        table, reads = study.table.take(samples=samples), study.reads.take(samples)
        try:
            pool = common_pool(table, pair, study.seen[[low, high]], study.totals[samples], reads, n_jobs)
            frames[low, high] = stable_frame(table, pair, pool, reads, shift_sd=shift_sd, n_jobs=n_jobs)
        except ValueError:  # two levels that nobody asked to compare may be too small or confounded for it
            if low == 0:
                raise
    posteriors = {pair: frames[pair].shift if pair in frames else prior(shift_sd) for pair in pairs}

    candidates = np.unique(np.concatenate([frame.pool.candidates for frame in frames.values()]))
    votes = np.bincount(np.concatenate([frame.members for frame in frames.values()]), minlength=study.adata.n_vars)
    members = np.flatnonzero(votes >= max(1, np.quantile(votes[candidates], 2 / 3, method="lower")))
    contrasts = tuple(frames[0, level] for level in range(1, len(design.levels)))
    return Shifts(contrasts, posteriors, members, candidates)
