"""From a block of values to the logs that the linear model is fitted to."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.gaps import below_the_least
from scsign._counts.log_counts import thinned_moments
from scsign._counts.table import columns_of
from scsign._infer.scores import Ratios
from scsign._types import Floats


@dataclass(frozen=True)
class Logs:
    """The natural logs of a block of features."""

    values: Floats
    """Features by samples."""
    noise: csc_array
    """The variance that a cell lost by being averaged over thinnings, or by being filled in."""
    counted: tuple[csc_array, csc_array] | None = None
    """For reads: each cell's ln(count + 1) before the frame was taken off, and its slope against log depth."""


def matched_logs(block: csc_array, *, ratios: Ratios) -> Logs:
    """The expected ln(count + 1) at matched depth, less as much of the frame's log level as the feature follows."""
    undone, (reads, floor) = ratios.aligned(block)[1], ratios.in_reads(block)
    keep = ratios.keep[block.indices] * (undone.keep[columns_of(block), block.indices] if undone.keep.size else 1)
    logs, noise, slopes, crossing = thinned_moments(reads, keep, floor)
    slopes.data += crossing.data
    values, depth = logs.T.toarray(), np.log(ratios.depth)
    values -= np.outer(slopes.mean(axis=0), depth - depth.mean())
    return Logs(values, noise, (logs, slopes))


def plain_logs(block: csc_array, *, logged: bool, counted: bool) -> Logs:
    """Without a frame. A value that is missing, or a zero among intensities, lies under the feature's others."""
    values = block.T.toarray()
    if counted and not logged:
        values = np.log1p(values)
    elif not logged:
        values = np.log(np.where(values > 0, values, np.nan))
    if not (gaps := np.isnan(values)).any():
        return Logs(values, csc_array(block.shape))
    filled, variance = below_the_least(values)
    return Logs(filled, csc_array(gaps.T * variance))
