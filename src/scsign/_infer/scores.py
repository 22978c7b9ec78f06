"""From a block of counts to ranks, signs or presence of their ratios to the frame."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.alignment import NOTHING_UNDONE, Alignment, Undone
from scsign._counts.depth import Reads, peers
from scsign._design.design import Design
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
    """Of a score that was not thinned. For a rare feature, samples count by `Ratios.say`."""
    pooled_variance: Floats
    sign: str

    def missed_variance(self, weights: Floats) -> Floats:
        """How much more a weighted sum of scores varies under the null than their pooled variance suggests.

        An expected score varies less than an observed one. When a rare feature happens to be absent from the shallow
        samples, only the smoothed scores of the deep ones remain, and their variance would make chance look sure.
        """
        squares = weights**2
        modelled = self.null_variance * (squares.sum() - self.counting * ((1 - self.keep) @ squares))
        return modelled - self.pooled_variance * squares.sum()


@dataclass(frozen=True)
class Ratios:
    """How each sample's values become ratios that can be compared across samples."""

    reads: Reads
    keep: Floats
    """The chance that a read survives depth matching."""
    depth: Floats
    """The frame's level in reads, after depth matching."""
    say: Floats
    """Each sample's weight in the variance of a rare feature: its share of the reads at its matched depth."""
    counted: bool = True
    """False for values that are not reads, and are never thinned."""
    alignment: Alignment | None = None
    logged: bool = False

    @classmethod
    def plain(cls, level: Floats, alignment: Alignment | None = None, *, logged: bool = False) -> "Ratios":
        """Values over the frame's level, as they are."""
        ones = np.ones(len(level))
        return cls(Reads(ones), ones, level.astype(float), ones, False, alignment, logged)

    @classmethod
    def matched(cls, level: Floats, reads: Reads, design: Design) -> "Ratios":
        """Thinned so that the frame has the same depth in all groups."""
        found = peers(level / reads.unit, design)
        return cls(reads, found.keep, found.keep * level / reads.unit, found.say, alignment=Alignment.of(design))

    def aligned(self, block: csc_array) -> tuple[csc_array, Undone]:
        """The block to score, and the thinning that undoes the main effects of an interaction."""
        if self.alignment is None:
            return block, NOTHING_UNDONE
        if not self.counted:
            return self.alignment.of_values(block, logged=self.logged)
        reads, floor = self.in_reads(block)
        return block, self.alignment.of_reads(reads, self.keep, floor)

    def in_reads(self, block: csc_array) -> tuple[csc_array, int]:
        """The block as numbers of reads, and the floor of `countable`."""
        data, floor = self.countable(block)
        return csc_array((data / self.reads.unit[block.indices], block.indices, block.indptr), shape=block.shape), floor

    def scores(self, block: csc_array, undone: Undone = NOTHING_UNDONE, *, sign: str = "r") -> Scores:
        """Expected midranks between -1/2 and 1/2, or chances of lying above the median, or of being seen."""
        n, m = block.shape
        values, spreads = np.empty((m, n)), np.empty((3, m))
        data, floor = self.countable(block)
        thinning = 1 / self.reads.unit, self.keep, self.say, undone.keep, floor, 1 / self.depth
        expected_scores(block.indptr, block.indices, data, *thinning, KINDS[sign], *score_work(block), values, spreads)
        keep = self.keep * undone.keep if undone.keep.size else self.keep
        return Scores(values, keep, spreads[0], spreads[1], spreads[2], sign)

    def countable(self, block: csc_array) -> tuple[Floats, int]:
        """The block's values in units that stand for whole reads, and the floor under which they count as none.

        If those units are not known, a feature's smallest value is taken as one of its reads, and the floor covers the
        error in that. It rises with the thinning, so that groups of equal depth lose nothing to it.
        """
        if self.reads.exact:
            return block.data, self.reads.floor
        sizes = np.diff(block.indptr)
        least = np.minimum.reduceat(block.data / self.reads.unit[block.indices], block.indptr[:-1][sizes > 0])
        floor = 1 + round(_FLOOR * (1 - np.quantile(self.keep, 0.25)))
        return block.data / np.repeat(np.minimum(least, _MOST_UNITS), sizes[sizes > 0]), floor


def score_work(block: csc_array) -> tuple[Floats, Floats, Ints]:
    """Room for the kernels to score any one feature of a block."""
    count = np.diff(block.indptr).max(initial=0)
    most = MAX_POINTS * count + 2
    return np.empty((CELL_ROWS, count)), np.empty((2, most)), np.empty((3 + WORK_ROWS, most), dtype=np.int64)
