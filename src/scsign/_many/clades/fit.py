"""The clades join the table as further features, so that one sign test gives them the others' frame and priors."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scsign._infer.result import Effects, Result
from scsign._infer.study import Study
from scsign._many.clades import CladeTest
from scsign._methods import driver
from scsign._taxonomy.lineage import RANKS
from scsign._taxonomy.taxa import required_taxonomy, taxa_at
from scsign._types import Flags, Ints


def fit(options: CladeTest, study: Study, *, effects: bool) -> Result:
    """A row for each clade, from the highest rank down."""
    counts, taxonomy = study.counts, required_taxonomy(study.counts.var)
    codes, taxa = zip(*(taxa_at(taxonomy, rank) for rank in options.ranks), strict=True)
    starts = np.cumsum([0, *map(len, taxa)])
    clades = np.array(codes) + starts[:-1, None]
    summed = ~counts.features.isin(options.frame if isinstance(options.frame, list) else [])  # not the spike-ins
    members, columns = _distinct_sums(clades, summed)

    found = driver.fit(options.test, replace(study, counts=counts.with_sums(members)), effects=effects)
    contrasts = [{name: values[columns] for name, values in own.items()} for own in found.described()]
    strata = np.repeat(np.arange(len(taxa)), np.diff(starts))
    return replace(
        found,
        study=replace(found.study, counts=counts.take(counts.samples.isin(found.study.counts.samples))),
        contrasts=[Effects(own.pop("status"), own) for own in contrasts],
        per_feature={name: values[columns] for name, values in found.per_feature.items()},
        per_sample={},
        frame=None,
        rows=_rows(pd.concat(taxa), np.array(options.ranks)[strata], np.bincount(clades.ravel())),
        strata=strata,
    )


def _distinct_sums(clades: Ints, summed: Flags) -> tuple[csr_array, Ints]:
    """From each feature's clade at each rank: features by the sums that are needed, and each clade's column.

    A clade of one feature is that feature's own column. Clades are nested, so two are the same if they agree in their
    first member and in their size.
    """
    n_ranks, n_features = clades.shape
    order = np.argsort(~summed, kind="stable")
    first = order[np.unique(clades[:, order], return_index=True)[1] % n_features]
    sizes = np.bincount(clades[:, summed].ravel(), minlength=len(first))
    several = np.flatnonzero(sizes > 1)
    _, examples, places = np.unique((first * (n_features + 1) + sizes)[several], return_index=True, return_inverse=True)
    first[several] = n_features + places
    cells = np.tile(np.flatnonzero(summed), n_ranks), clades[:, summed].ravel()
    members = csr_array((np.ones(len(cells[0])), cells), shape=(n_features, len(first)))
    return members[:, several[examples]], first


def _rows(taxa: pd.DataFrame, ranks: np.ndarray, sizes: Ints) -> pd.DataFrame:
    """A name may recur at another rank, so the ids of those that do include it."""
    names = taxa.index
    ids = np.where(names.duplicated(keep=False), names + " (" + ranks + ")", names)
    lineages = {rank: pd.Categorical(taxa[rank]) for rank in RANKS if rank in taxa}
    return pd.DataFrame({"feature": names, "rank": ranks, "n_features": sizes, **lineages}, index=ids)
