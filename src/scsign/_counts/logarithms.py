"""Telling logs from amounts by evidence that has no unit, and undoing them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import SCAN_CELLS, map_features
from scsign._counts.scales import LOGGED, RELATIVE, UNSURE
from scsign._counts.table import Table, columns_of
from scsign._types import Floats

# The largest value over the mean one. Few tables of logs pass the first, and none the second.
WIDE, VERY_WIDE = 15, 100
_STEEP, _SKEWED = 0.7, 0.3  # of the slope and the skewness that log-normal amounts have
_ALL_FEATURES = 20
_NARROW = 0.15
LARGEST_LOG = 100


@dataclass(frozen=True)
class Logarithm:
    """How a table's values were logged."""

    base: float
    plus_one: bool = False

    @classmethod
    def noted_in(cls, uns: Mapping[str, Any]) -> "Logarithm | None":
        """By scanpy, which does not say of which layer."""
        return cls(float(uns["log1p"].get("base") or np.e), True) if isinstance(uns.get("log1p"), Mapping) else None

    def undo(self, block: csc_array) -> csc_array:
        with np.errstate(over="ignore"):
            if self.plus_one:
                return (block * np.log(self.base)).expm1()
            return csc_array(self.base ** block.toarray())


def scale_by_spread(table: Table, n_jobs: int | None) -> str:
    """Amounts span a wide range, vary in proportion to their mean, and are skewed to the right. Logs do none of these.

    Among zeros, only the higher half of the features can speak for amounts: logs of one plus a little behave as those.
    """
    found = feature_moments(table, n_jobs)
    usable = np.flatnonzero((found["n"] > 2) & (found["log_sd"] > 1e-9))
    means, sds = found["mean"], found["sd"]
    overall, overall_error = _slope(means[usable], sds[usable])
    higher = np.sort(means[usable])[-max(_ALL_FEATURES, len(usable) // 2) :]
    usable = usable[means[usable] >= higher.min(initial=np.inf)]
    slope, error = _slope(means[usable], sds[usable])
    n, sd, log_mean, log_sd = (found[name][usable] for name in ("n", "sd", "log_mean", "log_sd"))
    # Box and Cox's log likelihood ratio for taking logs: 3/4 of `log_sd` squared if that is right, less that if not.
    gains = np.log(sd / log_sd) - log_mean
    z = np.sum(gains / log_sd * np.sqrt(n / 1.5)) / np.sqrt(max(len(n), 1))
    skewed = z > 2 and gains.sum() > _SKEWED * 0.75 * np.square(log_sd).sum()

    wide = found["most"].max() * found["n"].sum() > WIDE * (found["n"] @ found["mean"])
    # Values that differ so little, within features and between them, are hardly ever amounts.
    narrow = not len(n) or (np.median(log_sd) < _NARROW and np.ptp(found["log_mean"][found["n"] > 0]) < 0.7)
    complete = (found["n"] == table.shape[0]).all()
    steep = (slope - 3 * error > _STEEP and z > -2) or (complete and overall - 3 * overall_error > _STEEP)
    flat = min(slope + 2 * error, overall + 2 * overall_error) < _STEEP
    if (wide and slope + 2 * error > _STEEP) or (
        not narrow and not flat and (steep or (skewed and slope > _STEEP and z + slope / error > 5))
    ):
        return RELATIVE
    # A size never overrules this evidence, but values too large to be logs settle what it leaves open.
    small = found["most"].max() < LARGEST_LOG
    if not wide and (flat or narrow or n @ gains < -3):
        return LOGGED if small else UNSURE
    return UNSURE if small else RELATIVE


def feature_moments(table: Table, n_jobs: int | None) -> dict[str, Floats]:
    """Of each feature's non-zero values."""
    return map_features(_moments, table, n_jobs=n_jobs, cells=SCAN_CELLS)


def _moments(block: csc_array) -> dict[str, Floats]:
    features, n = columns_of(block), np.diff(block.indptr)
    found = {"n": n.astype(float), "most": np.full(len(n), block.data.max(initial=0))}
    for prefix, values in ("", block.data), ("log_", np.log(block.data)):
        found[f"{prefix}mean"] = means = np.bincount(features, values, len(n)) / np.maximum(n, 1)
        found[f"{prefix}sd"] = np.sqrt(
            np.bincount(features, (values - means[features]) ** 2, len(n)) / np.maximum(n, 1)
        )
    return found


def _slope(means: Floats, sds: Floats) -> tuple[float, float]:
    """Of the log of one on the log of the other, with its standard error."""
    if len(means) < 3:
        return 1.0, np.inf
    x, y = (logs - logs.mean() for logs in (np.log(means), np.log(sds)))
    if (squares := x @ x) < 1e-12:  # as when each feature was divided by its mean
        return 1.0, np.inf
    slope = x @ y / squares
    return slope, np.sqrt(np.square(y - slope * x).sum() / (len(x) - 2) / squares) + 1e-9
