"""Repeating a stored test on permuted labels."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from scsign._counts.blocks import progress
from scsign._data.storage import load_results
from scsign._data.stored import StoredTest, tested_modalities
from scsign._design.columns import is_missing
from scsign._infer.relabelling import Relabelling
from scsign._messages import ScsignWarning, listing, warn
from scsign._run import fit, seed_of
from scsign._types import Container, Ints, Seed, as_list

_BINS = 20


def null_check(
    data: Container,
    key: str = "sign_test",
    *,
    mod: str | Sequence[str] | None = None,
    n_permutations: int = 100,
    subject: str | Sequence[str] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Repeat a stored test on permuted labels, to see how often it finds something where there is nothing.

    A test that holds its level has a hit in about `alpha` of the runs, or fewer, for each contrast. Only the samples
    that took part are relabelled. An exposure that is constant within subjects moves between whole subjects, one that
    varies moves within them, and a mixed one does both. With covariates, labels move only between samples of the same
    categories and a like propensity, so that they stay confounded as the real ones are. In an interaction the groups
    move and the visits stay. With nested units, labels move between the units to which they were given.

    Permuting labels also breaks any link between group and depth, or anything else that is not a covariate. A clean
    check therefore does not show that a test copes with groups of unequal depth. In a very small study, some
    permutations are close to the real labels and find the real hits.

    Writes only `uns[key]["null_check"]`, which a rerun of the test discards. It holds `hits` (permutations by
    contrasts), `observed_hits`, `share_with_hits`, `pvalue_histogram` and `observed_histogram` (contrasts by 20 equal
    bins; zeros for ANCOM), `scheme`, `n_permutations`, `n_refused`, `subject` and `rng`.
    :func:`scsign.pl.null_check` draws it.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`.
    mod
        The modality of a MuData, or a list of them; by default all that hold `key`.
    n_permutations
        The number of runs. Each takes as long as the test did.
    subject
        The `obs` column that names repeated samples, or nested units; by default the test's. It steers only the
        permutations, so it shows what ignoring subjects has cost a test.
    rng
        Seeds the permutations.
    n_jobs
        Threads for each run; by default all cores. It does not change the result.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"], covariates=["age", "sex"])
    >>> ss.tl.null_check(adata, n_permutations=10)
    >>> adata.uns["sign_test"]["null_check"]["hits"].shape
    (10, 1)
    """
    if not isinstance(n_permutations, Integral) or n_permutations < 1:
        raise ValueError(f"n_permutations must be a positive whole number, not {n_permutations!r}.")
    tests, seed = [StoredTest.find(data, key, name) for name in tested_modalities(data, key, mod)], seed_of(rng)
    checks = [_check(test, int(n_permutations), subject, seed, n_jobs) for test in tests]
    for test, check in zip(tests, checks, strict=True):
        # A new dict, since a view shares its nested ones with its parent.
        test.adata.uns[key] = {**test.adata.uns[key], "null_check": check}


def _check(
    test: StoredTest, n_permutations: int, subject: str | Sequence[str] | None, seed: int, n_jobs: int | None
) -> dict[str, Any]:
    subject = test.params["subject"] if subject is None else subject if isinstance(subject, str) else list(subject)
    subjects = [test.column(name, "subject") for name in as_list(subject)]
    for column in subjects:
        if (missing := is_missing(column)).any():
            raise ValueError(f"subject: {column.name!r} is missing for {listing(column.index[missing])}. Fill it in.")

    runs: list[tuple[Ints, Ints]] = []
    refusals: list[ValueError] = []
    with progress(n_permutations, "permutations") as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", ScsignWarning)
        method, study = test.reopened(n_jobs)
        relabelling, generator = Relabelling(study.question, study.columns, subjects), np.random.default_rng(seed)
        while len(runs) < n_permutations:
            try:
                result = fit(method, study.relabelled(relabelling.draw(generator)))
                runs.append(_summary([effects.columns for effects in result.contrasts]))
                bar.update()
            except ValueError as error:  # such as labels that a covariate happens to determine
                refusals.append(error)
                if len(refusals) > len(runs) + 20:
                    error.add_note(f"The test refused {len(refusals)} permutations and accepted {len(runs)}.")
                    raise
    if refusals:
        warn(f"The test refused {len(refusals)} permutations, which were drawn again. The first: {refusals[0]}")

    hits, histograms = map(np.array, zip(*runs, strict=True))
    observed_hits, observed_histogram = _summary(
        [table for _, table in load_results(test.adata, test.key).groupby("contrast", sort=False)]
    )
    return {
        "n_permutations": n_permutations,
        "n_refused": len(refusals),
        "scheme": relabelling.scheme,
        "subject": subject,
        "rng": seed,
        "hits": hits,
        "share_with_hits": (hits > 0).mean(axis=0),
        "observed_hits": observed_hits,
        "pvalue_histogram": histograms.sum(axis=0),
        "observed_histogram": observed_histogram,
    }


def _summary(contrasts: list[Any]) -> tuple[Ints, Ints]:
    """For each contrast's columns, the number of hits and the histogram of p-values."""
    histograms = [np.histogram(pd.Series(own["pvalue"]).dropna(), _BINS, (0, 1))[0] for own in contrasts]
    return np.array([own["significant"].sum() for own in contrasts]), np.array(histograms)
