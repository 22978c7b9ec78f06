"""A screen's exposures, and a checked `Study` for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts.counts import Counts
from scsign._counts.matrices import in_memory_table, open_table
from scsign._counts.scales import READS
from scsign._data.container import check_unique_names, is_mudata, matrix, modality
from scsign._data.feature_columns import feature_columns
from scsign._data.fingerprints import Fingerprint
from scsign._data.library_sizes import warn_of_doubtful_depth
from scsign._data.opening import Opener, check_input, leave_out
from scsign._data.replicates import check_replicates
from scsign._data.resolve import Earlier, complete_samples, read_columns, study_of, vouches_for_rows
from scsign._data.sample_columns import sample_column, term_columns
from scsign._design.columns import is_missing, is_number, label, levels_of
from scsign._design.kinds import ARGUMENTS, CURVE, PAIRWISE, TREND
from scsign._design.plan import Plan
from scsign._design.question import ask
from scsign._infer.study import Study
from scsign._many.screen import MOST_PAIRS, Screen
from scsign._messages import NotEstimableError, either, holding_warnings, listing, named, option
from scsign._types import Container, Modalities, as_list

_UNASKED = dict.fromkeys(ARGUMENTS) | dict.fromkeys((PAIRWISE, TREND, CURVE), False)


@dataclass(frozen=True)
class Panel:
    """A screen before any test, and what storing it needs."""

    adata: AnnData
    counts: Counts
    """Of the samples that have any exposure."""
    fingerprint: Fingerprint
    left_out: dict[str, str]
    exposures: list[pd.Series]
    """Over all samples."""
    studies: list[Study]
    skipped: dict[str, str]
    """Why an exposure has no study."""
    winsorized: list[str]
    """The exposures whose outliers were pulled in."""


def exposure_modality(data: Container, exposures: Any) -> str | None:
    """The modality whose features are the exposures, if that is what they are."""
    return exposures if isinstance(exposures, str) and is_mudata(data) and exposures in data.mod else None


def screened_modalities(data: Container, exposures: Any, mod: Modalities) -> Modalities:
    """`mod`, or of two modalities the one that does not hold the exposures."""
    source = exposure_modality(data, exposures)
    if mod is None and source is not None and len(data.mod) == 2:
        return [name for name in data.mod if name != source]
    return mod


def read_exposures(data: Container, mod: str | None, exposures: Any, covariates: Any) -> list[pd.Series]:
    """One value for each sample of the tested modality, matched by name. Too many are refused before any is read."""
    adata, source = modality(data, mod), exposure_modality(data, exposures)
    if not isinstance(exposures, str | list | tuple | pd.Index | np.ndarray):
        raise TypeError(f"exposures takes a modality's name or a list of columns, not a {type(exposures).__name__}.")
    names = list(dict.fromkeys(as_list(exposures)) if source is None else data.mod[source].var_names)
    if not names:
        raise ValueError(f"{named('exposures')} must name a modality with features, or at least one column.")
    check_pairs(adata.n_vars, len(names))
    if source is None:
        return [sample_column(data, mod, name, "exposures") for name in names]
    other = data.mod[source]
    if other is adata:
        raise ValueError(f"The features of {source!r} cannot be their own exposures. Name another in {option('mod')}.")
    check_unique_names(other)
    if not other.obs_names.isin(adata.obs_names).any():
        raise ValueError(
            f"Samples are matched by name, and {source!r} shares none with the features: its begin "
            f"{listing(other.obs_names, 3)}, and theirs {listing(adata.obs_names, 3)}."
        )
    columns = feature_columns(other, names, adata.obs_names)
    adjusted = {own.name for term in as_list(covariates) for own in term_columns(data, mod, term, "covariates")}
    # A feature may only happen to have a covariate's name.
    return [column.rename(f"{source}:{column.name}") if column.name in adjusted else column for column in columns]


def check_pairs(n_features: int, n_exposures: int) -> None:
    """The results of a screen are all in memory at once."""
    if n_features * n_exposures > MOST_PAIRS:
        raise ValueError(
            f"{n_features:,} features by {n_exposures:,} exposures are {n_features * n_exposures:,} pairs, and a "
            f"screen takes at most {MOST_PAIRS:,}. Drop the rare ones first, as "
            f"{either('pp.filter_features', '--filter-expression')} does."
        )


def resolve_panel(
    data: Container,
    mod: str | None,
    method: Screen,
    exposures: list[pd.Series],
    arguments: Mapping[str, Any],
    earlier: Earlier | None = None,
) -> Panel:
    """Check a screen's input without changing it."""
    adata, layer, n_jobs = modality(data, mod), arguments["layer"], arguments["n_jobs"]
    check_input(adata, arguments["min_prevalence"], n_jobs)
    opener, columns = (
        Opener(adata, layer, method, n_jobs, earlier is None or earlier.used_lengths),
        read_columns(data, mod, exposures[0], arguments, method.columns, first_time=earlier is None),
    )
    known = np.array([~is_missing(exposure) for exposure in exposures])
    keep = np.ones(adata.n_obs, dtype=bool) if earlier is None else earlier.samples
    keep = leave_out(keep, {"no exposure": known.sum(axis=0) == 0}, adata.obs_names, opener.left_out)
    keep = complete_samples(opener, list(columns)[1:], keep)
    table = open_table(matrix(adata, layer) if earlier is None else earlier.values).take(samples=keep)
    counts, fingerprint = opener.counts(table, earlier.scale if earlier else None)
    # Each task gets the whole table, and no more of `var` than it needs.
    light = replace(
        counts,
        table=in_memory_table(counts.table),
        incomplete=counts.incomplete and in_memory_table(counts.incomplete),
        var=counts.var.filter(["reference_frame"]),
    )

    rows, references = counts.table.rows, _references(exposures, arguments["reference"])
    columns, studies, skipped, winsorized = columns.take(rows), [], {}, []
    for exposure, reference, measured in zip(exposures, references, known[:, rows], strict=True):
        name = str(exposure.name)
        own = replace(columns, exposure=exposure if len(rows) == adata.n_obs else exposure.iloc[rows])
        own = own if measured.all() else own.take(measured)
        if not measured.any() or ((values := own.exposure.to_numpy()) == values[0]).all():
            skipped[name] = "It does not vary." if measured.any() else "It has no values."
            continue
        question = ask(own, _UNASKED | {"reference": reference})
        with holding_warnings() as remarks:
            try:
                plan = Plan(question, own, guarded=True)
            except NotEstimableError as refusal:
                skipped[name] = str(refusal)
                continue
        studies.append(study_of(opener, light.take(measured), plan, arguments["min_prevalence"]))
        winsorized += [name] * bool(remarks)
    if not studies:
        raise ValueError("No exposure can be tested. For {!r}: {}".format(*next(iter(skipped.items()))))
    check_pairs(adata.n_vars, sum(len(study.plan.contrasts) for study in studies))
    if earlier is None:
        if not vouches_for_rows(arguments):
            largest_first = sorted(studies, key=lambda study: -len(study.counts.samples))
            check_replicates(data, adata, [(study.plan, study.counts) for study in largest_first])
        if method.compositional and counts.scale in READS:
            warn_of_doubtful_depth(adata, counts, np.zeros(len(rows), dtype=int))
    return Panel(adata, counts, fingerprint, opener.left_out, exposures, studies, skipped, winsorized)


def _references(exposures: list[pd.Series], reference: Any) -> list[str | None]:
    """For each exposure with levels, the first of the named ones that it has."""
    if isinstance(reference, Mapping):
        raise TypeError("reference takes a level or a list of levels. Each exposure uses the first that it has.")
    wanted = [label(level) for level in as_list(reference)]
    levels = [[] if not wanted or (is_number(own) and own.nunique() > 2) else levels_of(own) for own in exposures]
    if unknown := [level for level in wanted if not any(level in own for own in levels)]:
        raise ValueError(f"{named('reference')}: no exposure has the level {listing(unknown)}.")
    return [next((level for level in wanted if level in own), None) for own in levels]
