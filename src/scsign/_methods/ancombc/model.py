"""ANCOM-BC: a linear model of log counts, less the bias that sampling fractions share among features."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special
from scipy.sparse import csc_array

from scsign._counts.blocks import map_blocks, map_features
from scsign._counts.log_counts import Thinning, log_counts
from scsign._counts.table import Table
from scsign._design.design import Design, level_effects
from scsign._infer.corrections import smallest_of
from scsign._infer.variance.regression import (
    MIN_VARIANCE,
    SampleRegression,
    interval,
    t_pvalue,
    wald_statistic,
    with_pairs,
)
from scsign._methods.ancombc.bias_mixture import Bias, estimate_bias
from scsign._types import Flags, Floats, Ints


@dataclass(frozen=True)
class AncombcFit:
    """Columns have one entry for each feature of the table that was fitted."""

    contrasts: list[dict[str, Floats]]
    omnibus: dict[str, tuple[Floats, Floats]]
    """The statistic and p-value of each test over three or more levels, by the prefix of its columns."""
    biases: list[Bias]
    thinning: Thinning | None
    offsets: Floats
    """Each sample's log sampling fraction after thinning, up to a constant."""

    @property
    def sampling_fractions(self) -> Floats:
        """Those of the samples as they were sequenced."""
        return self.offsets if self.thinning is None else self.offsets - np.log(self.thinning.keep)


def fit_ancombc(
    table: Table, thinning: Thinning | None, design: Design, *, doubts: Floats, conserve: bool, n_jobs: int | None
) -> AncombcFit:
    """Fit the design's levels in one model, as published if there is no thinning.

    `doubts` has, for every two levels, the variance of the log depth that the thinning may have left between them.
    """
    model, published = SampleRegression(design), thinning is None
    totals: Any = sum(map_blocks(partial(_sum_logs, thinning=thinning), table, n_jobs=n_jobs))
    offsets = model.residuals(totals / table.shape[1])

    # The coefficients of the covariates are biased too, which matters for the sampling fractions alone.
    terms = design.matrix[:, 1:]
    centred = terms - terms.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    weights = np.linalg.pinv(centred / lengths) / lengths[:, None]
    regress = partial(_regress, thinning=thinning, offsets=offsets, model=model, weights=weights)
    fit = map_features(regress, table, n_jobs=n_jobs)

    own = slice(model.n_effects)
    fit["term_variances"][:, own] = fit["variances"][:, own]
    biases = [
        estimate_bias(effects, variances, published=published)
        for effects, variances in zip(fit["coefficients"].T, fit["term_variances"].T, strict=True)
    ]
    shifts, shift_variances = np.array([(bias.estimate, bias.variance) for bias in biases]).T
    shift_covariance = np.diag(shift_variances[own])
    if model.n_effects > 1 and not published:
        shifts[own], shift_covariance = _joint_bias(
            with_pairs(fit["coefficients"][:, own]), fit["variances"], design.sizes
        )
    effects, se = with_pairs(fit["coefficients"][:, own] - shifts[own]), np.sqrt(fit["variances"])
    exposed = fit["slopes"]
    if design.n_main_effects:  # that thins a feature far below those that set the bias, so it follows less of the bias
        exposed = np.maximum(exposed, np.average(exposed, weights=1 / fit["variances"][:, 0]) - exposed)
    depth_covariance = np.multiply.outer(exposed**2, _against_reference(doubts))
    pairs = with_pairs(np.eye(model.n_effects))
    added = ((shift_covariance + depth_covariance) @ pairs * pairs).sum(axis=1)
    if conserve:
        se = se + np.sqrt(added) if published else np.sqrt(se**2 + added)
    df = np.full(len(model.df), np.inf) if published else model.df
    statistics = effects / se
    pvalues = t_pvalue(statistics, df)
    contrasts = [
        interval(effects[:, k], se[:, k], df[k])
        | {"statistic": statistics[:, k], "pvalue": pvalues[:, k], "estimate_uncorrected": fit["coefficients"][:, k]}
        for k in range(model.n_effects)
    ]

    omnibus = {}
    if model.n_effects > 1:
        if published:
            wald = wald_statistic(effects[:, own], fit["covariances"])
            omnibus["omnibus"] = wald, special.chdtrc(model.n_effects, wald)
        else:
            covariances = fit["covariances"].swapaxes(0, 1) + conserve * (shift_covariance + depth_covariance)
            omnibus["omnibus"] = model.joint_test(effects, covariances)
        omnibus["omnibus_williams"] = np.abs(statistics).max(axis=1), smallest_of(pvalues.min(axis=1), len(df))
    return AncombcFit(contrasts, omnibus, biases[own], thinning, offsets + (terms if published else centred) @ shifts)


def corrected_abundances(table: Table, fit: AncombcFit, *, n_jobs: int | None) -> Floats:
    """Samples by features: log counts less log sampling fractions."""
    logs = np.vstack(
        [block.dense() for block in map_blocks(partial(log_counts, thinning=fit.thinning), table, n_jobs=n_jobs)]
    )
    logs -= fit.offsets
    return logs.T


def flag_structural_zeros(seen: Ints, sizes: Ints, rule: str) -> Flags:
    """Levels by features: whether a feature is taken to be absent from a level."""
    share = seen / sizes[:, None]
    if rule == "absent":
        return share == 0
    return share - 1.96 * np.sqrt(share * (1 - share) / sizes[:, None]) <= 0


def _joint_bias(effects: Floats, variances: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """Each level's bias against the reference, and their covariance, from those of all pairs of levels alike."""
    gaps, spreads = {}, np.zeros((len(sizes), len(sizes)))
    for (low, high), own, variance in zip(combinations(range(len(sizes)), 2), effects.T, variances.T, strict=True):
        bias = estimate_bias(own, variance, published=False)
        gaps[low, high], spreads[low, high], spreads[high, low] = bias.estimate, bias.variance, bias.variance
    centres = level_effects(gaps, sizes)
    return centres[1:] - centres[0], _against_reference(spreads)


def _against_reference(variances: Floats) -> Floats:
    """From the variance of the difference between every two levels to the covariance of those from the first."""
    return (np.add.outer(variances[0, 1:], variances[0, 1:]) - variances[1:, 1:]) / 2


def _sum_logs(block: csc_array, *, thinning: Thinning | None) -> Floats:
    return log_counts(block, thinning).values.sum(axis=1)


def _regress(
    block: csc_array, *, thinning: Thinning | None, offsets: Floats, model: SampleRegression, weights: Floats
) -> dict[str, Any]:
    """Coefficients and variances. Counts that are not thinned get the original's HC0 sandwich."""
    logs = log_counts(block, thinning)
    values = logs.dense()
    residuals = model.residuals(values) - offsets
    squares = residuals**2 + MIN_VARIANCE
    fit: dict[str, Any] = {
        "coefficients": values @ weights.T,
        "term_variances": squares @ weights.T**2,
        "slopes": logs.slope,
    }
    fit["variances"] = squares @ model.weights.T**2 if thinning is None else model.variances(residuals, logs.noise)
    if model.n_effects > 1 and thinning is None:
        own = weights[: model.n_effects]
        fit["covariances"] = np.einsum("fs,as,bs->fab", squares, own, own, optimize=True)
    elif model.n_effects > 1:
        fit["covariances"] = model.covariances(residuals, logs.noise).swapaxes(0, 1)
    return fit
