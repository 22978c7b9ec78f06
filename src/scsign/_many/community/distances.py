"""Distances between samples at matched depth, and what is read from them."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array, issparse
from scipy.sparse.linalg import eigsh

from scsign._counts.blocks import BLOCK_CELLS, map_blocks
from scsign._counts.depth import Reads
from scsign._counts.floors import Floor
from scsign._design.design import Design
from scsign._design.linear import membership, orthonormal_basis, residualize
from scsign._infer.scores import Ratios, room_for
from scsign._infer.study import Comparison
from scsign._infer.variance.regression import nuisance_basis
from scsign._kernels.overlaps import TILE, add_minima, thinned_points
from scsign._kernels.thinning import MAX_POINTS
from scsign._messages import NotEstimableError
from scsign._types import Floats, Ints


def floored(reads: Reads, keep: Floats) -> Reads:
    """A floor that is only guessed rises with the thinning, so that a table of equal depths is taken as it is."""
    floor = reads.floor
    guessed = floor.sure + round((floor.guessed - floor.sure) * (1 - np.quantile(keep, 0.25)))
    return replace(reads, floor=Floor(floor.sure, guessed))


def matched_distances(comparison: Comparison, ratios: Ratios, *, binary: bool) -> Floats:
    """Bray-Curtis on shares, or Jaccard if `binary`, from what two thinned samples are expected to have in common."""
    counts, n = comparison.counts, comparison.design.n_samples
    ratios = replace(ratios, reads=floored(ratios.reads, ratios.keep))
    minima = partial(_minima, ratios=ratios, per_total=1 / (ratios.keep * counts.row_sums), binary=binary)
    # Each block gives a matrix of all pairs, which is worth its time only if the block is not much smaller.
    blocks = map_blocks(minima, counts.table, n_jobs=comparison.n_jobs, cells=max(BLOCK_CELLS, n * n // 16))
    tiles, totals = next(blocks)
    for more_tiles, more_totals in blocks:
        tiles += more_tiles
        totals += more_totals
    shared = np.hstack(list(tiles))[:, :n]
    shared = shared + shared.T
    union = np.add.outer(totals, totals + 1e-300)
    union -= shared if binary else union / 2
    distances = np.subtract(1, np.divide(shared, union, out=shared), out=shared)
    np.fill_diagonal(distances, 0)
    return distances


def _minima(block: csc_array, *, ratios: Ratios, per_total: Floats, binary: bool) -> tuple[Floats, np.ndarray]:
    """Half of each pair's summed minima, as `add_minima` lays them out, and each sample's own sum."""
    (n, m), reads = block.shape, ratios.in_reads(block)
    ends, owners, outcomes = (
        np.empty(m, int),
        np.empty(MAX_POINTS * block.nnz, int),
        np.empty((2, MAX_POINTS * block.nnz)),
    )
    cells = block.indptr, block.indices, reads.data, block.data / reads.data * per_total[block.indices]
    thinned_points(*cells, ratios.keep, ratios.floors(reads), binary, *room_for(block)[1:], ends, owners, outcomes)
    tiles = np.zeros((-(-n // TILE), n, TILE))
    add_minima(ends, owners, outcomes, np.empty(TILE), tiles)
    return tiles, np.bincount(owners[: ends[-1]], outcomes[:, : ends[-1]].prod(axis=0), n)


def given_distances(matrix: Any, rows: Ints, name: str) -> Floats:
    """Those of some samples, from a matrix of `obsp`."""
    part = matrix[rows][:, rows]
    distances = np.array(part.toarray() if issparse(part) else part, dtype=float)
    problems = {
        "has missing or negative values": not (np.isfinite(distances) & (distances >= 0)).all(),
        "is mostly zeros, as a graph of neighbours is": 2 * np.count_nonzero(distances) < distances.size,
        "is not symmetric": not np.allclose(distances, distances.T, rtol=1e-5),
        "is not zero on its diagonal": distances.diagonal().max() > 1e-6 * distances.max(),
    }
    for problem in filter(problems.get, problems):
        raise ValueError(f"distance: obsp[{name!r}] {problem}. It must hold the distance between every two samples.")
    return distances


def inner_products(distances: Floats) -> Floats:
    """Gower's centred matrix, in place of the distances."""
    products = np.square(distances, out=distances)
    means = products.mean(axis=0)
    if means.max() < 1e-20:
        raise NotEstimableError("All distances between the samples are zero, so there is nothing to compare.")
    means -= means.mean() / 2
    products -= means
    products -= means[:, None]
    products *= -0.5
    return products


def residual_squares(products: Floats, basis: Floats) -> Floats:
    """Each row's squared length, once the orthonormal `basis` is fitted."""
    fitted = products @ basis
    return products.diagonal() - np.vecdot(2 * fitted - basis @ (basis.T @ fitted), basis)


def permanova(products: Floats, design: Design) -> tuple[float, float]:
    """The tested columns' R² and pseudo-F, given the covariates."""
    nuisance = nuisance_basis(design.covariates)
    tested = orthonormal_basis(residualize(design.positions, nuisance))
    explained, total = np.vdot(products @ tested, tested), products.trace()
    left = max(total - explained - np.vdot(products @ nuisance, nuisance), 1e-300)
    df = design.n_samples - nuisance.shape[1] - tested.shape[1]
    return float(explained / total), float(explained / tested.shape[1] / (left / df))


def dispersions(products: Floats, design: Design) -> Floats:
    """Each sample's distance to its fitted centroid, scaled up by as much as the fit is expected to have shrunk it.

    A centroid of few subjects lies nearer to their samples, the more so the more alike a subject's samples are.
    """
    basis = nuisance_basis(np.column_stack([design.flags if design.grouped else design.exposure, design.covariates]))
    squares, expected = residual_squares(products, basis), 1 - np.vecdot(basis, basis)
    if design.n_units < design.n_samples:
        members = membership(design.unit_codes)
        left = residualize(members.T.toarray(), basis)
        shared = np.vecdot(left, left)
        # The variances within and between subjects, by their moments.
        moments = [[expected.sum(), shared.sum()], [shared.sum(), np.square(members @ left).sum()]]
        within, between = np.linalg.lstsq(moments, [squares.sum(), np.vdot(products @ left, left)])[0].clip(1e-12)
        expected = (within * expected + between * shared) / (within + between)
    return np.sqrt(np.maximum(squares, 0) / np.maximum(expected, 1e-9))


def principal_coordinates(products: Floats, n_axes: int) -> tuple[Floats, Floats]:
    """Samples by axes, and each axis's share of the total variance. An axis points towards its longer tail."""
    start = np.random.default_rng(0).normal(size=len(products))
    variances, axes = eigsh(products, min(n_axes, len(products) - 1), which="LA", v0=start, tol=1e-10)
    variances, axes = np.maximum(variances[::-1], 0), axes[:, ::-1]
    return axes * np.copysign(np.sqrt(variances), (axes**3).sum(axis=0)), variances / products.trace()
