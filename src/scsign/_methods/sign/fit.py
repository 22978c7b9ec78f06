"""Running the sign tests over a study: each contrast, and all levels at once."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import expit

from scsign._counts.blocks import map_features
from scsign._counts.main_effects import MainEffects
from scsign._counts.missing import ranked_lowest
from scsign._counts.scales import COUNTS, LOGGED, UNSURE
from scsign._counts.table import Table
from scsign._design.columns import numbers
from scsign._design.kinds import GROUPS
from scsign._infer.fold_change import fold_changes
from scsign._infer.frames import Frames, with_frames
from scsign._infer.mean_ratio import MeanRatio
from scsign._infer.patterns import fit_patterns
from scsign._infer.result import CONSTANT, NOT_CONVERGED, TOO_FEW, Effects, Result, collect_effects, scatter
from scsign._infer.scores import Ratios
from scsign._infer.shift.stable_frame import Frame
from scsign._infer.study import Comparison, Study
from scsign._infer.variance.slopes import direction_models, robust_errors
from scsign._messages import NotEstimableError
from scsign._methods.framed import say_the_scale
from scsign._methods.pipeline import fit_contrasts, needs_fold_changes
from scsign._methods.sign import SignTest, default, joint
from scsign._methods.sign.intensities import Censored
from scsign._methods.sign.published import PublishedTest
from scsign._types import Flags, Floats

_SHALLOW_SHARE = 0.2  # of the omnibus test's level


def fit(options: SignTest, study: Study, *, effects: bool) -> Result:
    """Test each contrast, and then all levels at once."""
    study, frames = with_frames(study, options.frame, published=options.published, shift_sd=options.shift_sd)
    result = each_contrast(options, study, frames, effects=effects)
    if effects and study.tested_jointly and not options.published:
        return replace(result, per_feature=_omnibus(options, study, frames))
    return result


def each_contrast(options: SignTest, study: Study, frames: Frames, *, effects: bool) -> Result:
    """Against frames that are found already."""
    changes = (effects or needs_fold_changes(study)) and not options.published and options.sign != "presence"
    test = partial(_fit_contrast, options, study, effects=effects, changes=changes)
    result = fit_contrasts(options, study, frames, test, robust_errors if changes else None)
    warning = (
        "Without a frame, an interaction takes zeros for values under a detection limit. If they come from "
        "counting reads, main effects can pass for an interaction, so test the raw counts with a frame."
    )
    sampled_zeros = frames.method == "none" and study.question.crossed and _has_sampled_zeros(study)
    unsure = [f"The table holds {UNSURE}, so there are no fold changes. {say_the_scale()}"]
    return replace(
        result,
        details={**result.details, "smallest_pvalue": [own.units.smallest_pvalue for own in study.contrasts]},
        warnings=result.warnings + [warning] * sampled_zeros + unsure * (changes and study.counts.scale == UNSURE),
    )


def _fit_contrast(
    options: SignTest,
    study: Study,
    contrast: Comparison,
    frame: Frame,
    tested: Flags,
    untested: dict[str, Flags],
    *,
    effects: bool,
    changes: bool,
) -> Effects:
    design, sign = contrast.design, options.sign
    censored = Censored(contrast, frame, tested) if contrast.counts.of_intensities else None

    def fit_pattern(part: Comparison, table: Table) -> dict[str, Any]:
        if options.published:
            return _apply(_published(options, part, frame), table, study)
        ratios = censored.ratios(part) if censored else ratios_of(part, frame)
        if design.n_tested > 1:
            values = numbers(study.columns.exposure)[part.hypothesis.samples]
            return _apply(joint.CurveTest(part, ratios, values, sign=sign), table, study)
        test = default.DefaultTest(part, frame, ratios, sign=sign, estimator=options.estimator, effects=effects)
        columns = _apply(test, table, study)
        if (
            changes
            and not censored
            and frame.size_factors is None
            and (part.counts.logarithm or not part.counts.logged)
        ):
            ratio = MeanRatio(part, direction_models(part.design, part.units)[0], None)
            amounts = table.mapped(part.counts.logarithm.undo) if part.counts.logarithm else table
            columns |= fold_changes(_apply(ratio, amounts, study, unlogged=True), part.design.span)
        return columns

    found = fit_patterns(fit_pattern, study, contrast, tested, size_factors=frame.size_factors)
    columns, too_few = found.columns, found.too_few
    if censored and design.n_tested == 1:
        columns, few = censored.completed(columns, found.features, sign=sign)
        columns |= censored.fold_changes(found.features) if changes else {}
        too_few = too_few | scatter(few, found.features)
    constant = columns.pop("constant")
    if not options.published:
        allow_for_shift = (joint if design.n_tested > 1 else default).allow_for_shift
        columns = allow_for_shift(columns, frame, found.features, contrast.counts.measured)
    failed = ~np.isfinite(columns["estimate"] + columns.get("se", 0) + columns["statistic"])
    if sign == "r" and design.n_tested == 1 and not design.fixed_effects.size:
        columns["prob_index"] = expit(columns["estimate"])
    lost = {NOT_CONVERGED: scatter(failed, found.features), CONSTANT: scatter(constant, found.features)}
    return collect_effects(found.features, columns, untested=untested | lost | {TOO_FEW: too_few})


def _omnibus(options: SignTest, study: Study, frames: Frames) -> dict[str, Any]:
    """Matching a very shallow level leaves few reads, so the others are also tested without it."""
    columns, shallow = _all_levels(options, study, frames), study.plan.shallow_levels
    deep = tuple(level for level in study.whole.design.levels if level not in shallow)
    if shallow:
        with suppress(NotEstimableError):
            part = study.of_question(replace(study.question, kind=GROUPS, levels=deep))
            found = _all_levels(options, *with_frames(part, options.frame, published=False, shift_sd=options.shift_sd))
            pvalue = np.fmin(found["pvalue"] / (1 - _SHALLOW_SHARE), columns["pvalue"] / _SHALLOW_SHARE)
            columns = {name: np.where(np.isnan(found["pvalue"]), columns[name], own) for name, own in found.items()}
            columns["pvalue"] = np.minimum(pvalue, 1)
    return {f"omnibus_{name}": values for name, values in columns.items()}


def _all_levels(options: SignTest, study: Study, frames: Frames) -> dict[str, Floats]:
    """One test, of the features that some pair of levels could test."""
    frame = frames.joint(study) if study.plan.joint else frames.contrasts[0]

    def fit_pattern(part: Comparison, table: Table) -> dict[str, Any]:
        return _apply(joint.JointTest(part, ratios_of(part, frame), sign=options.sign), table, study)

    set_aside = frames.set_aside(len(study.counts.features), published=False)
    found = fit_patterns(fit_pattern, study, study.whole, study.testable_in_any_pair() & ~set_aside)
    columns = joint.allow_for_shift(found.columns, frame, found.features, study.counts.measured)
    return {name: scatter(values, found.features) for name, values in columns.items()}


def _apply(
    test: Callable[[csc_array], dict[str, Any]], table: Table, study: Study, *, unlogged: bool = False
) -> dict[str, Any]:
    if study.counts.incomplete is not None and not study.omits_missing:
        table = table.mapped(partial(ranked_lowest, logged=study.counts.logged and not unlogged))
    return map_features(test, table, n_jobs=study.n_jobs)


def _published(options: SignTest, contrast: Comparison, frame: Frame) -> PublishedTest:
    return PublishedTest.prepare(
        contrast.design,
        np.ones(contrast.design.n_samples) if frame.size_factors is None else frame.size_factors,
        None if frame.size_factors is None else contrast.counts.library_size,
        sign=options.sign,
        estimator=options.estimator,
        n_bootstrap=options.n_bootstrap,
        seed=options.rng,
    )


def ratios_of(comparison: Comparison, frame: Frame) -> Ratios:
    """For any values but intensities."""
    design, counts = comparison.design, comparison.counts
    if frame.size_factors is None:
        return Ratios.plain(np.ones(design.n_samples), MainEffects.of(design), logged=counts.logged)
    return Ratios.matched(frame.size_factors, counts.reads, design)


def _has_sampled_zeros(study: Study) -> bool:
    """Whether the table looks like counts, or like their logs plus one."""
    seen = study.whole.tally.seen.sum(axis=0)
    return study.counts.scale in (COUNTS, LOGGED) and bool(((seen > 0) & (seen < len(study.counts.samples))).any())
