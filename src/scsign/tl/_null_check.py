"""Repeating a stored test on permuted labels."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsign import tl
from scsign._counts.blocks import progress
from scsign._counts.matrices import open_table
from scsign._data.container import labels, term_columns
from scsign._data.library_sizes import stored_library_size
from scsign._data.resolve import seed_of
from scsign._data.storage import load_results
from scsign._data.stored import StoredTest
from scsign._design.columns import build_design, is_missing, is_number
from scsign._infer.permutations import Permutations
from scsign._messages import ScsignWarning, listing, warn
from scsign._types import Container, Ints, Seed

_BINS = 20


def null_check(
    data: Container,
    key: str = "sign_test",
    *,
    mod: str | None = None,
    n_permutations: int = 100,
    subject: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Repeat a stored test on permuted labels, to see how often it finds something where there is nothing.

    A test that holds its level has a hit in about `alpha` of the runs, or fewer, for each contrast. Only the samples
    that took part are relabelled. An exposure that is constant within subjects moves between whole subjects, one that
    varies moves within them, and a mixed one does both. With covariates, labels move only between samples of the same
    categories and a like propensity, so that they stay confounded as the real ones are.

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
        The modality of a MuData, if several hold `key`.
    n_permutations
        The number of runs. Each takes as long as the test did.
    subject
        The `obs` column that names repeated samples; by default the test's. It steers only the permutations, so it
        shows what ignoring subjects has cost a test.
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
    test = StoredTest.find(data, key, mod)
    subject = test.params["subject"] if subject is None else subject
    terms = {term: term_columns(data, test.mod, term, "covariates") for term in test.params["covariates"]}
    permutations, seed = _permutations(test, terms, subject), seed_of(rng)
    scheme = permutations.describe(", ".join(terms))
    stand_in, generator = _stand_in(test, terms), np.random.default_rng(seed)

    runs: list[tuple[Ints, Ints]] = []
    refusals: list[ValueError] = []
    with progress(n_permutations, "permutations") as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", ScsignWarning)
        while len(runs) < n_permutations:
            try:
                runs.append(_rerun(test, stand_in, permutations.draw(generator), n_jobs))
                bar.update()
            except ValueError as error:  # such as labels that a covariate happens to determine
                refusals.append(error)
                if len(refusals) > len(runs) + 20:
                    error.add_note(f"The test refused {len(refusals)} permutations and accepted {len(runs)}.")
                    raise
    if refusals:
        warn(f"The test refused {len(refusals)} permutations, which were drawn again. The first: {refusals[0]}")

    hits, histograms = map(np.array, zip(*runs, strict=True))
    observed_hits, observed_histogram = _summary(test.adata, key)
    check = {
        "n_permutations": int(n_permutations),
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
    # A new dict, since a view shares its nested ones with its parent.
    test.adata.uns[key] = {**test.adata.uns[key], "null_check": check}


def _permutations(test: StoredTest, terms: dict[str, list[pd.Series]], subject: str | None) -> Permutations:
    changed = f"The samples, features or labels have changed since {test.key!r} was computed. Run the test again."
    if test.adata.shape != (test.entry["n_obs"], test.entry["n_vars"]):
        raise ValueError(changed)
    kept = {term: [column.iloc[test.rows] for column in columns] for term, columns in terms.items()}
    design = build_design(test.exposure, test.levels, kept, None)
    if design.sizes.tolist() != test.entry["group_sizes"]:
        raise ValueError(changed)
    if subject is not None:
        subjects = test.column(subject, "subject")
        if (missing := is_missing(subjects)).any():
            raise ValueError(f"subject: {subject!r} is missing for {listing(subjects.index[missing])}. Fill it in.")
        design = replace(design, subjects=pd.factorize(labels(subjects), sort=True)[0])
    coded = {term: all(not is_number(column) or column.nunique() <= 2 for column in kept[term]) for term in kept}
    permutations = Permutations(design, np.array([coded[term] for term in design.covariate_terms], dtype=bool))
    trial = np.random.default_rng(0)
    if all(np.array_equal(permutations.draw(trial), permutations.observed) for _ in range(50)):
        raise ValueError(
            f"{test.params['groupby']!r} cannot be permuted: no samples that are alike in "
            f"{listing([*terms, *filter(None, [subject])])} differ in it, so its effect is hard to tell from theirs."
        )
    return permutations


def _stand_in(test: StoredTest, terms: dict[str, list[pd.Series]]) -> AnnData:
    """An object that shares the matrix and holds only the columns that the test reads, to take the runs' results."""
    adata, named = test.adata, [test.params["subject"], test.params.get("load")]
    columns = {column.name: column for columns in terms.values() for column in columns}
    columns |= {name: test.column(name, "key") for name in named if name is not None}
    values = test.matrix()
    table = open_table(values).take(samples=test.rows)
    if (sizes := stored_library_size(adata, test.params["layer"], table)) is not None:
        columns["library_size"] = sizes
    return AnnData(
        values.tocsc() if sparse.issparse(values) else values,  # or each run would convert it
        obs=pd.DataFrame({name: column.reindex(adata.obs_names) for name, column in columns.items()}, adata.obs_names),
        var=pd.DataFrame(index=adata.var_names),
    )


def _rerun(test: StoredTest, stand_in: AnnData, exposure: Any, n_jobs: int | None) -> tuple[Ints, Ints]:
    values = exposure if test.levels is None else np.array(test.levels, dtype=object)[exposure]
    # The samples that took no part get no label, and so take none again.
    stand_in.obs[test.params["groupby"]] = pd.Series(values, index=stand_in.obs_names[test.rows])
    params = {name: value for name, value in test.params.items() if name not in ("layer", "write_layer")}
    getattr(tl, test.entry["method"])(stand_in, **params, n_jobs=n_jobs, key_added=test.key)
    return _summary(stand_in, test.key)


def _summary(adata: AnnData, key: str) -> tuple[Ints, Ints]:
    """For each contrast, the number of hits and the histogram of p-values."""
    contrasts = [table for _, table in load_results(adata, key).groupby("group", sort=False)]
    histograms = [np.histogram(table["pvalue"].dropna(), _BINS, (0, 1))[0] for table in contrasts]
    return np.array([table["significant"].sum() for table in contrasts]), np.array(histograms)
