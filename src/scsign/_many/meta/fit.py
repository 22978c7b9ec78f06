"""Testing each cohort alone, and pooling each contrast over the cohorts that show it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scsign._design.cohorts import Part, parts_of
from scsign._infer.result import (
    DESCRIPTIVES,
    FOLD_CHANGES,
    ONE_COHORT,
    RARE,
    TESTED,
    Effects,
    Result,
    scatter,
)
from scsign._infer.study import Study
from scsign._infer.variance.regression import Z_95
from scsign._many.meta import TWO_COHORTS, MetaAnalysis
from scsign._many.meta.random_effects import pool
from scsign._messages import NotEstimableError, listing, within
from scsign._methods import driver
from scsign._types import Flags, Floats

_BY_NAME = "Features are matched by name, so spell them alike, and sum OTUs or ASVs to a rank before joining."


@dataclass(frozen=True)
class _Fit:
    part: Part
    result: Result
    """Before the correction, which may cut fold changes at zero."""
    columns: dict[str, Any]

    @property
    def tested(self) -> Flags:
        return np.asarray(self.columns["status"] == TESTED)


def fit(options: MetaAnalysis, study: Study) -> Result:
    """A cohort's results are those of the sign test on its samples alone."""
    fits = [_fit_part(options, study, part) for part in parts_of(study.plan) if part.plan is not None]
    contrasts = [
        _pooled([own for own in fits if own.part.contrast == index], len(study.counts.features))
        for index in range(len(study.plan.contrasts))
    ]
    if not any((own.status == TESTED).any() for own in contrasts):
        raise NotEstimableError(f"No feature could be tested in two cohorts, so there is nothing to pool. {_BY_NAME}")
    n_pooled = [int(np.sum(own.tested & (contrasts[own.part.contrast].status == TESTED))) for own in fits]
    idle = ((own.part.cohort, term) for own in fits for term in own.result.study.plan.idle_covariates)
    unadjusted = [(name, term) for name, term in dict.fromkeys(idle) if term != options.cohort]
    warnings = _warnings(study, fits, n_pooled, unadjusted)

    lost = {sample: why for own in fits for sample, why in own.result.study.left_out.items()}
    for reason in dict.fromkeys(lost.values()):
        study = study.without(study.counts.samples.isin([name for name in lost if lost[name] == reason]), reason)
    details = _details(fits, n_pooled) | {
        "unadjusted": {"cohorts": [name for name, _ in unadjusted], "covariates": [term for _, term in unadjusted]}
    }
    return Result(study, contrasts, details, warnings=warnings, cohorts=[f.columns for f in fits])


def _fit_part(options: MetaAnalysis, study: Study, part: Part) -> _Fit:
    with within(f"the cohort {part.cohort!r}"):
        own = study.of_cohort(part)
        result = driver.fit(options.test.validated(own), own)
    return _Fit(part, result, driver.adjusted(options, result).contrasts[0].described(result.study.contrasts[0]))


def _warnings(study: Study, fits: list[_Fit], n_pooled: list[int], unadjusted: list[tuple[str, str]]) -> list[str]:
    found = [
        f"In the cohort {own.part.cohort!r}: {message}"
        for own in fits
        for message in [*own.part.remarks, *own.result.warnings]
    ]
    for term in dict.fromkeys(term for _, term in unadjusted):
        found.append(
            f"The covariate {term!r} is missing, constant or a repeat of others throughout the cohort "
            f"{listing(name for name, own in unadjusted if own == term)}, and has no effect there."
        )
    for index, hypothesis in enumerate(study.plan.contrasts):
        parts = [(own, count) for own, count in zip(fits, n_pooled, strict=True) if own.part.contrast == index]
        if len(parts) < 2:
            found.append(f"Fewer than two cohorts have {hypothesis.title}, so no feature is tested there.")
        elif apart := [own.part.cohort for own, count in parts if count < own.tested.sum() / 2]:
            found.append(f"Most features of the cohort {listing(apart)} can be tested in no other. {_BY_NAME}")
        if len(names := [own.part.cohort for own, count in parts if count]) == 2:
            found.append(f"{hypothesis.title} rests on {listing(names)}. {TWO_COHORTS}")
    return list(dict.fromkeys(found))


def _pooled(fits: list[_Fit], n_features: int) -> Effects:
    tables = [{**own.columns, **own.result.contrasts[0].columns} for own in fits]

    def stacked(name: str) -> Any:
        return np.array([table[name] for table in tables]).reshape(-1, n_features)

    used = stacked("status").astype(object) == TESTED
    n_cohorts = used.sum(axis=0)
    tested = n_cohorts > 1
    columns: dict[str, Floats] = dict.fromkeys(("estimate", "pvalue", "tau2", "i2"), np.empty(0))
    if tested.any():
        columns = pool(stacked("estimate")[:, tested], stacked("se")[:, tested])
        columns |= _pooled_changes(*(stacked(name)[:, tested] for name in FOLD_CHANGES))
    # A feature that no cohort tested has the first reason other than rarity.
    status = np.full(n_features, RARE, dtype=object)
    for table in tables:
        status = np.where(status == RARE, table["status"], status)
    status[n_cohorts == 1], status[tested] = ONE_COHORT, TESTED

    columns = {name: scatter(values, tested) for name, values in columns.items()}
    values = {name: stacked(name) for name in DESCRIPTIVES}
    return Effects(status, columns | {"n_cohorts": n_cohorts} | _descriptives(values, used | (n_cohorts == 0)))


def _pooled_changes(changes: Floats, low: Floats, high: Floats) -> dict[str, Floats]:
    """From cohorts by features. A bound stays open if no cohort has it."""
    bounds = np.array([low, high])
    finite = np.isfinite(bounds)
    margins = np.where(finite, np.abs(bounds - changes), 0)
    n_bounds = finite.sum(axis=0)
    known = (n_bounds > 0).sum(axis=0) > 1
    if not known.any():
        return {}
    errors = margins.sum(axis=0) / np.maximum(n_bounds, 1) / Z_95
    pooled = pool(np.where(n_bounds > 0, changes, np.nan)[:, known], errors[:, known])
    bounded = finite.any(axis=1)[:, known]
    found = pooled["estimate"], *np.where(bounded, [pooled["ci_low"], pooled["ci_high"]], [[-np.inf], [np.inf]])
    return {name: scatter(values, known) for name, values in zip(FOLD_CHANGES, found, strict=True)}


def _descriptives(cohorts: dict[str, Floats], used: Floats) -> dict[str, Any]:
    """Over the samples of the cohorts that were used."""
    found = {}
    for side in ("group", "reference"):
        sizes = cohorts[f"n_{side}"] * used
        found[f"n_{side}"] = sizes.sum(axis=0).astype(int)
        for name in (f"prevalence_{side}", f"mean_share_{side}"):
            with np.errstate(invalid="ignore"):
                found[name] = np.nansum(cohorts[name] * sizes, axis=0) / sizes.sum(axis=0)
    return found


def _details(fits: list[_Fit], n_pooled: list[int]) -> dict[str, Any]:
    results = [own.result for own in fits]
    cohorts = {
        "names": [own.part.cohort for own in fits],
        "contrasts": [own.part.contrast for own in fits],
        "n_samples": [own.study.contrasts[0].design.n_samples for own in results],
        "n_pooled": n_pooled,
        "scales": [own.study.counts.scale for own in results],
        "detection_floors": [own.study.detection_floor for own in results],
    }
    if "shift" in results[0].details:
        for name in ("median", "low", "high"):
            cohorts[f"shift_{name}"] = [own.details["shift"][name][0] for own in results]
    designs = [own.study.plan.whole.design for own in results]
    return {
        "cohorts": cohorts,
        "frame": {"method": results[0].details["frame"]["method"]},
        "units": [own.details["units"][0] for own in results],
        "curved_covariates": list(dict.fromkeys(term for design in designs for term in design.curved_terms)),
        "as_levels": list(dict.fromkeys(term for design in designs for term in design.level_terms)),
    }
