"""The default sign test of a number, with the slow part done once for all exposures.

That part is tracing each feature's statistic over the shift. If the feature has little to do with an exposure, the
curve is much the same for any exposure, and differs only in where it starts and in its scale.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array
from scipy.special import ndtri

from scsign._counts.blocks import BLOCK_CELLS, joined_columns, map_features
from scsign._counts.counts import name_keys
from scsign._design.design import Design
from scsign._infer.result import Effects
from scsign._infer.scores import Ratios
from scsign._infer.shift.curves import Curves, Tracer
from scsign._infer.shift.posterior import Posterior, posterior
from scsign._infer.shift.report import in_doubt
from scsign._infer.shift.stable_frame import candidates_pool, pool_trend, weighted_candidates
from scsign._infer.study import Comparison
from scsign._infer.variance.score_test import FLAT, Adjustment, ScoreTest
from scsign._infer.variance.units import units_of
from scsign._kernels.splines import REACH
from scsign._methods.sign.default import DefaultTest
from scsign._methods.sign.fit import effects_of
from scsign._types import Floats, Ints

_SHIFTS = np.geomspace(0.03, REACH, 9)
_STAND_INS = 4
_STRONG = 0.3  # times the root of a feature's samples: a statistic so far from 0 that the curve bends in between
_MOST_MOVED = 2.0  # how far the shift may take the typical candidate's statistic from where it was measured
_MOST_SAMPLES = 0.75


@dataclass(frozen=True)
class SharedWork:
    """Of all samples that any exposure has."""

    rows: Ints
    level: Floats
    """That of the candidates."""
    falls: Floats
    """Features by `_SHIFTS`: how far the slope of the scores falls, over their variance. A rise mirrors it."""
    limits: Floats
    """The statistic at which each feature's curve levels off, as that of a rare one does."""

    @classmethod
    def of(cls, everyone: Comparison, n_jobs: int | None) -> "SharedWork":
        """The design is not used."""
        counts, level = everyone.counts, candidates_pool(everyone, n_jobs).level
        prepared = [_stand_in(own, level, everyone) for own in _unrelated(counts.samples)]
        seen = everyone.tally.seen.sum(axis=0) > 0
        found = map_features(partial(_typical_curves, prepared), counts.table.take(features=seen), n_jobs=n_jobs)
        falls, limits = np.zeros((len(seen), len(_SHIFTS))), np.zeros(len(seen))
        falls[seen], limits[seen] = found["falls"], found["limits"]
        return cls(counts.table.rows, level, falls, limits)

    def fit(self, contrast: Comparison, shift_sd: float) -> tuple[Effects, Posterior] | None:
        """None if the exposure lacks many samples, or its shift is far or in doubt. Shared curves do not serve then."""
        counts, design, position = contrast.counts, contrast.design, contrast.design.position
        if design.n_samples < _MOST_SAMPLES * len(self.rows):
            return None
        level = self.level[np.searchsorted(self.rows, counts.table.rows)]
        ratios = Ratios.matched(level, counts.reads, design)
        test = DefaultTest(
            design, contrast.units, ratios, None, None, sign="r", estimator="conditional", fold_changes=True
        )
        tested, (candidates, weights) = contrast.testable(), weighted_candidates(contrast)
        needed = tested.copy()
        needed[candidates] = True

        table, parts, start = counts.table.take(features=needed), [], 0
        for block in table.blocks(BLOCK_CELLS):
            some = table.columns[start : start + block.shape[1]]
            parts.append(_measure(test, block, self.falls[some], self.limits[some], design.span))
            start += block.shape[1]
        found = joined_columns(parts)
        # The candidates' own level is that of this shift.
        measured_at = float(pool_trend(level, contrast) @ position / (position @ position))
        curves = Curves(found["knots"], found["sizes"])
        candidates = np.searchsorted(table.columns, candidates)
        shift = posterior(curves.take(candidates).moved(measured_at), weights, shift_sd)
        curves = curves.moved(measured_at - shift.median)
        z = curves.at(np.zeros(1))[:, 0]
        moved = np.median(np.abs(z - np.nan_to_num(found["z"]))[candidates])
        curves = curves.take(own := tested[needed])
        if moved > _MOST_MOVED or in_doubt(shift, curves.moved(shift.median), shift_sd):
            return None
        columns = test.averaged(z[own], found["se"][own], found["constant"][own], curves, shift.around(shift.median))
        return effects_of(columns, tested, {}, indexed=False), shift


def _measure(test: DefaultTest, block: csc_array, falls: Floats, limits: Floats, span: float) -> dict[str, Any]:
    found = test.measure(block)
    slopes, scale = found.slopes, np.nan_to_num(found.null_variance / (found.slopes.se * span))
    moves = scale[:, None] * np.hstack([falls[:, ::-1], np.zeros((len(falls), 1)), -falls])
    shifts = np.broadcast_to(np.concatenate([-_SHIFTS[::-1], [0], _SHIFTS]), moves.shape)
    z, limits = np.nan_to_num(slopes.z)[:, None], np.maximum(limits, FLAT)[:, None]
    moves = np.clip(moves, -limits, limits)
    # Thinning a rare feature also takes away the reads that its statistic rests on.
    values = z + moves - z * np.abs(moves) / limits * (moves * z < 0)
    curves = Curves.joined(
        [Curves.through(shifts, np.clip(values, -test.test.largest_z, test.test.largest_z))], len(falls)
    )
    # The statistic of independent samples tells how far off the root is, whatever subjects or covariates leave of it.
    plain = np.abs(slopes.slope) * span / 2 * np.sqrt(block.shape[0] / np.maximum(found.null_variance, FLAT))
    if (strong := plain > _STRONG * np.sqrt(np.diff(block.indptr))).any():
        own = test.tracer.trace(block[:, strong], anchor=replace(slopes, z=slopes.z[strong], se=slopes.se[strong]))
        curves.knots[strong], curves.sizes[strong] = own.knots, own.sizes
    return {"z": slopes.z, "se": found.se, "constant": found.constant, "knots": curves.knots, "sizes": curves.sizes}


def _unrelated(samples: pd.Index) -> list[Floats]:
    """Normal scores in orders that come from the samples' names, so that reordering them changes nothing."""
    orders = (name_keys(samples + f" {number}").argsort().argsort() for number in range(_STAND_INS))
    return [ndtri((order + 0.5) / len(samples)) for order in orders]


def _stand_in(exposure: Floats, level: Floats, everyone: Comparison) -> tuple[Tracer, Ratios, ScoreTest]:
    design = Design.of_levels(("lower", "higher"), (exposure > 0).astype(int))
    design = replace(design, exposure=exposure[:, None], span=2 * float(exposure.std()))
    ratios = Ratios.matched(level, everyone.counts.reads, design)
    test = ScoreTest(Adjustment.of(units_of(design), design.covariates), design.position)
    return Tracer(test, ratios, design, design.position, sign="r"), ratios, test


def _typical_curves(stand_ins: list[tuple[Tracer, Ratios, ScoreTest]], block: csc_array) -> dict[str, Floats]:
    found, ends = [], []
    for tracer, ratios, test in stand_ins:
        scores, curves = ratios.scores(block), tracer(block)
        per_z = 1 / (np.sqrt(np.maximum(scores.null_variance, FLAT)) * test.length)
        found.append(per_z[:, None] * (curves.at(-_SHIFTS[::-1])[:, ::-1] - curves.at(_SHIFTS)) / 2)
        ends += list(np.abs(curves.at(np.array([-REACH, REACH]))).T)
    return {"falls": np.mean(found, axis=0), "limits": np.median(ends, axis=0)}
