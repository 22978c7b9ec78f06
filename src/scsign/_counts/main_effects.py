"""Undoing each feature's main effects, so that only their interaction is left.

Ranks and logs of counts are not linear in a fold change: a rare feature's respond less than an abundant one's. Arms
that differ at baseline would so seem to change unequally. Each feature is therefore thinned to its lowest cell. If its
fold changes are equal, all cells are then alike, and errors in the two main effects matter only through their product.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.table import columns_of
from scsign._design.design import Design
from scsign._kernels.log_counts import thinned_logs
from scsign._kernels.thinning import MAX_POINTS
from scsign._types import Floats, Ints

_ROUNDS = 3
# Without a limit, vast main effects could explain a feature that is seen only in one cell, such as a probiotic.
_MOST_UNSEEN = np.log(2)
_HALF_A_READ = 0.35  # on the scale of ln(count + 1)
_LEAST_SLOPE = 0.5
_WIDEST_LOGS = 100.0


@dataclass(frozen=True)
class MainEffects:
    """The two main effects of a design, and its cells."""

    columns: Floats
    codes: Ints

    @classmethod
    def of(cls, design: Design) -> "MainEffects | None":
        return cls(design.main_effects, design.codes) if design.n_main_effects else None

    def keep_rates(self, reads: csc_array, keep: Floats, floors: Ints) -> Floats:
        """Features by samples: the further chance that a read survives, once `keep` has matched the depths."""
        matched, room, moments = keep[reads.indices], np.empty((2, MAX_POINTS)), np.empty((4, reads.nnz))
        by_cell = floors[columns_of(reads)]

        def logs(further: Floats) -> tuple[Floats, Floats]:
            thinned_logs(reads.data, matched * further, by_cell, room[0], room[1], moments)
            return moments[0], moments[2] + moments[3]

        effects = self._effects(reads, logs)
        return np.exp(_lowest(effects)[:, None] - effects @ self.columns.T)

    def scaled(self, block: csc_array, *, logged: bool) -> csc_array:
        """Values that are not reads are scaled down instead, and become zero below the least that was seen."""
        values = block.T.toarray()
        if logged:
            values -= values.min(axis=1, keepdims=True)
            values = np.exp(values / np.maximum(values.max(axis=1, keepdims=True) / _WIDEST_LOGS, 1)) * (values > 0)
        least = values.min(axis=1, keepdims=True, where=values > 0, initial=np.inf)
        scaled = csc_array((values / least).T)
        features = columns_of(scaled)
        # The limit lies half a step under the least value, or a hair's breadth would wipe out all that tie with it.
        step = np.min(values / least, axis=1, where=values > least, initial=2) - 1
        limits = (1 - step / 2)[features]

        def logs(further: Floats) -> tuple[Floats, Floats]:
            above = np.maximum(np.log(scaled.data * further / limits), 0)
            return above, np.sign(above)

        scaled.data *= self._further(self._effects(scaled, logs), features, scaled.indices)
        scaled.data[scaled.data < limits * (1 - 1e-9)] = 0  # so that rounding does not decide a value on the limit
        scaled.eliminate_zeros()
        return scaled

    def _effects(self, block: csc_array, logs: Callable[[Floats], tuple[Floats, Floats]]) -> Floats:
        """Features by main effects, in natural logs: those at which the cells are most alike.

        `logs` gives each value's log and its slope, for Newton's method. A cell counts by its precision, so a misfit is
        laid on one in which the feature is rare or erratic. On the others, ranks would magnify it.
        """
        sizes, features = np.bincount(self.codes), columns_of(block)
        places, shape = features * len(sizes) + self.codes[block.indices], (block.shape[1], len(sizes))
        centres = np.column_stack([np.bincount(self.codes, column) / sizes for column in self.columns.T])
        additive = np.column_stack([np.ones(len(sizes)), centres])
        saturated = np.linalg.pinv(np.column_stack([additive, centres.prod(axis=1)]))

        def cell_means(values: Floats) -> Floats:
            return np.bincount(places, values, np.prod(shape)).reshape(shape) / sizes

        effects, lowest, highest = np.zeros((3, shape[0], 2))
        for step in range(_ROUNDS):
            values, rises = logs(self._further(effects, features, block.indices))
            means, slopes = cell_means(values), cell_means(rises)
            if step == 0:
                squares = sizes * np.maximum(cell_means(values**2) - means**2, 0) + 2 * _HALF_A_READ**2
                weighted = additive.T * ((_HALF_A_READ - sizes * np.expm1(-means)) ** 2 / squares)[:, None]
                fitting = np.linalg.solve(weighted @ additive, weighted)[:, 1:]
            offsets = effects @ centres.T - _lowest(effects)[:, None]
            steepness = (slopes.sum(axis=1) + 1e-9) / (1e-9 - np.expm1(-means).sum(axis=1))
            # An empty cell has half a read. Counted after thinning, that keeps a feature that is wiped out from
            # starting over; counted before, it lends no support to the thinning itself.
            halves = _HALF_A_READ / sizes * np.array([np.ones(shape), np.exp(-offsets)])
            levels = offsets + np.log(np.expm1(means) + halves) / np.maximum(steepness, _LEAST_SLOPE)[:, None]
            full, fitted = levels[1] @ saturated.T, np.vecdot(fitting, levels[0, :, None])
            seen = _smaller_simple_effects(full)
            lowest, highest = np.minimum(lowest, seen), np.maximum(highest, seen)
            effects = np.clip(fitted, lowest - _MOST_UNSEEN, highest + _MOST_UNSEEN)
        return effects

    def _further(self, effects: Floats, features: Ints, samples: Ints) -> Floats:
        logs = _lowest(effects)[features]
        for effect, column in zip(effects.T, self.columns.T, strict=True):
            logs -= effect[features] * column[samples]
        return np.exp(logs)


def _smaller_simple_effects(coefficients: Floats) -> Floats:
    """From the intercept, the main effects and their product: what both ends of the other column show of each."""
    mains, product = coefficients[:, 1:3], coefficients[:, 3:]
    return np.sign(mains) * np.maximum(np.abs(mains) - np.abs(product) / 2, 0)


def _lowest(effects: Floats) -> Floats:
    return -np.abs(effects).sum(axis=1) / 2
