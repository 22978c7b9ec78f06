"""One permutation test of three statistics: for many small changes, for a few large ones, and of the distances.

Each divides by the variance that the rows show under that permutation's own weights, as Welch's test does. Otherwise
a small group that varies more, or that was not thinned, would pass for a different one.
"""

from functools import partial

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import BLOCK_CELLS, map_blocks
from scsign._design.linear import residualize
from scsign._infer.permutations import permuted_directions
from scsign._infer.scores import Ratios
from scsign._infer.study import Comparison
from scsign._infer.variance.slopes import SlopeModel
from scsign._many.community.distances import residual_squares
from scsign._types import Floats

# Single precision halves the time of the products, and statistics that differ only by its rounding tie.
_LARGEST_EXPONENT, _TIED = 60.0, 1e-5


def composition_pvalues(
    contrast: Comparison, ratios: Ratios, products: Floats, n_permutations: int, seed: int
) -> tuple[float, float]:
    """The joint p-value, and that of PERMANOVA under the same permutations."""
    design, units = contrast.design, contrast.units
    model = SlopeModel(design.exposure[:, 0], design.covariates, units)
    products = units.rows(units.rows(products).T)
    squares = residual_squares(products, model.nuisance)
    weights = permuted_directions(model, design, squares, n_permutations, np.random.default_rng(seed))
    explained = np.vecdot(weights @ (products / squares.sum()).astype(np.float32), weights)
    squared = np.square(weights)

    sums = partial(_rank_sums, ratios=ratios, model=model, weights=weights, squared=squared)
    table = contrast.counts.table.take(features=contrast.testable())
    cells = BLOCK_CELLS * design.n_samples // max(design.n_samples, min(len(weights), 1000))
    observed, expected, large = sum(map_blocks(sums, table, n_jobs=contrast.n_jobs, cells=cells), np.zeros((3, 1)))
    statistics = [observed / (expected + 1e-300), large]
    if not design.n_main_effects:  # distances are not additive, so two main effects would pass for an interaction
        statistics.append(explained / np.maximum(squared @ (squares / squares.sum()).astype(np.float32), 1e-30))
    joint = np.sum([1 / _pvalues(own) for own in statistics], axis=0)
    return _pvalues(joint)[0], _pvalues(explained)[0]


def _rank_sums(block: csc_array, *, ratios: Ratios, model: SlopeModel, weights: Floats, squared: Floats) -> Floats:
    """For each permutation, over the features: the squared slopes, their variances, and exp(z² / 2)."""
    scores, units = ratios.scores(block), model.units
    residuals = residualize(units.rows(scores.values.T), model.nuisance).astype(np.float32)
    slopes, variances = np.square(weights @ residuals), squared @ np.square(residuals)
    sums = [slopes.sum(axis=1), variances.sum(axis=1)]
    # Expected scores lack the noise of thinning. One more sample at the top keeps a feature of few reads in check.
    noise = np.maximum(scores.null_variance - scores.pooled_variance, 0) + 0.25 / block.shape[0]
    noise = noise.astype(np.float32)
    variances += noise if units.weights is None else np.outer(squared @ units.weights.power(2).sum(axis=1), noise)
    slopes /= variances
    slopes *= 0.5
    return np.array([*sums, np.exp(np.minimum(slopes, _LARGEST_EXPONENT, out=slopes), out=slopes).sum(axis=1)])


def _pvalues(statistics: Floats) -> Floats:
    """Each one's among them all."""
    below = np.searchsorted(np.sort(statistics), statistics - _TIED * np.abs(statistics))
    return (len(statistics) - below) / len(statistics)
