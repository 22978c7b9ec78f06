"""From a block of reads to logs, and their slopes."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.log_counts import thinned_moments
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
    """The variance that a cell lost by being averaged over thinnings."""
    response: csc_array
    """Each cell's slope against log depth, from 0 for a zero to 1 for many reads."""
    keep: Floats
    """The chance to keep a read, by sample, or by feature and sample."""

    def fit(self, models: list[SlopeModel]) -> Fit:
        """Features by models. `response` is how much of a log fold change the slope shows.

        The noise is also given where it bears on the slope and on the pooled variance, each with the share
        of the reads that were `lost` there.
        """
        fits = [model.fit(self.values) for model in models]
        fit = {name: np.stack([own[name] for own in fits], axis=1) for name in fits[0]}
        sizes = np.abs([model.sample_weights for model in models]).T
        squares, ones = sizes**2, np.ones_like(fit["slope"])
        robust, pooled = self.noise.T @ squares, np.outer(self.noise.sum(axis=0), squares.mean(axis=0))
        # Noise counts where it lies, and at least in the pooled variance: the other samples still have theirs.
        return fit | {
            "noise": np.maximum(robust, pooled),
            "response": self.response.T @ (sizes / sizes.sum(axis=0)),
            "pooled_noise": pooled,
            "robust_noise": robust,
            "pooled_lost": ones * np.mean(1 - self.keep, axis=-1, keepdims=True),
            "robust_lost": ones * ((1 - self.keep) @ (squares / squares.sum(axis=0))),
        }


def matched_logs(block: csc_array, *, ratios: Ratios) -> Logs:
    """The expected ln(count + 1) at matched depth, less as much of the log size factor as the feature follows."""
    offsets, reads = ratios.offsets(block), ratios.in_reads(block)
    keep = ratios.keep[block.indices] * (offsets[columns_of(block), block.indices] if offsets.size else 1)
    logs, noise, response, crossing = thinned_moments(reads, keep, ratios.floors(reads))
    response.data += crossing.data
    values, depth = logs.T.toarray(), np.log(ratios.depth)
    values -= np.outer(response.mean(axis=0), depth - depth.mean())
    return Logs(values, noise, response, ratios.keep * offsets if offsets.size else ratios.keep)
