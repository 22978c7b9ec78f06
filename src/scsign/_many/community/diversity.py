"""Richness and Shannon's index at a depth that is common to the samples."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS, map_blocks
from scsign._infer.scores import Ratios
from scsign._infer.study import Comparison
from scsign._kernels.rarefaction import add_rarefied
from scsign._many.community.distances import floored
from scsign._types import Floats

_FAILED = 0.1  # of the shallowest group's median depth


def diversities(whole: Comparison, depth: int | None) -> tuple[Floats, Floats, int]:
    """Richness, Shannon's index and the depth, which by default all but failed samples reach. The others get NaN."""
    counts, design = whole.counts, whole.design
    depths = np.maximum(np.rint(counts.row_sums / counts.reads.unit), 1)
    if depth is None:
        least = _FAILED * min(np.median(depths[design.codes == code]) for code in range(len(design.levels)))
        depth = int(depths[depths >= least].min())
    keep = np.minimum(depth / depths, 1)
    ratios = replace(Ratios.plain(depths), reads=floored(counts.reads, keep), keep=keep)
    sums = partial(_rarefied, ratios=ratios, depths=depths, depth=float(depth))
    seen, reads, entropy = sum(map_blocks(sums, counts.table, n_jobs=whole.n_jobs, cells=SCAN_CELLS), np.zeros((3, 1)))
    reads = np.where(depths >= depth, np.maximum(reads, 1), np.nan)
    return seen + 0 * reads, np.log(reads) - entropy / reads, depth


def _rarefied(block: csc_array, *, ratios: Ratios, depths: Floats, depth: float) -> Floats:
    """Where the reads are only guessed, each feature has its own guess, which suits richness but distorts shares."""
    out, reads = np.zeros((3, len(depths))), ratios.in_reads(block)
    add_rarefied(block.indptr, block.indices, _whole(reads.data), depths, depth, ratios.floors(reads), out)
    if not ratios.reads.exact:
        shares, out[1:] = block.data / ratios.reads.unit[block.indices], 0
        for row, values in (1, shares), (2, shares * np.log(shares)):
            out[row] = np.bincount(block.indices, values, len(depths))
    return out


def _whole(reads: Floats) -> Floats:
    return np.maximum(np.rint(reads), 1)
