"""Intensities, whose zeros and NaN mean that a feature was not detected: telling them, and reading them as amounts."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array, diags_array

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.loading import loading_of
from scsign._counts.logarithms import Logarithm, feature_moments
from scsign._counts.missing import missing_as_zeros
from scsign._counts.profile import Profile, is_constant
from scsign._counts.scales import RELATIVE
from scsign._counts.table import Table
from scsign._types import Flags, Ints

_TOO_ALIKE = 0.4  # counts that are sometimes zero have logs with a standard deviation of 0.45 or more
_HIGH_END = 0.04  # the lowest thousandth of the values, over their median
_FILTERED = 0.7  # of a whole, which the fullest sample keeps when rare features are dropped


def holds_intensities(table: Table, profile: Profile, *, has_nan: bool, n_jobs: int | None) -> bool:
    """Amounts that are no reads, with NaN or with zeros that the other values stop far above.

    Among shares of a whole, zeros are usual and NaN may come from joining tables, so NaN and the spread must agree.
    """
    n_samples, seen = np.count_nonzero(profile.row_sums), profile.seen[profile.seen > 0]
    gapped = (profile.seen > 0) & (profile.seen < n_samples)
    if profile.unframed_scale != RELATIVE or profile.counted or not (has_nan or gapped.any()):
        return False
    fullest = profile.row_sums.max()
    if is_constant(profile.row_sums) or any(_FILTERED < fullest / whole < 1.005 for whole in (1, 100)):
        return has_nan and _too_alike(table, profile, gapped, n_jobs)
    # Reads end high only where most values are a few reads, and then most cells are zero.
    dense = 2 * seen.sum() > n_samples * len(seen)
    return has_nan or (dense and (profile.whole or _ends_high(table))) or _too_alike(table, profile, gapped, n_jobs)


def _too_alike(table: Table, profile: Profile, gapped: Flags, n_jobs: int | None) -> bool:
    """Whether the features that have zeros vary too little for counting to have given those."""
    if not (usable := gapped & (profile.seen >= max(2, np.count_nonzero(profile.row_sums) / 2))).any():
        return False
    scaling = diags_array(1 / loading_of(table))
    found = feature_moments(table.take(features=usable).mapped(lambda block: csc_array(scaling @ block)), n_jobs)
    df = found["n"] - 1  # the median of a variance is Wilson and Hilferty's
    spread = np.median(found["log_sd"] * np.sqrt((df + 1) / df / (1 - 2 / (9 * df)) ** 3))
    return bool(spread < _TOO_ALIKE)


def _ends_high(table: Table) -> bool:
    values = np.concatenate([block.data.astype(np.float32) for block in table.blocks(SCAN_CELLS)])
    lowest, median = np.quantile(values, [0.001, 0.5])
    return bool(lowest > _HIGH_END * median)


def as_amounts(table: Table, logarithm: Logarithm | None) -> Table:
    """With zeros where nothing was detected. Among logs that are otherwise positive, zero stands for that too."""
    if logarithm is None:
        return missing_as_zeros(table)
    signed = any(((block.data < 0) & np.isfinite(block.data)).any() for block in table.blocks(SCAN_CELLS))

    def source(rows: Ints, columns: Ints) -> csc_array:
        logs = table.source(rows, columns).toarray().astype(float)
        return csc_array(np.where(np.isnan(logs) | ((logs == 0) & (not signed)), 0, logarithm.base**logs))

    return replace(table, source=source)


def least_detected(amounts: Table) -> float:
    """The smallest amount, or 0 if no feature is seen in only some of the samples."""
    least, gapped = np.inf, False
    for block in amounts.blocks(SCAN_CELLS):
        least, gapped = (
            min(least, block.data.min(initial=np.inf)),
            gapped or (np.diff(block.indptr) % block.shape[0]).any(),
        )
    return float(least) if gapped else 0.0


def zeros_as_missing(table: Table) -> Table:
    """For leaving out what was not detected."""

    def source(rows: Ints, columns: Ints) -> csc_array:
        values = table.source(rows, columns).toarray()
        return csc_array(np.where(values == 0, np.nan, values))

    return replace(table, source=source)
