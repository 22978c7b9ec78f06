"""Running the moderated test over a study."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from scsign._counts.blocks import map_features
from scsign._counts.table import Table
from scsign._design.columns import numbers
from scsign._infer.censoring import Gaps, PlainLogs, Slopes, has_enough
from scsign._infer.corrections import simes
from scsign._infer.frames import with_frames
from scsign._infer.logs import matched_logs
from scsign._infer.patterns import fit_patterns
from scsign._infer.result import CONSTANT, TOO_FEW, Effects, Result, collect_effects, scatter
from scsign._infer.scores import Ratios
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.incomplete import OwnCurves
from scsign._infer.variance.regression import MIN_VARIANCE, interval, t_pvalue
from scsign._infer.variance.slopes import Fit, SlopeModel
from scsign._infer.variance.units import Units
from scsign._methods.moderated import AS_GIVEN, ModeratedTest
from scsign._methods.moderated.pooling import Pool, Unmatched
from scsign._methods.moderated.statistics import Moderated, moderated_errors
from scsign._methods.pipeline import fit_contrasts, needs_fold_changes
from scsign._types import Flags, Floats

_PER_SPAN = {"slope", "gap_slope", "gap_se", "side_slope"}


def fit(options: ModeratedTest, study: Study, *, effects: bool) -> Result:
    """Each contrast has its own frame and depth. Several levels share their variances through a `Pool`."""
    study, frames = with_frames(study, options.frame, published=False, shift_sd=options.shift_sd)
    as_given = study.counts.logged
    test = partial(_fit_contrast, study, Pool.of(study, frames.size_factors) if study.plan.pooled else None)
    result = fit_contrasts(
        options, study, frames, test, moderated_errors if effects or needs_fold_changes(study) else None
    )
    censored = frames.method == "none" and any(own.censors for own in study.contrasts)
    return replace(
        result, details={**result.details, "censored": censored} | ({"effect": AS_GIVEN} if as_given else {})
    )


def _fit_contrast(
    study: Study, pool: Pool | None, contrast: Comparison, frame: Frame, candidates: Flags, untested: dict[str, Flags]
) -> Effects:
    as_given = study.counts.logged
    design, counts, unit = contrast.design, contrast.counts, 1.0 if as_given else np.log(2)
    of_reads = frame.size_factors is not None and not counts.of_intensities

    def fit_pattern(part: Comparison, table: Table) -> dict[str, Any]:
        models = _models(part, pool.units(part) if pool else part.units)
        if frame.size_factors is not None and of_reads:
            slopes = partial(_fit_reads, models=models, ratios=Ratios.matched(frame.size_factors, counts.reads, design))
        else:
            own = part.hypothesis.samples[contrast.hypothesis.samples]
            to_logs = PlainLogs.of(counts, frame.size_factors, design).take(own)
            slopes = partial(to_logs.fit, models=models, sides=part.sides)
        unmatched = pool.logs.take(part.hypothesis.samples) if pool else None
        columns = map_features(partial(_fit_block, slopes, models[0], unmatched), table, n_jobs=study.n_jobs)
        step = design.span / part.design.span  # a number's spread differs between sets of samples
        columns |= {name: columns[name] * step for name in columns.keys() & _PER_SPAN}
        columns["length"] /= step
        return columns | (_extremes(columns["slope"] / unit, part, study) if design.n_tested > 1 else {})

    found = fit_patterns(fit_pattern, study, contrast, candidates, by_feature=True)
    fitted, features = found.columns, found.features
    varies = (fitted["variance"] + fitted["slope"] ** 2 + fitted.get("gap_slope", 0) ** 2 > MIN_VARIANCE).any(axis=1)
    varies |= (fitted["df"] * fitted["length"] == 0).any(axis=1)  # then the values are too few to tell
    enough = np.ones(len(varies), dtype=bool) if of_reads else has_enough(fitted, contrast)[:, 0]
    tested, fitted = scatter(varies & enough, features), {name: own[varies & enough] for name, own in fitted.items()}
    extremes = {name: fitted.pop(name) for name in ("estimate", "peak_at", "trough_at") if name in fitted}
    tests = []
    for direction in range(design.n_tested):
        own = {name: values[:, direction] for name, values in fitted.items()}
        own |= pool.elsewhere(own, tested) if pool else {}
        test = Moderated.of(own)
        slopes = (
            Slopes(own["slope"], test.se, test.df) if of_reads else Gaps(own, contrast).slopes(test.variance, test.df)
        )
        slopes = replace(slopes, se=slopes.se * frame.widening(slopes.slope / slopes.se, tested, direction))
        statistic = slopes.slope / slopes.se
        tests.append(
            interval(slopes.slope / (unit * design.span), slopes.se / (unit * design.span), slopes.df)
            | {"statistic": statistic, "pvalue": t_pvalue(statistic, slopes.df), "df": slopes.df}
            | {"variance": test.variance / unit**2}
            | {"prior_df": test.prior.df, "prior_variance": test.prior.variance / unit**2}
            | ({"_guide": own["_guide"]} if pool else {})
        )

    columns = tests[0]
    unshown = scatter(np.isinf(sum(test["se"] for test in tests)), tested)
    if extremes:
        statistics, pvalues = (np.array([test[name] for test in tests]) for name in ("statistic", "pvalue"))
        columns = extremes | {"statistic": np.abs(statistics).max(axis=0), "pvalue": simes(pvalues)}
    elif not of_reads and (counts.logarithm or not as_given):
        # The estimate is a fold change already, as in limma. A log of zero is an amount like any other.
        base = counts.logarithm if as_given else None
        lacks = (contrast.by_side.seen if base is None or base.plus_one else contrast.by_side.known)[:, tested] == 0
        lacks |= np.array([own["seen_0"], own["seen_1"]]) == 0
        to_log2 = (np.log2(base.base) if base else 1) / (unit * design.span)
        columns |= slopes.fold_changes(to_log2, lacks & (not design.n_main_effects))
    too_few = scatter(~enough, features) | unshown | found.too_few
    return collect_effects(
        tested, columns, untested=untested | {CONSTANT: scatter(~varies, features), TOO_FEW: too_few}
    )


def _fit_reads(block: csc_array, *, models: list[SlopeModel], ratios: Ratios) -> Fit:
    return matched_logs(block, ratios=ratios).fit(models)


def _fit_block(
    slopes: Callable[[csc_array], Fit], model: SlopeModel, unmatched: Unmatched | None, block: csc_array
) -> Fit:
    fit = slopes(block)
    return fit | {name: own[:, None] for name, own in unmatched.squares(block, model).items()} if unmatched else fit


def _models(comparison: Comparison, units: Units) -> list[SlopeModel]:
    """One for each tested column, given the others."""
    positions, covariates = comparison.design.positions, comparison.design.covariates
    if comparison.omits_missing and not comparison.censors and comparison.design.n_tested == 1:
        return [OwnCurves(comparison.design, units)]
    return [
        SlopeModel(position, np.column_stack([covariates, np.delete(positions, column, axis=1)]), units)
        for column, position in enumerate(positions.T)
    ]


def _extremes(slopes: Floats, curve: Comparison, study: Study) -> dict[str, Floats]:
    values, examples = np.unique(numbers(study.columns.exposure)[curve.hypothesis.samples], return_index=True)
    fitted = slopes @ curve.design.positions[examples].T
    peaks, troughs = values[fitted.argmax(axis=1)], values[fitted.argmin(axis=1)]
    return {"estimate": np.ptp(fitted, axis=1), "peak_at": peaks, "trough_at": troughs}
