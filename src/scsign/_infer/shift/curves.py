"""Each feature's statistic as a function of the shift between the groups, and what follows from those curves."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array
from scipy.special import ndtr, ndtri_exp

from scsign._counts.alignment import NOTHING_UNDONE, Undone
from scsign._counts.depth import peers
from scsign._design.design import Design
from scsign._infer.scores import KINDS, Ratios, score_work
from scsign._infer.variance.score_test import ScoreTest, Slopes
from scsign._kernels import integrals, splines, tracing
from scsign._types import Flags, Floats, Ints

_Z = np.linspace(-integrals.TABLE_REACH, integrals.TABLE_REACH, 2049)
_TABLES = np.array([ndtr(_Z), np.tanh(_Z / 2)])
_GRID = 0.5 * np.sinh(np.linspace(-1, 1, 49) * np.arcsinh(2 * splines.REACH))
_NEGLIGIBLE = 1e-4  # a chance that moves no bound of a 95% interval


@dataclass(frozen=True)
class Uncertainty:
    """How far the shift may lie from the one at which scores are taken: ascending offsets, and their chances."""

    offsets: Floats
    weights: Floats

    @property
    def known(self) -> bool:
        return len(self.offsets) == 1


KNOWN = Uncertainty(np.zeros(1), np.ones(1))


@dataclass(frozen=True)
class Curves:
    """One falling spline a feature."""

    knots: Floats
    sizes: Ints

    @classmethod
    def empty(cls, count: int) -> "Curves":
        return cls(np.zeros((count, 3, splines.MAX_KNOTS)), np.zeros(count, dtype=np.int64))

    @classmethod
    def through(cls, shifts: Floats, values: Floats) -> "Curves":
        """From features by ascending shifts."""
        curves = cls(np.stack([shifts, values, np.empty_like(values)], axis=1), np.full(len(shifts), shifts.shape[1]))
        splines.set_all_slopes(curves.knots, curves.sizes)
        return curves

    @classmethod
    def joined(cls, parts: Iterable["Curves"], count: int) -> "Curves":
        """Without holding all parts beside the whole."""
        whole, start = cls.empty(count), 0
        for part in parts:
            own = slice(start, start + len(part.sizes))
            whole.knots[own, :, : part.knots.shape[2]], whole.sizes[own], start = part.knots, part.sizes, own.stop
        return whole

    def at(self, shifts: Floats) -> Floats:
        """Features by ascending shifts."""
        values = np.empty((len(self.sizes), len(shifts)))
        splines.evaluate_all(self.knots, self.sizes, shifts, values)
        return values

    def take(self, features: Flags | Ints) -> "Curves":
        return Curves(self.knots[features], self.sizes[features])

    def moved(self, by: float) -> "Curves":
        """What lay at no shift then lies at `by`."""
        return Curves(self.knots + np.array([[by], [0], [0]]), self.sizes)

    def agreement(self, weights: Floats, edges: Floats, changed_density: float) -> Floats:
        """Three rows, with a column for each cell between `edges`: see `sum_agreement`."""
        out, room = np.zeros((3, len(edges) - 1)), np.empty_like(edges)
        integrals.sum_agreement(self.knots, self.sizes, weights, edges, changed_density, _TABLES, room, out)
        return out

    def tally(self, shifts: Floats) -> Ints:
        """Two rows: how many features would be higher at p < 0.05 were each shift known, and how many lower."""
        z = self.at(shifts)
        return np.array([(z > integrals.Z_95).sum(axis=0), (z < -integrals.Z_95).sum(axis=0)])

    def statistics(self, z: Floats, shift: Uncertainty) -> tuple[Floats, Floats]:
        """The z whose tail area is the mean over the shift, and the factor by which that shrinks a z near zero."""
        if shift.known:
            return z, np.ones(len(z))
        sides, out = np.where(z < 0, -1.0, 1.0), np.empty((2, len(z)))
        integrals.mean_tails(
            self.knots, self.sizes, sides, shift.offsets, shift.weights, np.empty_like(shift.weights), out
        )
        return np.where(np.isnan(z), np.nan, -sides * ndtri_exp(np.minimum(out[0], -1e-15))), out[1]

    def changes(self, statistics: Floats, shift: Uncertainty) -> Floats:
        """Three rows: the natural log fold change and its 95% bounds, which exclude 0 just when `statistics` do."""
        likely = shift.weights > _NEGLIGIBLE
        offsets, weights = shift.offsets[likely], shift.weights[likely] / shift.weights[likely].sum()
        out, room = np.empty((3, len(statistics))), np.empty_like(weights)
        integrals.fold_changes(
            self.knots, self.sizes, np.nan_to_num(statistics), offsets, weights, _TABLES[0], room, out
        )
        return out


class Tracer:
    """Traces a test's statistic as the frame's level is shifted along `position`, matching depth anew at each shift."""

    def __init__(
        self, test: ScoreTest, ratios: Ratios, design: Design, position: Floats, *, sign: str, enough: float = np.inf
    ) -> None:
        self._ratios, self._length = ratios, test.length
        depth = ratios.depth / ratios.keep
        found = peers(depth, design, position)
        units = test.adjustment.units.weights
        weights = test.direction_and_basis if units is None else units.T @ test.direction_and_basis
        by_sample = csc_array((0, 0)) if units is None else csc_array(units)
        self._n_rows = by_sample.shape[0]

        ends, squares = np.array([position.min(), position.max()]), weights[:, 0] ** 2
        columns = 1 / ratios.reads.unit, position, *found.shallowest, *found.mean, *(1 / (found.shallowest * depth))
        samples, sums = np.column_stack([*columns, design.main_effects]), np.tile(_GRID, (4, 1))
        weights = np.ascontiguousarray(weights)
        tracing.fill_sums(samples, weights, ends[0], ends[1], sums)
        self._problem = tracing.Problem(
            samples=samples,
            low=float(ends[0]),
            high=float(ends[1]),
            sums=sums,
            weights=weights,
            unit_starts=by_sample.indptr.astype(np.int64),
            unit_rows=by_sample.indices.astype(np.int64),
            unit_weights=by_sample.data,
            df=float(test.adjustment.df),
            weight=float(squares.sum()),
            spread=float(position.std()),
            largest_z=float(test.largest_z),
            enough=enough,
            counted=ratios.counted,
            kind=KINDS[sign],
        )

    def __call__(self, block: csc_array) -> Curves:
        return self.trace(*self._ratios.aligned(block))

    def trace(self, block: csc_array, undone: Undone = NOTHING_UNDONE, anchor: Slopes | None = None) -> Curves:
        """Take an aligned block. With `anchor`, the full test at no shift, the curves pass through its statistics."""
        m = block.shape[1]
        curves = Curves.empty(m)
        anchors = np.full((2, m), np.nan) if anchor is None else np.array([anchor.z, anchor.se * self._length])
        cells, floats, integers = score_work(block)
        owners, along = np.empty(cells.shape[1], dtype=np.int64), np.empty(self._problem.weights.shape[1])
        rows = np.zeros(self._n_rows)
        work = tracing.Work(cells, floats, integers, owners, along, rows, np.zeros(4 * (len(undone.effects) > 0)))
        data, floor = self._ratios.countable(block)
        given = block.indptr, block.indices, data, floor, self._problem, work, undone.effects, anchors
        tracing.trace_curves(*given, curves.knots, curves.sizes)
        return curves
