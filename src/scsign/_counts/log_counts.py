"""ln(count + 1) at matched depths."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.floors import Floor
from scsign._counts.main_effects import MainEffects
from scsign._counts.table import columns_of
from scsign._kernels.log_counts import thinned_logs
from scsign._kernels.thinning import MAX_POINTS
from scsign._types import Floats, Ints


@dataclass(frozen=True)
class LogCounts:
    """The expected ln(count + 1) of a block after thinning. Zeros stay zero, so it is as sparse as the counts."""

    values: csc_array
    noise: Floats
    """By feature: the variance that thinning would add to a value, averaged over the samples."""
    slope: Floats
    """By feature: how its mean follows log depth, from 0 if it is rare to 1 if it is abundant."""

    def dense(self) -> Floats:
        """Features by samples."""
        return self.values.T.toarray()


@dataclass(frozen=True)
class Thinning:
    """The chance that each sample keeps a read, and the count below which none is reported."""

    keep: Floats
    floor: Floor
    main_effects: MainEffects | None = None

    def by_feature(self, block: csc_array) -> Floats:
        """Features by samples: that chance, once an interaction's main effects are undone too."""
        if self.main_effects is None:
            return np.broadcast_to(self.keep, block.shape[::-1])
        return self.keep * self.main_effects.keep_rates(block, self.keep, self.floor.by_feature(block))


def log_counts(block: csc_array, thinning: Thinning | None) -> LogCounts:
    """Take logs, averaged over all the ways to thin each sample. None leaves counts as they are."""
    n_samples, n_features = block.shape
    if thinning is None:
        return LogCounts(block.log1p(), np.zeros(n_features), np.ones(n_features))
    keep = thinning.by_feature(block)[columns_of(block), block.indices]
    values, noise, slope, _ = thinned_moments(block, keep, thinning.floor.by_feature(block))
    return LogCounts(values, noise.sum(axis=0) / n_samples, slope.sum(axis=0) / n_samples)


def thinned_moments(block: csc_array, keep: Floats, floors: Ints) -> list[csc_array]:
    """The rows of `thinned_logs`, each in the shape of the block. `keep` has an entry for each stored count."""
    moments = np.empty((4, block.nnz))
    thinned_logs(
        block.data, keep, floors.repeat(np.diff(block.indptr)), np.empty(MAX_POINTS), np.empty(MAX_POINTS), moments
    )
    return [csc_array((row, block.indices, block.indptr), shape=block.shape) for row in moments]
