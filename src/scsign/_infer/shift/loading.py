"""The stable frame of intensities, whose samples differ in how much was loaded and not in their depth."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from scsign._counts.blocks import map_features
from scsign._counts.loading import completeness, median_loading, most_complete
from scsign._design.design import split_trend
from scsign._infer.censoring import PlainLogs
from scsign._infer.shift.bulk import estimate_shift, weighted_median
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison
from scsign._infer.variance.slopes import direction_models, robust_errors
from scsign._types import Floats

_MOST_DRIFT = 0.04  # groups of runs differ by a few percent in any feature; more scatter is taken for biology
_UNKNOWN = 1e3  # the error of a change that the values do not show


def loading_frame(comparison: Comparison, shift_sd: float) -> Frame:
    """A few features make up most of a total intensity, so the prior is centred on the median feature instead."""
    design, counts, weights = comparison.design, comparison.counts, completeness(comparison.tally.seen.sum(axis=0))
    unshifted, needed = unshifted_loading(comparison), comparison.testable() | (weights > 0)
    models = direction_models(design, comparison.units)
    slopes = partial(PlainLogs.of(counts, unshifted).fit, models=models, sides=comparison.sides)
    fit = map_features(slopes, counts.table.take(features=needed), n_jobs=comparison.n_jobs)
    shown = (fit["length"] > 0) & (fit["df"] > 0)
    changes, errors = np.full((2, len(weights), len(models)), np.nan)
    changes[needed] = fit["slope"]
    errors[needed] = np.where(shown, robust_errors(fit)[0], _UNKNOWN)

    shifts, candidates = [], np.flatnonzero(weights)
    for change, error in zip(changes[candidates].T, errors[candidates].T, strict=True):
        own = weights[candidates] * np.where(error < _UNKNOWN, 1, 1e-9)
        median = weighted_median(change, own)
        shift = estimate_shift(change - median, error, own, shift_sd, 0, None)
        shift = replace(shift, estimate=shift.estimate + median, centre=shift.centre + median)
        shifts.append(replace(shift, drift=shift.trust * shift.scatter / math.hypot(1, shift.scatter / _MOST_DRIFT)))
    estimates = np.array([each.estimate for each in shifts])
    return Frame(
        unshifted * np.exp(design.positions @ estimates), tuple(shifts), changes - estimates, errors, candidates
    )


def unshifted_loading(comparison: Comparison) -> Floats:
    """Size factors that follow the most complete features within groups, and the total intensity between them."""
    tally, counts = comparison.tally, comparison.counts
    loading = median_loading(
        counts.table.take(features=most_complete(tally.seen.sum(axis=0), tally.shares.sum(axis=0)))
    )
    relative = np.where(loading > 0, loading, np.nan) / counts.totals
    relative = np.where(loading > 0, relative, np.nanmedian(relative))
    return counts.totals * relative * np.exp(-split_trend(np.log(relative), comparison.design)[0])
