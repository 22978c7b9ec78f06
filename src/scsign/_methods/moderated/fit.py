"""Running the moderated test over a study."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import map_features
from scsign._counts.scales import READS
from scsign._counts.table import Table
from scsign._design.columns import numbers
from scsign._infer.corrections import simes
from scsign._infer.frames import with_frames
from scsign._infer.logs import Logs, matched_logs, plain_logs
from scsign._infer.patterns import fit_patterns
from scsign._infer.result import CONSTANT, FOLD_CHANGES, Effects, Result, collect_effects, scatter
from scsign._infer.scores import Ratios
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.regression import MIN_VARIANCE, interval, t_pvalue
from scsign._infer.variance.slopes import Fit, SlopeModel
from scsign._infer.variance.units import Units
from scsign._methods.moderated import AS_GIVEN, ModeratedTest
from scsign._methods.moderated.pooling import Pool, Unmatched
from scsign._methods.moderated.statistics import Moderated, moderated_errors
from scsign._methods.pipeline import fit_contrasts, needs_fold_changes
from scsign._types import Flags, Floats


def fit(options: ModeratedTest, study: Study, *, effects: bool) -> Result:
    """Each contrast has its own frame and depth. Several levels share their variances through a `Pool`."""
    study, frames = with_frames(study, options.frame, published=False, shift_sd=options.shift_sd)
    as_given = study.counts.logged
    test = partial(_fit_contrast, study, Pool.of(study, frames.size_factors) if study.plan.pooled else None)
    result = fit_contrasts(
        options, study, frames, test, moderated_errors if effects or needs_fold_changes(study) else None
    )
    return replace(result, details={**result.details, "effect": AS_GIVEN}) if as_given else result


def _fit_contrast(
    study: Study, pool: Pool | None, contrast: Comparison, frame: Frame, candidates: Flags, untested: dict[str, Flags]
) -> Effects:
    as_given = study.counts.logged
    design, counts, unit = contrast.design, contrast.counts, 1.0 if as_given else np.log(2)
    if frame.size_factors is None:
        to_logs = partial(plain_logs, logged=as_given, counted=counts.scale in READS)
    else:
        to_logs = partial(matched_logs, ratios=Ratios.matched(frame.size_factors, counts.reads, design))

    def fit_pattern(part: Comparison, table: Table) -> dict[str, Any]:
        models = _models(part, pool.units(part) if pool else part.units)
        unmatched = pool.logs.take(part.hypothesis.samples) if pool else None
        columns = map_features(partial(_fit_block, models, to_logs, unmatched), table, n_jobs=study.n_jobs)
        step = design.span / part.design.span  # a number's spread differs between sets of samples
        columns |= {"slope": columns["slope"] * step, "length": columns["length"] / step}
        return columns | (_extremes(columns["slope"] / unit, part, study) if design.n_tested > 1 else {})

    found = fit_patterns(fit_pattern, study, contrast, candidates)
    varies = (found.columns["variance"] + found.columns["slope"] ** 2 > MIN_VARIANCE).any(axis=1)
    tested, fitted = scatter(varies, found.features), {name: values[varies] for name, values in found.columns.items()}
    extremes = {name: fitted.pop(name) for name in ("estimate", "peak_at", "trough_at") if name in fitted}
    tests = []
    for direction, slope in enumerate(fitted["slope"].T):
        own = {name: values[:, direction] for name, values in fitted.items()}
        elsewhere = pool.elsewhere(own, tested) if pool else {}
        test = Moderated.of(own | elsewhere)
        se = test.se * frame.widening(slope / test.se, tested, direction)
        tests.append(
            interval(slope / (unit * design.span), se / (unit * design.span), test.df)
            | {"statistic": slope / se, "pvalue": t_pvalue(slope / se, test.df), "df": test.df}
            | {"variance": test.variance / unit**2}
            | {"prior_df": test.prior.df, "prior_variance": test.prior.variance / unit**2}
            | ({"_guide": elsewhere["_guide"]} if pool else {})
        )

    columns = tests[0]
    if extremes:
        statistics, pvalues = (np.array([test[name] for test in tests]) for name in ("statistic", "pvalue"))
        columns = extremes | {"statistic": np.abs(statistics).max(axis=0), "pvalue": simes(pvalues)}
    elif frame.size_factors is None and (counts.logarithm or not as_given):
        # The estimate is a fold change already, as in limma. A log of zero is an amount like any other.
        zeros_are_none = counts.logarithm is None or counts.logarithm.plus_one
        lacks = (contrast.by_side.seen if zeros_are_none else contrast.by_side.known)[:, tested] == 0
        lacks &= not design.n_main_effects
        bounds = np.where(lacks[::-1], [[-np.inf], [np.inf]], [columns["ci_low"], columns["ci_high"]])
        to_log2 = np.log2(counts.logarithm.base) if counts.logarithm else 1
        columns |= zip(FOLD_CHANGES, to_log2 * np.array([columns["estimate"], *bounds]), strict=True)
        columns |= {"_log2fc_se": to_log2 * columns["se"], "_log2fc_df": columns["df"]}
    untested = untested | found.untested | {CONSTANT: scatter(~varies, found.features)}
    return collect_effects(tested, columns, untested=untested)


def _fit_block(
    models: list[SlopeModel], to_logs: Callable[[csc_array], Logs], unmatched: Unmatched | None, block: csc_array
) -> Fit:
    fit = to_logs(block).fit(models)
    return fit | {name: own[:, None] for name, own in unmatched.squares(block, models[0]).items()} if unmatched else fit


def _models(comparison: Comparison, units: Units) -> list[SlopeModel]:
    """One for each tested column, given the others."""
    positions, covariates = comparison.design.positions, comparison.design.covariates
    return [
        SlopeModel(position, np.column_stack([covariates, np.delete(positions, column, axis=1)]), units)
        for column, position in enumerate(positions.T)
    ]


def _extremes(slopes: Floats, curve: Comparison, study: Study) -> dict[str, Floats]:
    values, examples = np.unique(numbers(study.columns.exposure)[curve.hypothesis.samples], return_index=True)
    fitted = slopes @ curve.design.positions[examples].T
    peaks, troughs = values[fitted.argmax(axis=1)], values[fitted.argmin(axis=1)]
    return {"estimate": np.ptp(fitted, axis=1), "peak_at": peaks, "trough_at": troughs}
