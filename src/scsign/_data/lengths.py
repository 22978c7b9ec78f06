"""`layers["effective_length"]`: which tables it corrects."""

from dataclasses import replace
from functools import partial

import numpy as np
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.counts import Counts
from scsign._counts.lengths import LENGTHS, at_mean_lengths, total_keeping_factors
from scsign._counts.matrices import open_table
from scsign._counts.profile import Profile
from scsign._counts.table import Table
from scsign._data.container import matrix


def open_lengths(adata: AnnData) -> Table:
    """Of all samples and features."""
    return open_table(matrix(adata, LENGTHS))


def follows_length(profile: Profile, layer: str | None) -> bool:
    """Whether the values are reads, and not such as TPM, which would be corrected twice.

    Estimated reads with few whole numbers pass for relative abundances. They are in `X`, with sums that vary.
    """
    if profile.scale == scales.RELATIVE and layer is None:
        sums = profile.row_sums[profile.row_sums > 0]
        return bool(np.ptp(sums) > 1e-3 * sums.max())
    return profile.scale in scales.READS


def length_corrected(adata: AnnData, counts: Counts, *, compositional: bool) -> Counts:
    """Its scale, reads and totals stay those of the table as it was sequenced.

    Values that are not taken as shares have no total to keep, and keeping one would tie each feature to the others.
    """
    lengths, totals = open_lengths(adata), np.maximum(counts.totals, counts.row_sums)
    factors = total_keeping_factors(counts.table, lengths, totals) if compositional else np.ones(len(totals))
    corrected = partial(at_mean_lengths, lengths=lengths, factors=factors, whole=counts.scale == scales.COUNTS)
    incomplete = counts.incomplete and corrected(counts.incomplete)
    return replace(counts, table=corrected(counts.table), incomplete=incomplete, length_factors=factors)
