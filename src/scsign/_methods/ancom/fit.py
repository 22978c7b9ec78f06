"""Running ANCOM over a study."""

from functools import partial
from typing import Any

import numpy as np

from scsign._counts.blocks import map_features
from scsign._infer.compositions import check_contrasts, contrast_parts, whole_part
from scsign._infer.fold_change import fold_changes, mean_ratios
from scsign._infer.result import Result, collect_effects, scatter
from scsign._infer.shift.bulk import Shift
from scsign._infer.shift.levels import StableFrames
from scsign._infer.study import Study
from scsign._messages import option
from scsign._methods.ancom import DEFAULT_CUTOFF, Ancom
from scsign._methods.ancom.ratios import fit_ancom, percentiles


def fit(options: Ancom, study: Study, *, effects: bool) -> Result:
    """The decision is made here, since it rests on W and not on a p-value."""
    check_contrasts(study, least=2 if options.published else 3)
    frames = None if options.published else StableFrames.of(study)

    fit_together = partial(
        fit_ancom,
        published=options.published,
        share=options.cutoff,
        alpha=options.alpha,
        correction=options.correction,
        n_jobs=study.n_jobs,
    )
    parts, contrasts, cutoffs = contrast_parts(study, frames), [], []
    fits = [found for family in study.plan.families for found in fit_together([parts[index] for index in family])]
    for index, (part, found) in enumerate(zip(parts, fits, strict=True)):
        columns = found.clr | {"statistic": found.w, "significant": found.w >= found.cutoff}
        sides = part.comparison.hypothesis.sides[part.design.codes]
        columns |= map_features(partial(percentiles, codes=sides), part.table, n_jobs=study.n_jobs)
        if frames is not None and effects:
            # W compares a feature with most of the others, so its reference is their bulk, however scattered.
            frame, (shift,) = frames.contrasts[index], frames.contrasts[index].shifts
            bulk = Shift.normal(shift.centre, shift.centre_se)
            columns |= fold_changes(mean_ratios(part.comparison, frame, part.features), part.design.span, bulk)
        contrasts.append(collect_effects(part.features, columns, log_base=np.e if options.published else None))
        cutoffs.append(float(found.cutoff))

    details: dict[str, Any] = {"log_base": np.e, "cutoff": cutoffs}
    omnibus = {}
    if study.plan.joint:
        whole = whole_part(study, frames, study.whole.testable())
        whole.check_features(2)
        (found,) = fit_together([whole])
        missing = np.full(len(found.w), np.nan)
        columns = {"statistic": found.w, "pvalue": missing, "qvalue": missing}
        columns |= {"significant": found.w >= found.cutoff, "clr_f": found.clr_f}
        omnibus = {f"omnibus_{name}": scatter(values, whole.features) for name, values in columns.items()}
        details["omnibus_cutoff"] = float(found.cutoff)
    calls_all = min(*cutoffs, details.get("omnibus_cutoff", 1)) <= 0
    warning = (
        "The published rule puts the cutoff on W at or below 0, so it calls every feature. "
        f"Set {option('cutoff', DEFAULT_CUTOFF)}."
    )
    return Result(study, contrasts, details, omnibus, warnings=[warning] * calls_all)
