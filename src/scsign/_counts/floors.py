"""The smallest count that a table reports in full. Denoisers and filters turn smaller ones into zeros."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.table import columns_of
from scsign._types import Floats, Ints

SMALL_COUNTS = 100
"""A histogram has a bin for each count from 0 up to this, whose own bin takes all larger ones."""
_SOFT_FLOOR = 10
_MOST_CENSORED = 0.1


@dataclass(frozen=True)
class Floor:
    """Fewer reads than this count as none, before thinning and after it."""

    sure: int = 1
    """No smaller count is reported, in some group at least."""
    guessed: int = 1
    """Smaller ones seem to be reported only in part."""

    @classmethod
    def of(cls, histogram: Floats) -> "Floor":
        """Where zero is the commonest count, sampling makes 1 the next, and each larger one rarer.

        A gap shows a floor, and a slow rise a soft one, which is followed only as far as it costs little data.
        """
        small = histogram[1:-1]
        most = small.max()
        if histogram[0] < most:
            return cls()
        peak, lowest = np.argmax(small + 3 * np.sqrt(most) >= most), np.argmax(small > 0)
        affordable = np.sum(small.cumsum() <= _MOST_CENSORED * histogram[1:].sum())
        return cls(1 + int(min(peak, lowest)), 1 + int(min(peak, max(lowest, min(affordable, _SOFT_FLOOR - 1)))))

    @classmethod
    def highest(cls, floors: Iterable["Floor"]) -> "Floor":
        """Of several groups. If all seem to have one floor, a stray count under it is no sign that they differ."""
        sure, guessed = zip(*((own.sure, own.guessed) for own in floors), strict=True)
        return cls(min(sure) if min(guessed) >= max(sure) else max(sure), max(guessed))

    def by_feature(self, reads: csc_array) -> Ints:
        """A guess is no higher than a feature's usual count, so that it wipes none out."""
        if self.guessed == self.sure:
            return np.full(reads.shape[1], self.sure)
        sums = np.bincount(columns_of(reads), np.minimum(np.rint(reads.data), 2 * self.guessed), reads.shape[1])
        return np.clip(sums // np.maximum(np.diff(reads.indptr), 1), self.sure, self.guessed).astype(np.int64)


def count_bins(reads: Floats) -> Ints:
    """The bin of each non-zero value."""
    return np.clip(reads + 0.5, 1, SMALL_COUNTS).astype(int)
