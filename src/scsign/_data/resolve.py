"""The one resolver: a container and the shared arguments in, a checked `Study` out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.counts import Counts
from scsign._counts.gaps import gaps_as_zeros, gaps_by_sample
from scsign._counts.matrices import open_table
from scsign._counts.profile import MissingValuesError, Profile, is_logged, profile_table
from scsign._counts.table import Table
from scsign._data.container import check_unique_names, in_memory, matrix, modality, sample_column, term_columns
from scsign._data.library_sizes import checked_library_size, totals, warn_of_doubtful_depth
from scsign._data.raw_counts import raw_remedy
from scsign._data.replicates import check_replicates
from scsign._data.witnesses import Witnesses
from scsign._design.columns import Columns, is_missing
from scsign._design.kinds import PLAIN
from scsign._design.plan import Plan
from scsign._design.question import Question, ask
from scsign._infer.study import Study
from scsign._messages import either, listing, named, option, use_default, use_method
from scsign._methods import METHODS
from scsign._methods.base import Method
from scsign._types import Container, Flags, as_list


@dataclass(frozen=True)
class Source:
    """A study, and what storing its results needs to know of where it came from."""

    adata: AnnData
    study: Study
    witnesses: Witnesses
    params: dict[str, Any]
    """The shared arguments, as they are stored."""


@dataclass(frozen=True)
class Earlier:
    """What a stored test ran on, wherever that now is."""

    values: Any
    scale: str
    samples: Flags


def resolve(
    data: Container, mod: str | None, method: Method, arguments: Mapping[str, Any], earlier: Earlier | None = None
) -> Source:
    """Check a call's input without changing it."""
    adata, layer, n_jobs = modality(data, mod), arguments["layer"], arguments["n_jobs"]
    _check_container(adata)
    _check_numbers(arguments["min_prevalence"], n_jobs)
    columns = read_columns(data, mod, arguments, method.columns)
    question = ask(columns, arguments)
    _check_design(method, question)
    left_out: dict[str, str] = {}
    reasons = {f"missing {column.name}": is_missing(column) for column in columns}
    concerned = question.concerns(columns) if earlier is None else earlier.samples
    keep = _leave_out(concerned, reasons, adata.obs_names, left_out)

    table = open_table(matrix(adata, layer) if earlier is None else earlier.values).take(samples=keep)
    gapped = None
    if method.gaps is not None and (n_gaps := gaps_by_sample(table)).any():
        measured = _leave_out(keep[keep], {"no values": n_gaps == adata.n_vars}, adata.obs_names[keep], left_out)
        gapped = table.take(samples=measured)
        table = gaps_as_zeros(gapped)
    profile = _profile(table, adata, method, n_jobs)
    scale = check_scale(profile, method.scales, adata, layer) if earlier is None else earlier.scale
    compositional = scales.SIGNED not in method.scales
    witnesses, filled = Witnesses.named(adata, table, profile.cells), (profile.row_sums > 0) | (not compositional)
    _leave_out(np.ones(len(filled), dtype=bool), {"no counts": ~filled}, adata.obs_names[table.rows], left_out)

    table, row_sums = table.take(samples=filled), profile.row_sums[filled]
    plan = Plan(question, columns.take(table.rows), guarded=not method.published)
    if earlier is None:
        check_replicates(data, adata, plan, table.rows, published=method.published)
    sizes = checked_library_size(adata, layer, table, row_sums, scale) if compositional else row_sums
    counts = Counts(
        table=table,
        samples=adata.obs_names[table.rows],
        var=in_memory(adata.var),
        scale=scale,
        may_be_logs=scale not in scales.ABUNDANCES or profile.could_be_logs,
        row_sums=row_sums,
        library_size=sizes,
        totals=totals(sizes, row_sums, scale) if compositional else np.ones(len(sizes)),
        reads=profile.reads.take(filled),
        gapped=gapped,
    )
    study = Study(
        counts,
        plan,
        arguments["min_prevalence"],
        floored=compositional and not method.published,
        omits_gaps=method.gaps == "omit",
        n_jobs=n_jobs,
        left_out=left_out,
    )
    if compositional and scale != scales.RELATIVE:
        warn_of_doubtful_depth(adata, table, sizes, row_sums, plan.whole.design.codes)
    subjects = as_list(arguments["subject"])
    params = {
        "groupby": arguments["groupby"],
        **question.params,
        "covariates": list(columns.terms),
        "subject": subjects if subjects[1:] else next(iter(subjects), None),
        "layer": layer,
        "min_prevalence": float(arguments["min_prevalence"]),
    }
    return Source(adata, study, witnesses, params)


def read_columns(data: Container, mod: str | None, arguments: Mapping[str, Any], extra: Mapping[str, str]) -> Columns:
    """The columns that the shared arguments name, and those in `extra`, for all samples of the modality."""
    visit = arguments["interaction"]
    return Columns(
        exposure=sample_column(data, mod, arguments["groupby"], "groupby"),
        terms={term: term_columns(data, mod, term, "covariates") for term in as_list(arguments["covariates"])},
        subjects=[sample_column(data, mod, name, "subject") for name in as_list(arguments["subject"])],
        visit=None if visit is None else sample_column(data, mod, visit, "interaction"),
        extra={argument: sample_column(data, mod, name, argument) for argument, name in extra.items()},
    )


def check_scale(profile: Profile, accepts: Collection[str], adata: AnnData, layer: str | None) -> str:
    """Name the table's scale, and refuse it if the method cannot use it."""
    found = scales.LOGGED if is_logged(profile, adata.uns, layer) else profile.scale
    if found in accepts:
        return found
    others = [name for name in adata.layers if name not in (None, layer)]
    remedy = f"Name the raw counts with {option('layer')} (the other layers are: {listing(others) or 'none'})"
    if found in scales.ABUNDANCES:
        problem = "this method models the sampling of whole reads"
        remedy += f", or use {use_method('sign_test')}, which accepts them"
    else:
        problem = "ratios between features need counts or proportions"
        remedy += (
            f", or, for values that are not compositional, use {use_method('sign_test')} with {option('frame', 'none')}"
        )
    place = either("X", "The table") if layer is None else f"The layer {layer!r}"
    kind = "proportions or other relative abundances" if found == scales.RELATIVE else found
    raise ValueError(f"{place} holds {kind} ({profile.example}), but {problem}. {remedy}.{raw_remedy(adata)}")


def _profile(table: Table, adata: AnnData, method: Method, n_jobs: int | None) -> Profile:
    try:
        return profile_table(table, adata.obs_names[table.rows], adata.var_names, n_jobs=n_jobs)
    except MissingValuesError as error:
        if method.gaps is not None:
            raise MissingValuesError(f"{error} Only NaN counts as missing, so set the log of a zero to that.") from None
        raise MissingValuesError(
            f"{error} Or, if the values are not compositional, use {use_method('sign_test')} or "
            f"{use_method('moderated_test')} with {option('frame', 'none')}, and say what NaN means: "
            f"{option('missing', 'omit')} if it was not measured, or {option('missing', 'lowest')} if it was too low."
        ) from None


def _check_design(method: Method, question: Question) -> None:
    for design, asked in question.needs.items():
        if design not in method.designs:
            able = [use_method(name) for name, other in METHODS.items() if design in other.designs]
            raise ValueError(f"{method.name} cannot test with {asked}. Use {' or '.join(able)}.")
        if method.published and design not in PLAIN:
            raise ValueError(f"The published methods have nothing like {asked}. {use_default()}")


def _check_container(adata: AnnData) -> None:
    if not adata.n_obs or not adata.n_vars:
        raise ValueError(f"The table is empty: it has {adata.n_obs} samples and {adata.n_vars} features.")
    if adata.is_view and adata.isbacked:
        raise ValueError("A view of a backed AnnData cannot hold results. Use groups=, or call .to_memory() on it.")
    check_unique_names(adata)


def _check_numbers(min_prevalence: float, n_jobs: int | None) -> None:
    if not isinstance(min_prevalence, Real) or not 0 <= min_prevalence <= 1:
        raise ValueError(f"{named('min_prevalence')} is a share of samples between 0 and 1, not {min_prevalence!r}.")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or (n_jobs < 1 and n_jobs != -1)):
        raise ValueError(f"{named('n_jobs')} must be a positive whole number, or None for all cores, not {n_jobs!r}.")


def _leave_out(keep: Flags, reasons: dict[str, Flags], names: pd.Index, record: dict[str, str]) -> Flags:
    for reason, flags in reasons.items():
        record.update(dict.fromkeys(names[keep & flags], reason))
        keep = keep & ~flags
    if not keep.any():
        raise ValueError(f"No sample is left to test. Reasons: {listing(dict.fromkeys(record.values()))}.")
    return keep
