"""A screen: resolve each exposure, fit them all, correct over all pairs, store."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from scsign._data.exposures import Panel, exposure_modality, read_exposures, resolve_panel, screened_modalities
from scsign._data.feature_columns import ENTERS_AS
from scsign._data.opening import left_out_warnings
from scsign._data.resolve import shared_params
from scsign._data.storage import Slots, record_models, write
from scsign._data.tested_labels import record_labels
from scsign._design.columns import label
from scsign._design.words import record_screen
from scsign._infer.frames import GIVEN
from scsign._many.screen import Screen
from scsign._many.screen.fit import Screened, fit_all
from scsign._messages import counted, listing, option, use_method, warn
from scsign._run import Job, Store, run_jobs
from scsign._types import Container, Modalities, as_list


def run_screen(*, data: Container, mod: Modalities, key_added: str, **arguments: Any) -> None:
    """Take all the arguments of `tl.screen`."""
    source = exposure_modality(data, arguments["exposures"])

    def prepare(name: str | None, given: dict[str, Any]) -> Job:
        exposures = read_exposures(data, name, given["exposures"], given["covariates"])
        method = Screen.of(given | {"exposures": source or [str(column.name) for column in exposures]})
        panel = resolve_panel(data, name, method, exposures, given)
        return partial(_screen, method.validated(panel.studies[0]), panel, key_added, given)

    run_jobs(
        prepare, data, screened_modalities(data, source, mod), key_added, arguments | {"published": False, "rng": 0}
    )


def _screen(method: Screen, panel: Panel, key: str, arguments: dict[str, Any]) -> Store:
    screened = fit_all(method, panel.studies)
    for message in _warnings(panel, screened, method.alpha):
        warn(message)
    return partial(_store, panel, key, method, arguments, screened)


def _skipped(panel: Panel, screened: Screened) -> dict[str, str]:
    pairs = zip(panel.studies, screened.outcomes, strict=True)
    return panel.skipped | {str(study.columns.exposure.name): own.refusal for study, own in pairs if own.refusal}


def _left_out(panel: Panel, screened: Screened) -> dict[str, str]:
    return panel.left_out | {sample: why for own in screened.outcomes for sample, why in own.left_out}


def _warnings(panel: Panel, screened: Screened, alpha: float) -> list[str]:
    """One of each kind, however many exposures it concerns."""
    names, messages = [str(study.columns.exposure.name) for study in panel.studies], []
    if skipped := _skipped(panel, screened):
        first, why = next(iter(skipped.items()))
        messages.append(
            f"{counted(len(skipped), 'exposure')} could not be tested: {listing(skipped)}. For {first!r}: {why}"
        )
    sizes = [len(study.counts.samples) for study in panel.studies]
    if incomplete := [name for name, size in zip(names, sizes, strict=True) if size < len(panel.counts.samples)]:
        messages.append(
            f"Some samples lack {listing(incomplete)}. Each was tested on those that have it, at least {min(sizes)}."
        )
    if panel.winsorized:
        messages.append(
            f"Far outliers of {listing(panel.winsorized)} were pulled in to Tukey's outer fences. If exposures are "
            "skewed, test their logarithms."
        )
    if doubtful := [name for name, own in zip(names, screened.outcomes, strict=True) if own.in_doubt]:
        messages.append(
            f"The counts allow two readings of how the unchanged features move with {listing(doubtful)}. Test such an "
            f"exposure alone with {use_method('sign_test')} to see both. A measured load ({option('load')}) or "
            f"spike-ins ({option('frame')}) would settle it."
        )
    if idle := set.intersection(*(set(study.plan.idle_covariates) for study in panel.studies)):
        messages.append(
            f"The covariate {listing(sorted(idle))} is constant or repeats the others, so it has no effect."
        )
    smallest = min(own.smallest_pvalue for own in screened.outcomes)
    n_pairs = np.isfinite(screened.stack["pvalue"]).sum()
    if smallest * n_pairs > alpha and not screened.stack["significant"].any():
        messages.append(
            f"With so few samples no p-value can be under {smallest:.2g}, which is too large for one pair alone to be "
            f"significant among {n_pairs:,}."
        )
    return messages + left_out_warnings(_left_out(panel, screened))


def _store(
    panel: Panel, key: str, method: Screen, arguments: dict[str, Any], screened: Screened, warnings: list[str]
) -> None:
    skipped, outcomes = _skipped(panel, screened), screened.outcomes
    plans = [study.plan for study, own in zip(panel.studies, outcomes, strict=True) if own.refusal is None]
    options = {name: value for name, value in asdict(method).items() if name not in ("published", "rng")}
    references = [label(level) for level in as_list(arguments["reference"])]
    # Their own table may be normalised later.
    kept = [column for column in panel.exposures if ENTERS_AS in column.attrs and column.name not in skipped]
    numeric = {
        str(plan.columns.exposure.name): plan.question.levels is None
        for plan in plans
        if ENTERS_AS not in plan.columns.exposure.attrs
    }
    left_out = _left_out(panel, screened)
    entry = {
        "params": {"reference": references or None, **shared_params(arguments), **options},
        **record_screen(plans),
        **record_models(plans),
        "n_samples": panel.adata.n_obs - len(left_out),
        "left_out": left_out,
        "warnings": warnings,
        "labels": record_labels([(own, numeric[str(own.name)]) for own in panel.exposures if own.name in numeric]),
        "skipped": {"exposures": list(skipped), "reasons": list(skipped.values())},
        "kept_exposures": [str(column.name) for column in kept],
        "stack": screened.stack.record,
        "frame": {"method": method.frame if isinstance(method.frame, str) else GIVEN},
        "units": [kind for own in outcomes for kind in own.units],
    }
    shifts = np.array([shift for own in outcomes for shift in own.shifts]).reshape(-1, 3)
    entry["shifts"] = dict(zip(("median", "low", "high"), shifts.T.copy(), strict=True)) if len(shifts) else None
    slots = Slots(screened.stack.flat, obsm={f"{key}_exposures": np.column_stack(kept)} if kept else {})
    write(panel.adata, key, method, panel.counts, panel.fingerprint, entry, slots)
