"""Ratios of winsorized means, which need no pseudocount and do not depend on depth."""

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logsumexp

from scsign._infer.study import Comparison
from scsign._infer.variance.slopes import Fit, SlopeModel
from scsign._kernels.sorting import WORK_ROWS
from scsign._kernels.winsorized import log_mean_pseudovalues
from scsign._types import Floats

_SLOPES = np.sinh(np.linspace(-3, 3, 41)) / 2


class MeanRatio:
    """Ready to be called on a block. Slopes are natural log fold changes along the model's column.

    A cell is a group, a group at a visit, or one side of a number. Within it each sample counts by its weight in the
    slope, which balances the covariates. A level that only lends its samples has two cells, by the sign of that weight.
    """

    def __init__(self, comparison: Comparison, model: SlopeModel, size_factors: Floats | None) -> None:
        """Without `size_factors`, values are amounts and not reads."""
        design, slope_weights = comparison.design, model.sample_weights.round(12)
        by_level = design.grouped or design.n_main_effects
        own = design.codes < comparison.hypothesis.own_cells.stop
        places = 3 * design.codes + ~own * np.sign(slope_weights) if by_level else np.sign(slope_weights)
        self._cells = cells = np.unique(places, return_inverse=True)[1]
        weights = np.abs(slope_weights) + 1e-12
        self._weights = weights = weights / np.bincount(cells, weights)[cells]
        self._coefficients, self._model = np.bincount(cells, slope_weights).round(9), model
        self._sides = np.sign(self._coefficients) * (np.bincount(cells, own) > 0)
        self._counted = size_factors is not None
        self._per_size = np.ones(len(cells)) if size_factors is None else 1 / size_factors
        depth = 1 if size_factors is None else size_factors / comparison.counts.reads.unit
        self._half_read = 0.5 * np.bincount(cells, weights**2) / np.bincount(cells, weights * depth)
        self._shown = None if by_level else self._slopes_shown(slope_weights)

    def __call__(self, block: csc_array) -> Fit:
        fit = self._fit(block)
        if self._shown is None:
            return fit
        rate = np.interp(fit["slope"], self._shown, np.gradient(_SLOPES, self._shown))
        within = np.clip(fit["slope"], self._shown[0], self._shown[-1])
        slope = np.interp(within, self._shown, _SLOPES) + rate * (fit["slope"] - within)
        return fit | {"slope": slope, "length": fit["length"] / rate}

    def _slopes_shown(self, slope_weights: Floats) -> Floats:
        """What the cells' means make of the `_SLOPES`. Along a skewed number, they overstate a rise."""
        position = slope_weights * self._model.length / (slope_weights @ slope_weights)  # given the covariates
        cells = [self._cells == cell for cell in range(len(self._coefficients))]
        means = [logsumexp(np.outer(_SLOPES, position[own]), b=self._weights[own], axis=1) for own in cells]
        return self._coefficients @ means / self._model.length

    def _fit(self, block: csc_array) -> Fit:
        (n, m), n_cells, sizes = block.shape, len(self._half_read), np.diff(block.indptr)
        read = np.ones(m)
        if not self._counted:  # the smallest amount stands for one read
            read[sizes > 0] = np.minimum.reduceat(block.data, block.indptr[:-1][sizes > 0])
        values, empty = np.empty((m, n)), np.empty((m, n_cells), dtype=bool)
        means = self._per_size, self._cells, self._weights, np.outer(read, self._half_read)
        room = np.empty((6, n_cells)), np.empty((2 + WORK_ROWS, sizes.max(initial=0) + 2), dtype=np.int64)
        log_mean_pseudovalues(block.indptr, block.indices, block.data, *means, *room, values, empty)
        return self._model.fit(values) | {
            # The log of half a read is as unsure as that of one.
            "noise": empty @ self._coefficients**2,
            "unbounded": np.column_stack([empty @ (self._sides > 0), empty @ (self._sides < 0)]),
        }
