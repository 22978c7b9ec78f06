"""From a block of values to logs, and their slopes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.log_counts import thinned_moments
from scsign._counts.missing import below_the_least
from scsign._counts.table import columns_of
from scsign._infer.scores import Ratios
from scsign._infer.variance.slopes import Fit, SlopeModel
from scsign._types import Floats


@dataclass(frozen=True)
class Logs:
    """The natural logs of a block of features."""

    values: Floats
    """Features by samples."""
    noise: csc_array
    """The variance that a cell lost by being averaged over thinnings, or by being filled in."""
    response: csc_array | None = None
    """For reads: each cell's slope against log depth, from 0 for a zero to 1 for many reads."""

    def fit(self, models: list[SlopeModel]) -> Fit:
        """Features by models. `response` is how much of a log fold change the slope shows."""
        fits = []
        for model in models:
            squares, sizes = model.sample_weights**2, np.abs(model.sample_weights)
            # Noise counts where it lies, and at least in the pooled variance: the other samples still have theirs.
            noise = (self.noise.T @ np.column_stack([squares, np.full(len(squares), squares.mean())])).max(axis=1)
            response = np.ones(len(noise)) if self.response is None else self.response.T @ (sizes / sizes.sum())
            fits.append(model.fit(self.values) | {"noise": noise, "response": response})
        return {name: np.stack([fit[name] for fit in fits], axis=1) for name in fits[0]}


def fit_logs(block: csc_array, *, models: list[SlopeModel], to_logs: Callable[[csc_array], Logs]) -> Fit:
    """`Logs.fit` of a block."""
    return to_logs(block).fit(models)


def matched_logs(block: csc_array, *, ratios: Ratios) -> Logs:
    """The expected ln(count + 1) at matched depth, less as much of the log size factor as the feature follows."""
    offsets, reads = ratios.offsets(block), ratios.in_reads(block)
    keep = ratios.keep[block.indices] * (offsets[columns_of(block), block.indices] if offsets.size else 1)
    logs, noise, response, crossing = thinned_moments(reads, keep, ratios.floors(reads))
    response.data += crossing.data
    values, depth = logs.T.toarray(), np.log(ratios.depth)
    values -= np.outer(response.mean(axis=0), depth - depth.mean())
    return Logs(values, noise, response)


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
