"""Running ALDEx2 over a study."""

from dataclasses import dataclass

import numpy as np

from scsign._counts.counts import flag_features
from scsign._counts.floors import Floor
from scsign._counts.log_counts import Thinning
from scsign._infer.compositions import Part, check_contrasts, contrast_parts, whole_part
from scsign._infer.result import CONSTANT, Result, collect_effects, scatter
from scsign._infer.shift.levels import StableFrames
from scsign._infer.study import Study
from scsign._messages import listing, named, option, use_default
from scsign._methods.aldex2 import Aldex2, classical
from scsign._methods.aldex2.analysis import Analysis, Measures, measure_table
from scsign._methods.aldex2.denominators import PRIOR, iqlr_features, lvha_features
from scsign._methods.aldex2.instances import Sampler, content_keys, drawing_order
from scsign._types import Flags


def fit(options: Aldex2, study: Study) -> Result:
    """The correction is made here, since it comes before the instances are averaged."""
    frames = None
    if not options.published or options.denominator == "unchanged":
        check_contrasts(study, least=2 if isinstance(options.denominator, list) else 3)
        frames = StableFrames.of(study)
    if options.published:  # the original filters once, and draws all levels together
        whole = _run(whole_part(study, frames, study.whole.testable()), options, study)
        own = [(whole, index) for index in range(len(study.contrasts))]
    else:
        own = [(_run(part, options, study), 0) for part in contrast_parts(study, frames)]
        whole = own[0][0]
        if study.plan.joint:
            whole = _run(whole_part(study, frames, study.testable_in_any_pair()), options, study)

    tables = [each.analysis.pool(each.measures, at, each.tested[each.fitted], options.correction) for each, at in own]
    for family in (family for family in study.plan.families if family[1:]):
        runs = [own[index][0] for index in family]
        signed = [each.analysis.signed_pvalues(each.measures, 0)[each.tested[each.fitted]] for each in runs]
        qvalues = classical.pool(np.vstack(signed), options.correction, directional=True)[1]
        for index, part in zip(family, np.split(qvalues, np.cumsum([len(rows) for rows in signed])), strict=False):
            tables[index]["qvalue"] = part
    contrasts = [
        collect_effects(each.tested, columns, untested={CONSTANT: each.fitted & ~each.tested}, log_base=2)
        for (each, _), columns in zip(own, tables, strict=True)
    ]
    omnibus = whole.analysis.pool_omnibus(whole.measures, whole.tested[whole.fitted], options.correction)
    per_feature = {name: scatter(values, whole.tested) for name, values in omnibus.items()}
    frame = whole.frame if study.plan.joint else np.logical_or.reduce([each.frame for each, _ in own])
    return Result(study, contrasts, {"log_base": 2.0}, per_feature, frame=frame)


@dataclass(frozen=True)
class _Run:
    """One set of instances. Flags are over all features."""

    analysis: Analysis
    measures: Measures
    fitted: Flags
    frame: Flags

    @property
    def tested(self) -> Flags:
        """A feature that is the whole denominator has a constant ratio."""
        return self.fitted & ~(self.frame & (self.frame.sum() == 1))


def _run(part: Part, options: Aldex2, study: Study) -> _Run:
    n_instances, seed = options.n_instances, options.rng
    part.check_features(2)
    sample_keys, keys = content_keys(part.table)
    order = drawing_order(sample_keys, part.design)
    design = part.design.reordered(order)
    analysis = Analysis(design, n_instances, seed, published=options.published, legacy=options.legacy)
    if options.published and study.columns.subjects and not analysis.classical:
        raise ValueError(
            f"The published ALDEx2 takes {option('subject', study.columns.subjects[0].name)} only for groups in which "
            f"every subject has exactly one sample each, and without covariates. {use_default()}"
        )
    thinning = Thinning(np.ones(len(order)), Floor()) if options.published else part.thinning
    assert thinning is not None
    sampler = Sampler(order, thinning, n_instances, seed)
    sets = np.atleast_2d(_denominator_sets(part, options.denominator, options.legacy, study.n_jobs))
    measures = measure_table(part.table, keys, sampler, analysis, sets, options.gamma, study.n_jobs)
    return _Run(analysis, measures, part.features, scatter(np.logical_or.reduce(sets), part.features))


def _denominator_sets(part: Part, rule: str | list[str], legacy: bool, n_jobs: int | None) -> Flags:
    """Flags over the fitted features: one set, or for the rule "zero" one for each level."""
    fitted, table, design = part.features, part.table, part.design
    names, seen = part.comparison.counts.features, part.comparison.tally.seen
    if rule == "unchanged":
        members = np.isin(np.flatnonzero(fitted), part.unchanged)
        return members if members.sum() > 1 else fitted[fitted]
    if rule == "all":
        return fitted[fitted]
    if rule == "iqlr":
        has_zero = (seen[:, fitted].sum(axis=0) < design.n_samples).any()
        return iqlr_features(table, design.codes, prior=PRIOR if has_zero or legacy else 0.0, n_jobs=n_jobs)
    if rule == "lvha":
        return lvha_features(table, design.codes, n_jobs=n_jobs)
    if rule == "zero":
        sets = seen[:, fitted] > 0
        if not design.grouped or design.n_main_effects or not sets.any(axis=1).all():
            raise ValueError(
                f"{option('denominator', rule)} needs groups that each hold some tested feature. Choose another."
            )
        return sets
    chosen = flag_features(rule, names, "denominator")
    if (rare := chosen & ~fitted).any():
        raise ValueError(
            f"{named('denominator')}: {listing(names[rare])} absent, or rarer than "
            f"{option('min_prevalence', part.comparison.min_prevalence)}, in the compared samples. Choose "
            "common features."
        )
    return chosen[fitted]
