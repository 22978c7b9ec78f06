"""The sign tests of intensities: scores of the values that were seen, and the gaps where they say more."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import logit, ndtr, ndtri
from scipy.stats import rankdata

from scsign._counts.blocks import map_features
from scsign._design.linear import unit_means, without
from scsign._infer.censoring import Gaps, PlainLogs, Slopes, has_enough
from scsign._infer.detection import Detection, Sides
from scsign._infer.scores import Scores
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison
from scsign._infer.variance.incomplete import KnownRows
from scsign._infer.variance.regression import nuisance_basis
from scsign._infer.variance.slopes import direction_models
from scsign._infer.variance.units import units_of_samples
from scsign._types import Flags, Floats

_PER_SD = {"r": 0.28, "s": 0.4}  # how much a score rises with a normal log
_ROUNDS = 8


@dataclass(frozen=True)
class IntensityRatios:
    """A `Scorer` in which a gap scores what the covariates and its subject predict, less what censoring implies."""

    comparison: Comparison
    to_logs: PlainLogs
    detection: Detection | None

    @property
    def depth(self) -> Floats:
        return np.ones(self.comparison.design.n_samples)

    def logs(self, block: csc_array) -> Floats:
        return self._filled(self.to_logs(block))

    def scores(self, block: csc_array, *, sign: str) -> Scores:
        logs, design = self.to_logs(block), self.comparison.design
        seen = ~np.isnan(logs)
        values = seen.astype(float)
        if sign != "presence":
            aligned = logs
            if design.n_main_effects:  # ranks are not linear in them
                rows = KnownRows(units_of_samples(design), seen)
                aligned = without(rows(logs), rows.basis([*nuisance_basis(design.main_effects).T])[0])
            ranks = rankdata(np.where(seen, aligned.round(9), np.inf), axis=1)
            values = (ranks - 0.5) / np.maximum(seen.sum(axis=1, keepdims=True), 1) - 0.5
            values = self._filled(np.where(seen, values if sign == "r" else (np.sign(values) + 1) / 2, np.nan))
            values -= ~seen * _PER_SD[sign] * self._deficit(logs)[:, None]
            values = values - values.mean(axis=1, keepdims=True) if sign == "r" else values.clip(0, 1)
        variance = values.var(axis=1)
        return Scores(np.ascontiguousarray(values), self.depth, np.zeros(len(values)), variance, variance, sign)

    def _deficit(self, logs: Floats) -> Floats:
        """In standard deviations, and as far as the values that were seen bear on the slope."""
        if self.detection is None:
            return np.zeros(len(logs))
        sides, codes = self.to_logs.sides(logs, self.comparison.sides), self.comparison.design.flags
        seen, values = ~np.isnan(logs), np.nan_to_num(logs)
        counts = seen @ codes
        means = values @ codes / np.maximum(counts, 1)
        squares = np.vecdot(np.square(values - means @ codes.T), seen)
        variance = squares / np.maximum(counts.sum(axis=1) - np.count_nonzero(counts, axis=1), 1) + 1e-12
        return self.detection.deficits(sides, variance)[0] / np.sqrt(variance) * seen_share(sides)

    def _filled(self, values: Floats) -> Floats:
        design, seen = self.comparison.design, ~np.isnan(values)
        basis, filled = nuisance_basis(design.covariates), np.where(seen, values, 0)
        fitted = filled.sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
        for _ in range(_ROUNDS if (design.covariates.size or design.nesting) and not seen.all() else 0):
            filled = np.where(seen, values, fitted)
            fitted = filled @ basis @ basis.T
            fitted += unit_means((filled - fitted).T, design.nesting[-1]).T if design.nesting else 0
        return np.where(seen, values, fitted)


def seen_share(sides: Sides) -> Floats:
    """The share of a difference between the sides that is left in scores whose gaps are tied."""
    return np.prod(1 - sides.gap_rates, axis=1) * sides.size.sum(axis=1) / np.maximum(sides.seen.sum(axis=1), 1)


class Censored:
    """The logs of one contrast's features, which give the detection limit and the fold changes."""

    def __init__(self, contrast: Comparison, frame: Frame, features: Flags) -> None:
        self._contrast, self._frame, self._features = contrast, frame, features
        self._to_logs = PlainLogs.of(contrast.counts, frame.size_factors, contrast.design)
        models = direction_models(contrast.design, contrast.units)[:1]
        slopes = partial(self._to_logs.fit, models=models, sides=contrast.sides)
        found = map_features(slopes, contrast.counts.table.take(features=features), n_jobs=contrast.n_jobs)
        self._fit = fit = {name: values[:, 0] for name, values in found.items()}
        self._variance = np.where(fit["df"] > 0, np.maximum(fit["variance"], fit["robust_variance"]), np.nan)
        self._gaps = Gaps(self._fit, contrast)

    def ratios(self, part: Comparison) -> IntensityRatios:
        """For the contrast or, if gaps are omitted, for some of its samples, whose values come normalised."""
        to_logs = PlainLogs.of(part.counts, None) if part.omits_missing else self._to_logs
        return IntensityRatios(part, to_logs, self._gaps.detection)

    def completed(self, found: dict[str, Any], fitted: Flags, *, sign: str) -> tuple[dict[str, Any], Flags]:
        """What `DefaultTest` gave for the `fitted` features, with the gaps, and flags for too few values."""
        fit, gaps, own, design = self._fit, self._gaps, fitted[self._features], self._contrast.design
        shown = (fit["length"] > 0) & (fit["df"] > 0) & (sign != "presence")
        widening = gaps.observed(self._variance)[2][own]
        found = found | {"z": found["z"] / widening, "se": found["se"] * widening}
        pvalues = np.full(len(own), np.nan)
        pvalues[own] = np.where(shown[own], 2 * ndtr(-np.abs(found["z"])), np.nan)
        wins, z = (values[own] for values in gaps.overruling(pvalues))
        wins &= ~found["constant"] | (gaps.excess[own] != 0)
        largest = -ndtri(self._contrast.units.smallest_pvalue / 2)  # ranks could show no more
        z = np.copysign(np.clip(np.abs(z), 1e-3, max(largest, 1e-3)), z)
        # As if the gaps ranked lowest and the values were alike, with one pair that shows no effect.
        pairs = np.prod(self._contrast.hypothesis.sizes)
        odds = logit(0.5 + np.maximum(np.abs(gaps.excess[own]), 1e-6) / 2 * pairs / (pairs + 1))
        odds *= fit["side_slope"][own] * found["scale"] / 2
        se = found["se"]
        if not self._contrast.omits_missing and sign != "presence":
            se = se / np.maximum(seen_share(gaps.sides)[own], 1 / design.n_samples)
        found = found | {"z": np.where(wins, z, found["z"]), "se": np.where(wins, odds / np.abs(z), se)}
        found |= {"constant": found["constant"] & ~wins, "inflation": np.where(wins, np.inf, found["inflation"])}
        found["related"] = np.where(wins, 0, found["related"])
        few = ~has_enough(fit, self._contrast)[own] | ~(wins | shown[own] | (found["constant"] & (sign == "presence")))
        return found, few

    def fold_changes(self, fitted: Flags) -> dict[str, Floats]:
        fit, own = self._fit, fitted[self._features]
        found, design = self._gaps.slopes(self._variance, fit["robust_df"]), self._contrast.design
        se = found.se * self._frame.widening(found.slope / found.se, self._features)
        lacks = (self._gaps.sides.seen.T == 0) & (not design.n_main_effects)
        changes = Slopes(found.slope, se, found.df).fold_changes(1 / (np.log(2) * design.span), lacks)
        return {name: values[own] for name, values in changes.items()}
