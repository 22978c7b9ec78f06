"""Logs with gaps. The values that were seen give a slope, and the gaps correct it or, if they say more, replace it."""

from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.sparse import csc_array
from scipy.special import ndtri

from scsign._counts.blocks import BLOCK_CELLS
from scsign._counts.counts import Counts
from scsign._counts.depth import match_depths
from scsign._counts.scales import READS
from scsign._design.design import Design
from scsign._infer.detection import Detection, Sides
from scsign._infer.result import FOLD_CHANGES
from scsign._infer.study import Comparison
from scsign._infer.variance.incomplete import fit_known
from scsign._infer.variance.regression import t_pvalue, t_reach
from scsign._infer.variance.slopes import Fit, SlopeModel, robust_errors, standard_errors
from scsign._types import Flags, Floats, Ints

_GAPS_SHARE = 0.05  # of the test's level, which the gaps get where the values can be tested too
_CONVINCING = 0.01  # weaker evidence from the gaps would only put a vast estimate in the place of a sound one
_MISFIT = 0.25  # of the correction, since neither the logs nor the curves have quite the assumed shape
_MANY_GAPS = 50
_LEAST_Z = 0.05


@dataclass(frozen=True)
class PlainLogs:
    """From a block of values that are never thinned to their logs: features by samples, with NaN for the gaps."""

    logged: bool
    counted: bool
    loading: Floats
    """The log size factors, which are taken off."""
    limits: Floats
    """By sample: the log under which a value counts as a gap."""

    @classmethod
    def of(cls, counts: Counts, size_factors: Floats | None, matched: Design | None = None) -> "PlainLogs":
        """A well-loaded sample shows amounts that the others cannot, so a `matched` design gets one limit for all."""
        loading = np.zeros(len(counts.samples)) if size_factors is None else np.log(size_factors)
        loading, limits = loading - loading.mean(), np.full(len(loading), -np.inf)
        if matched is not None and counts.least_intensity:
            limits = np.log(counts.least_intensity / match_depths(np.exp(loading), matched).keep) - 1e-9
        return cls(counts.logged, counts.scale in READS, loading, limits)

    def take(self, samples: Flags) -> "PlainLogs":
        return replace(self, loading=self.loading[samples], limits=self.limits[samples])

    def __call__(self, block: csc_array) -> Floats:
        values = block.T.toarray()
        if not self.logged:
            values = np.log1p(values) if self.counted else np.log(np.where(values > 0, values, np.nan))
        return np.where(values < self.limits, np.nan, values) - self.loading

    def sides(self, logs: Floats, sides: Ints) -> Sides:
        """From what a call gave, and each sample's side."""
        members, seen = (sides[:, None] == [0, 1]).astype(float), ~np.isnan(logs)
        counts, sizes = seen @ members, np.tile(members.sum(axis=0), (len(logs), 1))
        levels = np.where(seen, logs + self.loading, 0) @ members / np.maximum(counts, 1)
        return Sides(counts, sizes, levels, self.loading @ members / sizes)

    def fit(self, block: csc_array, *, models: list[SlopeModel], sides: Ints) -> Fit:
        """Features by models: the fit of the values that were seen, that of the gaps, and the `Sides`."""
        logs, fits = self(block), []
        summary = self.sides(logs, sides)
        shared = {f"{own.name}_{side}": getattr(summary, own.name)[:, side] for own in fields(Sides) for side in (0, 1)}
        shared["n_seen"] = np.count_nonzero(~np.isnan(logs), axis=1)
        for model in models:
            gaps = model.fit(np.isnan(logs).astype(float))
            step = np.choose(sides + 1, [0.5, 0, 1]) @ model.sample_weights / model.length
            fit = {"gap_slope": gaps["slope"], "gap_se": robust_errors(gaps)[0], "side_slope": np.full(len(logs), step)}
            fits.append(fit_known(model, logs) | fit | shared)
        return {name: np.stack([own[name] for own in fits], axis=1) for name in fits[0]}


def has_enough(fit: Fit, contrast: Comparison) -> Flags:
    """Flag the features with three values, or two if a side is no larger. Fewer could show nothing."""
    return np.asarray(fit["n_seen"] >= min(3, contrast.hypothesis.sizes.min()))


def _sides_of(fit: Fit) -> Sides:
    """From one model's columns."""
    return Sides(*(np.column_stack([fit[f"{own.name}_{side}"] for side in (0, 1)]) for own in fields(Sides)))


@dataclass(frozen=True)
class Slopes:
    """One entry a feature. One that can be tested in neither way has an infinite `se`."""

    slope: Floats
    se: Floats
    df: Floats

    def fold_changes(self, to_log2: float, lacks: Flags) -> dict[str, Floats]:
        """The result columns. `lacks` flags the reference and the group where they leave a bound open."""
        change, se = to_log2 * self.slope, to_log2 * self.se
        reach = t_reach(se, self.df.round(2))
        bounds = np.where(lacks[::-1], [[-np.inf], [np.inf]], [change - reach, change + reach])
        return dict(zip(FOLD_CHANGES, [change, *bounds], strict=True)) | {"_log2fc_se": se, "_log2fc_df": self.df}


class Gaps:
    """What the gaps of one contrast say, from one model's columns of `PlainLogs.fit`."""

    def __init__(self, fit: Fit, contrast: Comparison) -> None:
        self._fit, self.sides = fit, _sides_of(fit)
        rates, design, hypothesis = self.sides.gap_rates, contrast.design, contrast.hypothesis
        censored = rates.any() and contrast.censors
        self.detection = Detection.of(self.sides) if censored else None
        self.excess = np.zeros(len(rates))
        """The group's share of gaps less the reference's, as far as no covariate explains that."""
        # Main effects, or levels that differ and cancel, change the gaps although the null hypothesis holds.
        mixed = design.n_main_effects or hypothesis.sums_differences
        self.compared = bool(censored and design.n_tested == 1 and not mixed)
        if self.compared:
            raw = rates[:, 1] - rates[:, 0]
            self.excess = np.clip(fit["gap_slope"] / fit["side_slope"], np.minimum(raw, 0), np.maximum(raw, 0)).round(9)
        units = [len(np.unique(design.unit_codes[contrast.sides == side])) for side in (0, 1)]
        self._units = np.clip(self.sides.size, 1, units).astype(int)

    def pvalues(self, features: Flags) -> Floats:
        """Of the `excess`, and 1 for the features that are not flagged."""
        found, wanted = np.ones(len(features)), np.flatnonzero(features & (self.excess != 0))
        if self.detection is None or not len(wanted):
            return found
        levels, n_chunks = self.sides.null_levels, 1 + 20 * len(wanted) * self._units.max() // BLOCK_CELLS
        for own in np.array_split(wanted, min(n_chunks, len(wanted))):
            found[own] = self.detection.pvalues(levels[own], self._units[own], self.excess[own])
        return found

    def overruling(self, pvalues: Floats) -> tuple[Flags, Floats]:
        """Flag where the gaps say more than the values' `pvalues`, which may be NaN, and give their normal deviates."""
        rate, alone = self.sides.gap_rates.mean(axis=1), np.isnan(pvalues)
        plain = self.excess**2 > 4 * rate * (1 - rate) * (1 / self._units).sum(axis=1)  # the rest stand no chance
        own = np.minimum(self.pvalues(alone | plain) / np.where(alone, 1, _GAPS_SHARE), 1)
        z = np.copysign(ndtri(np.maximum(own, 1e-300) / 2), -self.excess)
        return self.compared & (alone | (own < np.minimum(pvalues, _CONVINCING))), z

    def observed(self, variance: Floats) -> tuple[Floats, Floats, Floats]:
        """The corrected slope of the values, its standard error, and the factor that the correction's doubt adds.

        A feature may have a sharp limit of its own. So where the side with more gaps seems the higher, the full
        correction is in doubt, as far as the features together show the gaps to differ by more than chance.
        """
        fit, shown = self._fit, (self._fit["length"] > 0) & ~np.isnan(variance)
        slope, se, gaps = fit["slope"], np.where(shown, standard_errors(fit, variance), np.inf), fit["gap_slope"]
        if self.detection is None:
            return slope, se, np.ones(len(se))
        deficit, most = self.detection.deficits(self.sides, np.where(shown, variance, 0))
        slope, se = slope - deficit * gaps, np.hypot(se, deficit * fit["gap_se"])
        real = max(1 - np.square(fit["gap_se"]).sum() / (gaps @ gaps + 1e-12), 0)
        doubt = np.hypot(_MISFIT * deficit, real * (most - deficit) * np.clip(np.sign(gaps) * slope / se, 0, 1))
        return slope, se, np.hypot(1, doubt * gaps / se)

    def slopes(self, variance: Floats, df: Floats) -> Slopes:
        """From the variance of a row and its degrees of freedom, which are NaN where the values show none."""
        fit, (slope, se, widening) = self._fit, self.observed(variance)
        se = se * widening
        if self.detection is None:
            return Slopes(slope, se, df)
        # A feature that shows in a few of many runs is often a false match, whose spread the others cannot vouch for.
        lost, lent = self.sides.size.sum(axis=1) - self.sides.seen.sum(axis=1), np.maximum(df - fit["df"], 0)
        df = df - lent + lent / (1 + lent * lost * self.sides.gap_rates.mean(axis=1) ** 2 / _MANY_GAPS)
        wins, z = self.overruling(np.where(np.isfinite(se), t_pvalue(slope / se, df), np.nan))
        depth = np.choose((self.excess >= 0).astype(int), self.detection.depth(self.sides).T)
        depth = np.maximum(depth, 1e-3 * self.detection.spread) * fit["side_slope"]
        gap_se = np.abs(depth) * np.maximum(np.abs(self.excess), _LEAST_Z) / np.maximum(np.abs(z), _LEAST_Z)
        return Slopes(*np.where(wins, [-self.excess * depth + 0.0, gap_se, np.full(len(z), np.inf)], [slope, se, df]))
