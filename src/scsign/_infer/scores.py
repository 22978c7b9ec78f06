"""From a block of counts to ranks, signs or presence of their ratios to the frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.depth import Reads, match_depths
from scsign._counts.floors import Floor
from scsign._counts.main_effects import MainEffects
from scsign._counts.table import columns_of
from scsign._design.design import Design
from scsign._kernels.moments import curvature
from scsign._kernels.scores import CELL_ROWS, PRESENCE, RANKS, SIGNS, expected_scores
from scsign._kernels.sorting import WORK_ROWS
from scsign._kernels.thinning import MAX_POINTS
from scsign._types import Floats, Ints

KINDS = {"r": RANKS, "s": SIGNS, "presence": PRESENCE}
_MOST_UNITS = 10  # an abundant feature's smallest value is many reads
_FLOOR = 4


@dataclass(frozen=True)
class Scores:
    """The scores of a block of features."""

    values: Floats
    """Features by samples."""
    keep: Floats
    """By sample, or by feature and sample."""
    counting: Floats
    """The share of each feature's variance that is counting noise: near 1 if it is rare, near 0 if abundant."""
    null_variance: Floats
    """Of a score that was not thinned. For a rare feature, samples count by `Ratios.weight`."""
    pooled_variance: Floats
    sign: str

    @cached_property
    def curvature(self) -> Floats:
        """Their squares, less the part that follows the scores themselves."""
        curvature(self.values, found := np.empty_like(self.values))
        return found

    def missed_variance(self, weights: Floats) -> Floats:
        """How much more a weighted sum of scores varies under the null than their pooled variance suggests.

        An expected score varies less than an observed one. When a rare feature happens to be absent from the shallow
        samples, only the smoothed scores of the deep ones remain, and their variance would make chance look sure.
        """
        squares = weights**2
        modelled = self.null_variance * (squares.sum() - self.counting * ((1 - self.keep) @ squares))
        return modelled - self.pooled_variance * squares.sum()


@dataclass(frozen=True)
class DerivedScores(Scores):
    """Values that sum up many features. `sign` is "r" if they are made of ranks."""

    missed: Floats

    @classmethod
    def of(cls, values: Floats, sign: str, missed: Floats) -> "DerivedScores":
        unused = np.empty(0)
        return cls(values, unused, unused, unused, unused, sign, missed)

    def missed_variance(self, weights: Floats) -> Floats:
        return self.missed


class Scorer(Protocol):
    """What the sign tests need of `Ratios`, or of its like for intensities."""

    @property
    def depth(self) -> Floats: ...
    def scores(self, block: csc_array, *, sign: str) -> Scores: ...
    def logs(self, block: csc_array) -> Floats: ...


@dataclass(frozen=True)
class Ratios:
    """How each sample's values become ratios that can be compared across samples."""

    reads: Reads
    keep: Floats
    """The chance that a read survives depth matching."""
    depth: Floats
    """The size factor in reads, after depth matching."""
    weight: Floats
    """Each sample's weight in the variance of a rare feature: its share of the reads at its matched depth."""
    counted: bool = True
    """False for values that are not reads, and are never thinned."""
    main_effects: MainEffects | None = None
    logged: bool = False

    @classmethod
    def plain(cls, size_factors: Floats, main_effects: MainEffects | None = None, *, logged: bool = False) -> "Ratios":
        """Values over the size factors, as they are."""
        ones = np.ones(len(size_factors))
        return cls(Reads(ones), ones, size_factors.astype(float), ones, False, main_effects, logged)

    @classmethod
    def matched(cls, size_factors: Floats, reads: Reads, design: Design) -> "Ratios":
        """Thinned so that the frame has the same depth in all groups."""
        depth = size_factors / reads.unit
        found = match_depths(depth, design)
        return cls(reads, found.keep, found.keep * depth, found.weight, main_effects=MainEffects.of(design))

    def offsets(self, block: csc_array) -> Floats:
        """Features by samples: the further chance to keep a read that undoes an interaction's main effects, if any."""
        if self.main_effects is None or not self.counted:
            return np.empty((0, 0))
        reads = self.in_reads(block)
        return self.main_effects.keep_rates(reads, self.keep, self.floors(reads))

    def in_reads(self, block: csc_array) -> csc_array:
        """The block as numbers of reads. If those are not known, a feature's smallest value is taken as one."""
        if self.reads.exact and (self.reads.unit == 1).all():
            return block
        reads, sizes = block.data / self.reads.unit[block.indices], np.diff(block.indptr)
        if not self.reads.exact:
            least = np.minimum.reduceat(reads, block.indptr[:-1][sizes > 0])
            reads /= np.repeat(np.minimum(least, _MOST_UNITS), sizes[sizes > 0])
            reads *= 1 + 1e-10  # so that rounding error, and with it the unit, does not decide at one and a half
        return csc_array((reads, block.indices, block.indptr), shape=block.shape)

    def floors(self, reads: csc_array) -> Ints:
        """Each feature's, under which its reads count as none.

        A guess at the reads needs one to cover its error. That rises with the thinning, so that groups of equal depth
        lose nothing to it, and nor does a faint feature of the shallow samples.
        """
        if self.reads.exact:
            return self.reads.floor.by_feature(reads)
        guess = 1 + round(_FLOOR * (1 - np.quantile(self.keep, 0.25)))
        lost = np.bincount(columns_of(reads), 1 - self.keep[reads.indices], reads.shape[1])
        needed = 1 + np.rint(2 * _FLOOR * lost / np.maximum(np.diff(reads.indptr), 1)).astype(np.int64)
        return np.maximum(Floor(guessed=guess).by_feature(reads), np.minimum(needed, guess))

    def scores(self, block: csc_array, *, sign: str = "r") -> Scores:
        """Expected midranks between -1/2 and 1/2, or chances of lying above the median, or of being seen."""
        if self.main_effects is not None and not self.counted:
            block = self.main_effects.scaled(block, logged=self.logged)
        (n, m), offsets, reads = block.shape, self.offsets(block), self.in_reads(block)
        values, spreads = np.empty((m, n)), np.empty((3, m))
        cells, thinning = (
            (block.indptr, block.indices, reads.data),
            (self.keep, self.weight, offsets, self.floors(reads)),
        )
        expected_scores(*cells, *thinning, 1 / self.depth, KINDS[sign], *room_for(block), values, spreads)
        keep = self.keep * offsets if offsets.size else self.keep
        return Scores(values, keep, spreads[0], spreads[1], spreads[2], sign)

    def logs(self, block: csc_array) -> Floats:
        """Features by samples: rough logs of the ratios, with one read added, or a zero at half the least amount."""
        if self.counted:
            ratios = self.in_reads(block).T.toarray()
            ratios *= self.keep / self.depth
            ratios += 1 / self.depth
            return np.log(ratios, out=ratios)
        values = block.T.toarray()
        if self.logged:
            return values
        return np.log(np.maximum(values, values.min(axis=1, keepdims=True, where=values > 0, initial=np.inf) / 2))


def room_for(block: csc_array) -> tuple[Floats, Floats, Ints]:
    """Room for the kernels to score any one feature of a block."""
    count = np.diff(block.indptr).max(initial=0)
    most = MAX_POINTS * count + 2
    return np.empty((CELL_ROWS, count)), np.empty((2, most)), np.empty((3 + WORK_ROWS, most), dtype=np.int64)
