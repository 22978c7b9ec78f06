"""The default frame of one comparison: size factors from its common features, and the shift between its groups."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import BLOCK_CELLS, joined_columns, map_blocks, map_features, map_tasks
from scsign._design.design import split_trend
from scsign._infer.logs import matched_logs
from scsign._infer.mean_ratio import MeanRatio
from scsign._infer.scores import Ratios
from scsign._infer.shift.bulk import Shift, estimate_shift
from scsign._infer.study import Comparison
from scsign._infer.variance.regression import MIN_VARIANCE
from scsign._infer.variance.slopes import Fit, SlopeModel, direction_models, robust_errors
from scsign._types import Flags, Floats, Ints

_COMMON = 0.6  # the prevalence at which a candidate has half its weight
_LEAST_POOL = 40
_STABLE_Z = 1.5
_CAP = 0.9
_FEW_READS = 5


@dataclass(frozen=True)
class Frame:
    """What one comparison divides by. A fixed frame has only size factors, and `frame="none"` not even those."""

    size_factors: Floats | None
    shifts: tuple[Shift, ...] = ()
    """Along each of the design's directions."""
    changes: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """Features by directions: how much further the shift would have to go to leave each feature unchanged."""
    errors: Floats = field(default_factory=lambda: np.empty((0, 0)))
    candidates: Ints = field(default_factory=lambda: np.empty(0, dtype=int))
    """Positions in the table."""
    mean_ratios: Fit | None = None
    """Of the testable features, before the shift is taken off."""
    composition: Floats | float = 0.0
    """The part of the log size factors, within groups, whose chance difference between them has entered the shift."""
    bulk_logs: Floats | None = None
    """By sample: how far the candidates together lie from the size factors."""

    @property
    def members(self) -> Ints:
        """The candidates that agree with the shift, and at least the closest third."""
        distances = np.abs(self.changes / self.errors)[self.candidates].max(axis=1)
        return self.candidates[distances <= max(_STABLE_Z, np.quantile(distances, 1 / 3, method="higher")) + 1e-9]

    def sensitivity(self, statistics: Floats, features: Flags, direction: int = 0) -> Floats:
        """How fast each statistic falls as the shift grows: on a straight line to where the feature is unchanged.

        Near there, both are noise, and the rate is one over the standard error.
        """
        return np.hypot(statistics, 1) / np.hypot(self.changes[features, direction], self.errors[features, direction])

    def widening(self, statistics: Floats, features: Flags, direction: int = 0, related: Floats | float = 0) -> Floats:
        """`Shift.widening` for these features, or 1 if the frame is fixed."""
        if not self.shifts:
            return np.ones(len(statistics))
        return self.shifts[direction].widening(statistics, self.sensitivity(statistics, features, direction), related)


def stable_frame(comparison: Comparison, shift_sd: float) -> Frame:
    """Means find a shift however far it is. Logs at matched depth there are more precise, and settle it."""
    design, testable, weights = comparison.design, comparison.testable(), candidate_weights(comparison)
    needed = testable | (weights > 0)
    table, candidate = comparison.counts.table.take(features=needed), weights[needed] > 0
    unshifted = within_groups(comparison, weights)

    def shift(changes: Floats, errors: Floats, shared_error: float = 0, rough: Shift | None = None) -> Shift:
        own = changes[candidate], errors[candidate], weights[weights > 0]
        return estimate_shift(*own, shift_sd, shared_error, rough)

    models = direction_models(design, comparison.units)
    ratios = [
        map_features(MeanRatio(comparison, model, unshifted), table, n_jobs=comparison.n_jobs) for model in models
    ]
    rough = [shift(fit["slope"], robust_errors(fit)[0]) for fit in ratios]
    start = np.array([each.estimate for each in rough])

    shifted = unshifted * np.exp(design.positions @ start)
    changes, errors, bulk_logs = log_changes(comparison, models, shifted, needed, weights)
    shared_errors = [robust_errors(model.fit(bulk_logs[None]))[0][0] for model in models]
    shifts = tuple(map(shift, (start + changes[needed]).T, errors[needed].T, shared_errors, rough))
    estimates = np.array([each.estimate for each in shifts])
    return Frame(
        size_factors=unshifted * np.exp(design.positions @ estimates),
        shifts=shifts,
        changes=changes + start - estimates,
        errors=errors,
        candidates=np.flatnonzero(weights),
        mean_ratios={name: values[testable[needed]] for name, values in ratios[0].items()},
        composition=shifts[0].trust * np.log(unshifted / comparison.counts.totals),
        bulk_logs=bulk_logs,
    )


def log_changes(
    comparison: Comparison, models: list[SlopeModel], size_factors: Floats, features: Flags, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Features by models: the log change that would undo each slope of the log counts, and its standard error.

    Last come the `bulk_logs` of the features that have `weights`.
    """
    counts = comparison.counts
    slopes = partial(_log_slopes, models=models, ratios=Ratios.matched(size_factors, counts.reads, comparison.design))
    table = counts.table.take(features=features)
    parts = np.split(weights[features], range(0, table.shape[1], table.block_width(BLOCK_CELLS))[1:])
    blocks = zip(table.blocks(BLOCK_CELLS), parts, strict=True)
    fit = joined_columns(map_tasks(slopes, blocks, total=len(parts), n_jobs=comparison.n_jobs))
    changes, errors = np.full((2, len(features), len(models)), np.nan)
    response = np.maximum(fit["response"], 1e-15)  # a feature with no reads left has a vast error
    changes[features], errors[features] = fit["slope"] / response, robust_errors(fit)[0] / response
    bulk_logs = fit["summed"].sum(axis=0) / max(fit["weight"].sum(), 1e-15)
    low, high = np.quantile(bulk_logs, [0.25, 0.75])  # Tukey's outer fences, since a very shallow sample lies far out
    return changes, errors, np.clip(bulk_logs, low - 3 * (high - low), high + 3 * (high - low))


def _log_slopes(weighted: tuple[csc_array, Floats], *, models: list[SlopeModel], ratios: Ratios) -> Fit:
    """With the candidates' logs summed, each in units of its own noise, so that no one precise feature decides."""
    logs = matched_logs(weighted[0], ratios=ratios)
    fit = logs.fit(models)
    weights = weighted[1] / np.sqrt((fit["variance"] + fit["noise"]).mean(axis=1) + MIN_VARIANCE)
    return fit | {"summed": weights[None] @ logs.values, "weight": weights * fit["response"].mean(axis=1)}


def candidate_weights(comparison: Comparison) -> Floats:
    """A feature counts in full or in part by its prevalence, so that no one sample can change the frame much.

    Its best level decides, or features that rose would count for more than those that fell. One standard error is
    taken off that level's prevalence, or the candidates would be picked for differing.
    """
    seen, sizes = comparison.tally.seen * comparison.counts.measured, comparison.design.sizes
    pooled, by_level = seen.sum(axis=0) / sizes.sum(), seen / sizes[:, None]
    chance = np.sqrt(np.outer(1 / sizes - 1 / sizes.sum(), pooled * (1 - pooled)))
    best = np.maximum(pooled, (by_level - chance).max(axis=0))
    least = min(_LEAST_POOL, int(np.count_nonzero(pooled)))
    weights = np.minimum(np.maximum(best / _COMMON, pooled / np.partition(pooled, -least)[-least]) - 0.5, 1)
    return np.where(weights > 1e-9, weights, 0)


def within_groups(comparison: Comparison, weights: Floats) -> Floats:
    """Size factors that follow the candidates within groups, and the library's total between them."""
    design, counts, candidates = comparison.design, comparison.counts, weights > 0
    weights, weighted, share, total, start = weights[candidates], np.zeros(design.n_samples), 0.0, 0.0, 0
    depth, capped = np.median(counts.totals / counts.reads.unit), partial(_capped_shares, totals=counts.totals)
    for shares in map_blocks(capped, counts.table.take(features=candidates), n_jobs=comparison.n_jobs):
        some, means = weights[start : start + len(shares)], shares.mean(axis=1)
        precise = some / (1 + _FEW_READS / (means * depth))  # the counting noise of few reads differs with depth
        weighted, share, total = weighted + (precise / means) @ shares, share + some @ means, total + precise.sum()
        start += len(some)
    # The library counts as a few candidates, more if the real ones are sparse, so that no size factor is zero.
    guess = 2 * np.average(design.n_samples / comparison.tally.seen[:, candidates].sum(axis=0), weights=weights)
    relative = share * (weighted / total * weights.sum() + guess) / (weights.sum() + guess)
    return counts.totals * relative * np.exp(-split_trend(np.log(relative), design)[0])


def _capped_shares(block: csc_array, *, totals: Floats) -> Floats:
    """Features by samples, with no share above its feature's 90th percentile, so that no bloom moves the frame."""
    shares = block.T.toarray()
    shares /= totals
    below, fraction = divmod(_CAP * (block.shape[0] - 1), 1)
    top = np.partition(shares, int(below))[:, int(below) :]
    cap = (1 - fraction) * top[:, 0] + fraction * top[:, 1:].min(axis=1)
    return np.minimum(shares, np.where(cap > 0, cap, np.inf)[:, None], out=shares)
