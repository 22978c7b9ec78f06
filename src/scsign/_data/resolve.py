"""The one resolver: a container and the shared arguments in, a checked `Study` out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.counts import Counts
from scsign._counts.matrices import open_table
from scsign._data.cell_types import column_of_all_types
from scsign._data.cohorts import open_cohorts, without_idle_cohorts
from scsign._data.container import matrix, modality
from scsign._data.fingerprints import Fingerprint
from scsign._data.library_sizes import warn_of_doubtful_depth
from scsign._data.opening import Opener, check_input, leave_out
from scsign._data.replicates import check_replicates
from scsign._data.sample_columns import sample_column, term_columns
from scsign._design.checks import answerable
from scsign._design.cohorts import COHORT, completed_by_cohort, parts_of, warn_of_absent_cohorts
from scsign._design.columns import Columns, is_missing
from scsign._design.contrasts import Contrast
from scsign._design.dates import as_dates
from scsign._design.kinds import CONTRASTS, PLAIN
from scsign._design.plan import Plan
from scsign._design.question import Question, ask
from scsign._infer.study import Study
from scsign._messages import NotEstimableError, use_default, use_method, warn
from scsign._methods import METHODS
from scsign._methods.base import Method
from scsign._types import Container, Flags, as_list


@dataclass(frozen=True)
class Source:
    """A study, and what storing its results needs to know of where it came from."""

    adata: AnnData
    study: Study
    fingerprint: Fingerprint
    params: dict[str, Any]
    """The shared arguments, as they are stored."""
    untested: list[Contrast]
    """Those that were asked for, and need a level that is too small."""


@dataclass(frozen=True)
class Earlier:
    """What a stored test ran on, wherever that now is."""

    values: Any
    scale: str
    samples: Flags
    cohort_scales: Mapping[str, str]
    used_lengths: bool


def resolve(
    data: Container, mod: str | None, method: Method, arguments: Mapping[str, Any], earlier: Earlier | None = None
) -> Source:
    """Check a call's input without changing it."""
    adata, layer, n_jobs = modality(data, mod), arguments["layer"], arguments["n_jobs"]
    check_input(adata, arguments["min_prevalence"], n_jobs)
    exposure = sample_column(data, mod, arguments["groupby"], "groupby")
    columns = read_columns(data, mod, exposure, arguments, method.columns, first_time=earlier is None)
    asked = ask(columns, arguments, None if earlier else column_of_all_types(data, mod, arguments["groupby"]))
    check_design(method, asked.needs)
    question = answerable(asked, replace(columns, subjects=[]))
    in_one_model = partial(_one_model_answers, question, columns)
    if question.kind == CONTRASTS and not method.shares_variances:
        idle = set(question.levels or ()).difference(*(own.weights for own in question.contrasts))
        question = question.without(idle) or question
    opener = Opener(adata, layer, method, n_jobs, earlier is None or earlier.used_lengths)
    by_cohort = COHORT in columns.extra
    concerned = question.concerns(columns) if earlier is None else earlier.samples
    if by_cohort:
        columns = completed_by_cohort(columns, concerned)
    keep = complete_samples(opener, columns, concerned)

    table = open_table(matrix(adata, layer) if earlier is None else earlier.values).take(samples=keep)
    cohorts: dict[str, Counts] = {}
    if by_cohort:
        warn_of_absent_cohorts(columns, keep)
        counts, fingerprint, cohorts = open_cohorts(opener, table, columns, earlier.cohort_scales if earlier else {})
    else:
        counts, fingerprint = opener.counts(table, earlier.scale if earlier else None)
    question = answerable(question, columns.take(counts.table.rows), asked)
    counts = counts.take(question.concerns(columns)[counts.table.rows])
    depth = counts.totals / counts.reads.unit if method.compositional and not counts.of_intensities else None
    columns = replace(columns.take(counts.table.rows), depth=depth)
    try:
        # Each cohort's own plan is guarded instead.
        plan = Plan(question, columns, guarded=not (method.published or by_cohort), pooled=method.shares_variances)
    except NotEstimableError as refusal:
        if not (by_cohort or method.shares_variances) and in_one_model():
            refusal.args = (f"{refusal} Or use {use_method('moderated_test')}, which learns from the other levels.",)
        raise
    study = replace(study_of(opener, counts, plan, arguments["min_prevalence"]), cohorts=cohorts)
    if by_cohort:
        study = without_idle_cohorts(study)
    if earlier is None and not vouches_for_rows(arguments):
        check_replicates(data, adata, _tests(study), published=method.published)
    if method.compositional and counts.scale in scales.READS:
        warn_of_doubtful_depth(adata, counts, plan.whole.design.codes)
    params = {"groupby": arguments["groupby"], **question.params, **shared_params(arguments)}
    kept = {own.name for own in question.contrasts}
    return Source(adata, study, fingerprint, params, [own for own in asked.contrasts if own.name not in kept])


def _one_model_answers(question: Question, columns: Columns) -> bool:
    complete = question.concerns(columns) & ~np.any([is_missing(column) for column in columns], axis=0)
    try:
        return Plan(question, columns.take(complete), guarded=True, pooled=True).pooled
    except NotEstimableError:
        return False


def vouches_for_rows(arguments: Mapping[str, Any]) -> bool:
    """``subject=[]`` says that the rows are independent, whatever they look like."""
    return arguments["subject"] is not None and not as_list(arguments["subject"])


def _tests(study: Study) -> list[tuple[Plan, Counts]]:
    if not study.cohorts:
        return [(study.plan, study.counts)]
    return [(part.plan, study.of_cohort(part).counts) for part in parts_of(study.plan) if part.plan is not None]


def complete_samples(opener: Opener, columns: Iterable[pd.Series], concerned: Flags) -> Flags:
    """Flag those of the `concerned` that have a value in each column."""
    reasons = {f"missing {column.name}": is_missing(column) for column in columns}
    return leave_out(concerned, reasons, opener.adata.obs_names, opener.left_out)


def study_of(opener: Opener, counts: Counts, plan: Plan, min_prevalence: float) -> Study:
    """As the opener's method needs it."""
    method = opener.method
    floored, omits_missing = method.compositional and not method.published, method.missing_values == "omit"
    return Study(counts, plan, min_prevalence, method.published, floored, omits_missing, opener.n_jobs, opener.left_out)


def shared_params(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are not the question's or the method's own, as they are stored."""
    subjects = as_list(arguments["subject"])
    return {
        "covariates": list(dict.fromkeys(as_list(arguments["covariates"]))),
        "subject": subjects[0] if len(subjects) == 1 else None if arguments["subject"] is None else subjects,
        "layer": arguments["layer"],
        "min_prevalence": float(arguments["min_prevalence"]),
    }


def read_columns(
    data: Container,
    mod: str | None,
    exposure: pd.Series,
    arguments: Mapping[str, Any],
    extra: Mapping[str, str],
    *,
    first_time: bool,
) -> Columns:
    """The columns that the shared arguments name, and those in `extra`, for all samples of the modality."""
    visit = arguments.get("interaction")
    terms = {term: term_columns(data, mod, term, "covariates") for term in as_list(arguments["covariates"])}
    return Columns(
        exposure=exposure,
        terms={term: [_as_covariate(column, first_time) for column in own] for term, own in terms.items()},
        subjects=[sample_column(data, mod, name, "subject") for name in as_list(arguments["subject"])],
        visit=None if visit is None else sample_column(data, mod, visit, "interaction"),
        extra={argument: sample_column(data, mod, name, argument) for argument, name in extra.items()},
    )


def _as_covariate(column: pd.Series, first_time: bool) -> pd.Series:
    if (dates := as_dates(column)) is None:
        return column
    if first_time:
        warn(
            f"The covariate {column.name!r} holds dates, from {dates.min():%d %B %Y} to {dates.max():%d %B %Y}, and "
            "counts in days. A few dates that each have several samples are adjusted for as batches."
        )
    return dates


def check_design(method: Method, needs: Mapping[str, str]) -> None:
    """`needs` has the words that asked for each design."""
    for design, asked in needs.items():
        if design not in method.designs:
            able = [use_method(name) for name, other in METHODS.items() if design in other.designs]
            raise ValueError(f"{method.name} cannot test with {asked}. Use {' or '.join(able)}.")
        if method.published and design not in PLAIN:
            raise ValueError(f"The published methods have nothing like {asked}. {use_default()}")
