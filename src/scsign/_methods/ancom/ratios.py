"""ANCOM: for each feature, the number of other features against which its log ratio differs.

The variance of a log ratio is the squared distance between two features' scores, so a tile of tests is one matrix
product and no ratio is ever formed.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse, special

from scsign._counts.blocks import BLOCK_CELLS, map_blocks, map_tasks
from scsign._counts.log_counts import log_counts
from scsign._infer.compositions import Part
from scsign._infer.corrections import adjust_rows, count_rejections, multipliers, smallest_of
from scsign._infer.variance.regression import MIN_VARIANCE, SampleRegression, interval, sum_of_squares, t_pvalue
from scsign._methods.ancom import DEFAULT_CUTOFF
from scsign._types import Floats, Ints

PERCENTILES = (0, 25, 50, 75, 100)
_TAU, _THETA = 0.02, 0.1
_STRIP_CELLS = 2**22  # pairs of features in memory at once, for each thread
_ROUNDING = 1e-13


@dataclass(frozen=True)
class AncomFit:
    """One entry for each feature. A feature is significant if `w >= cutoff`."""

    w: Ints
    cutoff: float
    clr: dict[str, Floats]
    """The first contrast's difference in mean clr, with its interval."""
    clr_f: Floats
    """The F statistic of the clr across all levels."""


def fit_ancom(
    parts: Sequence[Part], *, published: bool, share: float | None, alpha: float, correction: str, n_jobs: int | None
) -> list[AncomFit]:
    """Test all the levels of each part at once, and correct over all parts. `share` is the cutoff, of the features."""
    prepared = [_Ratios.of(part, published=published, n_jobs=n_jobs) for part in parts]
    needs = [max(1, math.ceil(round((share or DEFAULT_CUTOFF) * (part.features.sum() - 1), 9))) for part in parts]
    if published:
        (ratios,), (needed,) = prepared, needs
        model, levels = ratios.model, alpha / multipliers(ratios.logs.shape[0] - 1, correction)
        critical = model.residual_df / model.n_effects * (1 / _f_share(model, levels) - 1)
        w = ratios.reduce(partial(count_rejections, critical=critical, correction=correction), n_jobs)
        return [AncomFit(w, needed if share else adaptive_cutoff(w), *ratios.clr())]

    # A feature reaches the cutoff when its `needed`-th strongest ratio is rejected. So correcting those statistics
    # across features gives the one level, for all ratios, at which the calls are corrected for their number.
    pvalues = []
    for ratios, needed in zip(prepared, needs, strict=True):
        decisive, df = ratios.reduce(partial(_largest, rank=needed), n_jobs), ratios.model.df
        pvalues.append(smallest_of(t_pvalue(np.sqrt(decisive), df.min()), len(df)))
    qvalues = adjust_rows(np.concatenate(pvalues), correction)
    level, fits = alpha / multipliers(len(qvalues), correction)[max(int(np.sum(qvalues < alpha)), 1) - 1], []
    for ratios, needed in zip(prepared, needs, strict=True):
        df = ratios.model.df
        threshold = special.stdtrit(df.min(), -np.expm1(np.log1p(-level) / len(df)) / 2) ** 2
        fits.append(AncomFit(ratios.reduce(partial(_count_above, threshold=threshold), n_jobs), needed, *ratios.clr()))
    return fits


def adaptive_cutoff(w: Ints) -> float:
    """The original's cutoff: the first plateau of W below its maximum. It can be zero or less."""
    n_features = len(w)
    top = w.max() / n_features
    if top < _THETA:
        return n_features
    steps = top - np.linspace(0.05, 0.25, 5)
    flat = np.abs(np.diff((w > n_features * steps[:, None]).mean(axis=1))) < _TAU
    plateaus = flat[:3].all(), not flat[0] and flat[1:3].all(), not flat[1] and flat[2:].all(), True
    return float(n_features * steps[1 + plateaus.index(True)])


def percentiles(block: sparse.csc_array, *, codes: Ints) -> dict[str, Floats]:
    """Of count + 1, in the group and in the reference."""
    counts = block.T.toarray() + 1
    columns: dict[str, Floats] = {}
    for code, name in (1, "group"), (0, "reference"):
        values = np.percentile(np.sort(counts[:, codes == code]), PERCENTILES, axis=1)
        columns |= {f"p{percent}_{name}": row for percent, row in zip(PERCENTILES, values, strict=True)}
    return columns


@dataclass(frozen=True)
class _Ratios:
    """The tests of all pairs of features: ANOVA's F if `published`, else the largest t² among pairs of levels."""

    logs: sparse.csr_array
    """Features by samples."""
    noise: Floats
    model: SampleRegression
    published: bool

    @classmethod
    def of(cls, part: Part, *, published: bool, n_jobs: int | None) -> "_Ratios":
        blocks = list(map_blocks(partial(log_counts, thinning=part.thinning), part.table, n_jobs=n_jobs))
        logs = sparse.vstack([block.values.T for block in blocks], format="csr")
        return cls(logs, np.concatenate([block.noise for block in blocks]), SampleRegression(part.design), published)

    def reduce(self, summary: Callable[[Floats], Any], n_jobs: int | None) -> Any:
        """Summarize each feature's tests against the others, a strip of features at a time."""
        n_features, n_samples = self.logs.shape
        strips = _slices(n_features, _STRIP_CELLS // max(n_features, 4 * n_samples))
        task = partial(self._summarize, summary=summary)
        return np.concatenate(list(map_tasks(task, strips, total=len(strips), n_jobs=n_jobs)))

    def clr(self) -> tuple[dict[str, Floats], Floats]:
        model, centre, parts = self.model, self.logs.mean(axis=0), []
        for tile in self._tiles():
            values = self.logs[tile].toarray() - centre
            residuals = model.residuals(values)
            pooled = sum_of_squares(residuals) / model.residual_df + MIN_VARIANCE
            variance = pooled * model.unit_variance[0]
            if not self.published:
                variance = model.variances(residuals, self.noise[tile])[:, 0]
            f = sum_of_squares(values @ model.directions) / model.n_effects / pooled
            parts.append([model.effects(values)[:, 0], np.sqrt(variance), f])
        estimate, se, f = np.hstack(parts)
        return interval(estimate, se, model.residual_df if self.published else model.df[0]), f

    def _tiles(self) -> list[slice]:
        return _slices(self.logs.shape[0], BLOCK_CELLS // max(self.logs.shape[1], 512))

    def _summarize(self, strip: slice, *, summary: Callable[[Floats], Any]) -> Any:
        rows = self._scores(strip)
        statistics = np.zeros((strip.stop - strip.start, self.logs.shape[0]))
        for tile in self._tiles():
            for own, other in zip(rows, rows if tile == strip else self._scores(tile), strict=True):
                np.maximum(statistics[:, tile], _test_pairs(own, other), out=statistics[:, tile])
        # Each feature's test against itself makes way for the last column.
        index = np.arange(len(statistics))
        statistics[index, strip.start + index] = statistics[:, -1]
        return summary(statistics[:, :-1])

    def _scores(self, features: slice) -> list["_Scores"]:
        model, values = self.model, self.logs[features].toarray()
        residuals = model.residuals(values)
        if self.published:
            effects = values @ model.directions / math.sqrt(model.n_effects)
            return [_Scores(effects, [(residuals / math.sqrt(model.residual_df), MIN_VARIANCE)])]
        effects, scores = model.effects(values), []
        for k, unit in enumerate(model.unit_variance):
            sandwich, pooled = model.scores(residuals, k)
            noise = (self.noise[features] + MIN_VARIANCE) * unit
            scores.append(_Scores(effects[:, [k]], [(sandwich, 0.0), (pooled, noise)]))
        return scores


@dataclass(frozen=True)
class _Scores:
    """What one test needs of some features."""

    effects: Floats
    spreads: list[tuple[Floats, Floats | float]]
    """For each estimate of the variance: the features' scores, and the variance that each adds on its own."""


def _test_pairs(rows: _Scores, columns: _Scores) -> Floats:
    variance: Any = 0.0
    for (left, left_noise), (right, right_noise) in zip(rows.spreads, columns.spreads, strict=True):
        distance = (-2 * left) @ right.T
        # The margin keeps the distance between two identical features above zero.
        distance += (sum_of_squares(left) * (1 + _ROUNDING) + left_noise)[:, None]
        distance += sum_of_squares(right) * (1 + _ROUNDING) + right_noise
        variance = np.maximum(distance, variance, out=distance)
    gaps = sum(
        np.subtract.outer(left, right) ** 2 for left, right in zip(rows.effects.T, columns.effects.T, strict=True)
    )
    return np.divide(gaps, variance, out=variance)


def _f_share(model: SampleRegression, levels: Floats) -> Floats:
    """The residuals' share of the sum of squares at which the F test has these p-values."""
    return special.betaincinv(model.residual_df / 2, model.n_effects / 2, levels)


def _largest(statistics: Floats, *, rank: int) -> Floats:
    return np.partition(statistics, -rank, axis=1)[:, -rank].copy()


def _count_above(statistics: Floats, *, threshold: float) -> Ints:
    return np.count_nonzero(statistics > threshold, axis=1)


def _slices(length: int, width: int) -> list[slice]:
    return [slice(start, min(start + max(width, 1), length)) for start in range(0, length, max(width, 1))]
