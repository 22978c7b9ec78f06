"""One model of all levels, whose residuals tell each contrast how much its features vary elsewhere."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import expit

from scsign._counts.blocks import map_features
from scsign._design.linear import residualize, unit_means, without
from scsign._infer.censoring import PlainLogs
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.incomplete import KnownRows, fit_known
from scsign._infer.variance.regression import MIN_VARIANCE, nuisance_basis
from scsign._infer.variance.slopes import Fit, SlopeModel
from scsign._infer.variance.units import Units, units_of
from scsign._methods.moderated.prior import fit_prior, trend_basis
from scsign._types import Flags, Floats

_ROUNDS = 20
_INDEPENDENT = 30  # features vary together, so that even thousands show a level's variance no better than these would
_CHANCE = 3  # standard errors


@dataclass(frozen=True)
class Unmatched:
    """Logs at each level's own depth, so that a shallow level takes nothing from the others."""

    rescaling: Floats | None
    """By sample: from its values to reads at its level's usual depth. None for values that are never thinned."""
    plain: PlainLogs

    def __call__(self, block: sparse.csc_array) -> Floats:
        return self.plain(block) if self.rescaling is None else np.log1p(block.T.toarray() * self.rescaling)

    def take(self, samples: Flags) -> "Unmatched":
        return Unmatched(None if self.rescaling is None else self.rescaling[samples], self.plain.take(samples))

    def squares(self, block: sparse.csc_array, model: SlopeModel) -> Fit:
        """What one contrast's samples add to the sums of a `Pool`."""
        fit = fit_known(model, logs := self(block))
        return {"squares": fit["variance"] * fit["df"], **_totals(logs)}


@dataclass(frozen=True)
class Pool:
    """The fit of all levels and covariates."""

    logs: Unmatched
    weights: Floats
    """By sample: 1, or less in a level that varies more than most."""
    sums: Fit
    """For every feature: its residual `squares` and `df`, the `total` and `count` of its logs, and `_shared`."""
    alike: float
    """From 0 to 1: how far the residuals agree with each feature having one variance in all levels."""

    @classmethod
    def of(cls, study: Study, size_factors: Floats | None) -> "Pool":
        counts, design = study.counts, study.whole.design
        rescaling = None
        if size_factors is not None and not counts.of_intensities:
            depth = unit_means(np.log(size_factors / counts.reads.unit)[:, None], design.codes)[:, 0]
            rescaling = np.exp(depth) / size_factors
        logs, weights = Unmatched(rescaling, PlainLogs.of(counts, size_factors)), np.ones(design.n_samples)
        sums = _residual_sums(study, logs, weights)
        scales = np.ones(len(design.levels)) if study.whole.units.within.any() else _level_scales(sums, rescaling)
        if (scales > 1).any():
            weights = 1 / scales[design.codes]
            sums = _residual_sums(study, logs, weights)
        # The logs of reads vary with a level's own abundance and depth, and so never alike.
        alike = _alike(sums["squares"], sums["df"]) if rescaling is None else 0.0
        means = sums["total"] / np.maximum(sums["count"], 1)
        # What makes a level erratic says little of the others, so it also counts for fewer degrees of freedom.
        shared = _shared(sums["squares"] @ (1 / scales), sums["df"] @ (1 / scales), means, rescaling)
        sums |= {name: sums[name].sum(axis=1) for name in ("squares", "df")}
        return cls(logs, weights, sums | shared | {"mean": means}, alike)

    def units(self, comparison: Comparison) -> Units:
        return _weighted(comparison.units, self.weights[comparison.hypothesis.samples])

    def elsewhere(self, fit: Fit, features: Flags) -> Fit:
        """What the other levels say of a contrast's variances.

        The `shared` variance is the whole model's, as in limma, and holds as far as they are `alike`. Moved along the
        trend to the contrast's own mean, it is the `least` that is believed. The `_guide` is how much more a feature
        varies in the other levels than those of a like mean, which needs no assumption about the levels.
        """
        sums, means = {name: values[features] for name, values in self.sums.items()}, fit["total"] / fit["count"]
        trend, moved = sums["trend"], np.zeros(len(means))
        if (varies := trend > 0).any():
            order = np.flatnonzero(varies)[sums["mean"][varies].argsort()]
            moved[varies] = np.interp(means[varies], sums["mean"][order], trend[order]) / trend[varies]
        found = {name: sums[name] for name in ("shared", "shared_df")}
        found |= {"alike": self.alike * varies, "least": sums["shared"] * moved}
        df, squares = (sums["df"] - fit["df"]).round(9), sums["squares"] - fit["squares"]
        known = (df > 0.5) & (squares > 1e-9 * sums["squares"] + MIN_VARIANCE)  # the difference has rounding errors
        count, guide = sums["count"] - fit["count"], np.zeros(len(df))
        other_means = np.where(count, (sums["total"] - fit["total"]) / np.maximum(count, 1), means)
        others = _shared(squares * known, df, other_means, self.logs.rescaling)
        guide[known] = np.log(others["shared"][known] / others["trend"][known]).round(9)
        return found | {"_guide": guide}


def _shared(squares: Floats, df: Floats, means: Floats, rescaling: Floats | None) -> Fit:
    """Each feature's moderated variance, and its `trend`. Both are 0 if it never varies."""
    varies, (trend, shared), shared_df = (squares > MIN_VARIANCE) & (df > 0.5), np.zeros((2, len(df))), np.ones(len(df))
    variances, df, means = squares[varies] / df[varies], df[varies], means[varies]
    prior = fit_prior(variances, df, trend_basis(means), _precision(means, rescaling))
    trend[varies], shared[varies], shared_df[varies] = prior.variance, prior.moderate(variances, df), prior.df + df
    return {"trend": trend, "shared": shared, "shared_df": shared_df}


def _residual_sums(study: Study, logs: Unmatched, weights: Floats) -> Fit:
    """Features by levels: the residuals' `squares` and `df`. Gaps are left out."""
    counts, design = study.counts, study.whole.design
    units = _weighted(units_of(design), weights)
    # A contrast within a subject counts to each of its levels in part.
    shares = design.flags if units.weights is None else units.weights.power(2) @ design.flags
    levels = sparse.csr_array((shares / shares.sum(axis=1, keepdims=True)).T)
    columns = nuisance_basis(design.matrix[:, 1:])
    fit = partial(_sums, logs=logs, units=units, columns=columns, basis=nuisance_basis(design.matrix[:, 1:], units))
    return map_features(partial(fit, levels=levels), counts.incomplete or counts.table, n_jobs=study.n_jobs)


def _sums(
    block: sparse.csc_array, *, logs: Unmatched, units: Units, columns: Floats, basis: Floats, levels: sparse.csr_array
) -> Fit:
    """`columns` span the model on the samples, and `basis` on the rows."""
    values = logs(block)
    residuals = residualize(units.rows(values.T), basis).T
    freedom = np.tile(1 - np.vecdot(basis, basis), (len(values), 1))
    gapped = np.flatnonzero(np.isnan(values).any(axis=1))
    for some in np.array_split(gapped, min(len(gapped), 1 + columns.shape[1] // 4)) if len(gapped) else ():
        rows = KnownRows(units, ~np.isnan(values[some]))
        own = rows.basis([*columns.T])[0]
        residuals[some], freedom[some] = without(rows(values[some]), own), rows.present - np.square(own).sum(axis=1)
    return {"squares": np.square(residuals) @ levels.T, "df": (freedom @ levels.T).round(9), **_totals(values)}


def _totals(logs: Floats) -> Fit:
    return {"total": np.nansum(logs, axis=1), "count": np.count_nonzero(~np.isnan(logs), axis=1)}


def _level_scales(sums: Fit, rescaling: Floats | None) -> Floats:
    """Each level's variance over the median level's, by restricted maximum likelihood (Ritchie et al. 2006).

    Only an excess beyond chance counts. A level that hardly varies, as blanks do, gets no extra weight.
    """
    varies = sums["squares"].sum(axis=1) > MIN_VARIANCE
    squares, df = sums["squares"][varies], sums["df"][varies]
    weights = _precision(sums["total"][varies] / sums["count"][varies], rescaling)
    information, scales = weights @ df, np.ones(df.shape[1])
    if not (known := information > 1e-6).any():
        return scales
    for _ in range(_ROUNDS):
        found = (weights * df.sum(axis=1) / (squares @ (1 / scales))) @ squares[:, known] / information[known]
        scales[known] = np.maximum(found / np.maximum(np.quantile(found, 0.5, method="lower"), 1e-6), 1)
    worth = information[known] * np.minimum(_INDEPENDENT / weights.sum(), 1)
    logs, chance = np.log(scales[known]), _CHANCE**2 * (2 / worth + 2 / np.median(worth))
    scales[known] = np.exp(np.maximum(logs - chance / np.maximum(logs, 1e-9), 0))
    return scales


def _alike(squares: Floats, df: Floats) -> float:
    """A level's share of a feature's squares would follow a beta law, and be neither larger nor more scattered."""
    usable = (squares.sum(axis=1) > MIN_VARIANCE) & (df.sum(axis=1) > 0.5)
    if usable.sum() < _INDEPENDENT:
        return 0.0
    shares, expected = (own[usable] / own[usable].sum(axis=1, keepdims=True) for own in (squares, df))
    variances = expected * (1 - expected) / (df[usable].sum(axis=1, keepdims=True) / 2 + 1)
    z = (shares - expected) / np.sqrt(np.maximum(variances, 1e-12))
    excess = np.hstack([z, z**2 - (variances > 1e-12)])
    largest = (excess.sum(axis=0) / np.sqrt(np.maximum(np.square(excess).sum(axis=0), 1e-12))).max()
    return float(expit(4 * (_CHANCE - largest)))


def _precision(means: Floats, rescaling: Floats | None) -> Floats:
    """A feature's weight: the square of about how far its logs follow its reads."""
    return np.ones(len(means)) if rescaling is None else np.square(np.expm1(-means))


def _weighted(units: Units, weights: Floats) -> Units:
    if (weights == 1).all():
        return units
    scaling = sparse.diags_array(np.sqrt(weights), format="csr")
    return replace(units, weights=scaling if units.weights is None else units.weights @ scaling)
