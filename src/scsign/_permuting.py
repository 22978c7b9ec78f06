"""A null check: reopen a stored test, and fit it to permuted labels again and again."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from scsign._counts.blocks import progress
from scsign._data.container import modality
from scsign._data.sample_columns import sample_column
from scsign._data.storage import load_entry
from scsign._data.stored import StoredTest, reopened_screen
from scsign._data.tables import load_results
from scsign._design.columns import is_missing
from scsign._design.words import first_contrasts, is_screen
from scsign._infer.relabelling import CohortRelabelling, Relabelling
from scsign._many.screen.fit import fit_all
from scsign._messages import NotEstimableError, holding_warnings, listing, warn
from scsign._methods import driver
from scsign._types import Container, Ints, as_list

_BINS = 20
_Run = Callable[[np.random.Generator], list[Mapping[str, Any]]]
"""Gives the columns of each family of tests, under new labels."""


def check_by_permuting(
    data: Container, key: str, mod: str | None, n_permutations: int, subject: Any, seed: int, n_jobs: int | None
) -> dict[str, Any]:
    """The record for `uns[key]["null_check"]`."""
    adata = modality(data, mod)
    entry = load_entry(adata, key)
    subject, screened = entry["params"]["subject"] if subject is None else subject, is_screen(entry)
    runs: list[tuple[Ints, Ints]] = []
    refusals: list[NotEstimableError] = []
    with progress(n_permutations, "permutations") as bar, holding_warnings():
        run, scheme = (_screen_runs if screened else _test_runs)(data, key, mod, subject, n_jobs)
        generator = np.random.default_rng(seed)
        while len(runs) < n_permutations:
            try:
                runs.append(_summary(run(generator)))
                bar.update()
            except NotEstimableError as error:  # such as labels that a covariate happens to determine
                refusals.append(error)
                if len(refusals) > len(runs) + 20:
                    error.add_note(f"The test refused {len(refusals)} permutations and accepted {len(runs)}.")
                    raise
    if refusals:
        warn(f"The test refused {len(refusals)} permutations, which were drawn again. The first: {refusals[0]}")

    hits, histograms = map(np.array, zip(*runs, strict=True))
    results = load_results(adata, key)
    observed_hits, observed_histogram = _summary(
        [results] if screened else [table for _, table in results.groupby("contrast", sort=False)]
    )
    return {
        "n_permutations": n_permutations,
        "n_refused": len(refusals),
        "scheme": scheme,
        "subject": subject,
        "rng": seed,
        "hits": hits,
        "share_with_hits": (hits > 0).mean(axis=0),
        "observed_hits": observed_hits,
        "pvalue_histogram": histograms.sum(axis=0),
        "observed_histogram": observed_histogram,
    }


def _test_runs(data: Container, key: str, mod: str | None, subject: Any, n_jobs: int | None) -> tuple[_Run, str]:
    """Each tested column is permuted on its own, while any others stay put as its covariates."""
    reopened = []
    for index in first_contrasts(load_entry(modality(data, mod), key)):
        test = StoredTest.find(data, key, mod, index)
        subjects = _complete(test.subject_columns(subject))
        method, study = test.reopened(n_jobs)
        relabelling = (CohortRelabelling if study.cohorts else Relabelling)(study.question, study.columns, subjects)
        reopened.append((method, study, relabelling))

    def run(generator: np.random.Generator) -> list[Mapping[str, Any]]:
        results = [
            driver.adjusted(method, driver.fit(method, study.relabelled(relabelling.draw(generator)), effects=False))
            for method, study, relabelling in reopened
        ]
        return [effects.columns for result in results for effects in result.contrasts]

    schemes = [own.scheme for _, _, own in reopened]
    return run, "as its design allows, keeping its link to the other columns" if schemes[1:] else schemes[0]


def _screen_runs(data: Container, key: str, mod: str | None, subject: Any, n_jobs: int | None) -> tuple[_Run, str]:
    """An exposure whose new labels are refused sits that run out. Among many, some always would be."""
    method, panel = reopened_screen(data, key, mod, n_jobs)
    subjects = _complete([sample_column(data, mod, name, "subject")[panel.counts.samples] for name in as_list(subject)])
    relabellings = [
        Relabelling(study.question, study.columns, [column[study.counts.samples] for column in subjects])
        for study in panel.studies
    ]

    def run(generator: np.random.Generator) -> list[Mapping[str, Any]]:
        studies, refusal = [], NotEstimableError()
        for study, relabelling in zip(panel.studies, relabellings, strict=True):
            try:
                studies.append(study.relabelled(relabelling.draw(generator)))
            except NotEstimableError as error:
                refusal = error
        if not studies:
            raise refusal
        stack = fit_all(method, studies, effects=False).stack
        return [{name: stack[name].ravel() for name in ("pvalue", "significant")}]

    return run, " or ".join(dict.fromkeys(own.scheme for own in relabellings))


def _complete(subjects: list[pd.Series]) -> list[pd.Series]:
    for column in subjects:
        if (missing := is_missing(column)).any():
            raise ValueError(f"subject: {column.name!r} is missing for {listing(column.index[missing])}. Fill it in.")
    return subjects


def _summary(families: list[Any]) -> tuple[Ints, Ints]:
    """For each family's columns, the number of hits and the histogram of p-values."""
    histograms = [np.histogram(pd.Series(own["pvalue"]).dropna(), _BINS, (0, 1))[0] for own in families]
    return np.array([own["significant"].sum() for own in families], dtype=int), np.array(histograms)
