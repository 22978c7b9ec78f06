"""Join metadata and taxonomy to a table by id."""

from collections.abc import Sequence
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from scsign._messages import listing, warn
from scsign._taxonomy.lineage import RANKS, with_ranks
from scsign._text import plain
from scsign.io._annotations import no_header
from scsign.io._columns import storable, warn_of_near_levels, whole_if_possible
from scsign.io._files import naming_file
from scsign.io._matching import Annotations, Page


def join_metadata(adata: ad.AnnData, metadata: Annotations) -> dict[str, Any]:
    """Add the metadata to `obs`, and report the ids that only one side has."""
    ids = adata.obs_names.tolist()
    page = metadata.page_of(ids, "sample")
    column = _id_column(page, ids)
    if misspelled := page.misspelled(column, ids):
        raise ValueError(
            f"{page.source}: The column {column!r} has {listing(misspelled.values(), 3)} where the table has "
            f"{listing(misspelled, 3)}. They differ in leading zeros, case or punctuation. Spell the ids alike in both."
        )
    frame, known = page.indexed_by(column, ids), set(page.texts[column]) - {""}
    warn_of_near_levels(frame)
    lacking, unused = [name for name in ids if name not in known], sorted(known.difference(ids))
    if lacking:
        warn(
            f"{len(lacking)} of {adata.n_obs} samples are not in {page.source}: {listing(lacking)}. "
            "They were kept, with missing values."
        )
    if unused:
        warn(f"{len(unused)} of {len(known)} ids in {page.source} are not in the table: {listing(unused)}.")
    adata.obs = _updated(adata.obs, frame)
    return {"id_column": column, "samples_without_metadata": lacking, "metadata_without_samples": unused}


def without_metadata_columns(adata: ad.AnnData) -> ad.AnnData:
    """Drop the features of a plain table that only repeat a column of `obs`."""
    columns = {plain(name): column for name, column in adata.obs.items()}
    shared = {i: columns[key] for i, name in enumerate(adata.var_names) if (key := plain(name)) in columns}
    if len(shared) == adata.n_vars:  # the table is its own metadata
        return adata
    repeats = np.zeros(adata.n_vars, dtype=bool)
    for i, column in shared.items():
        known = column.notna().to_numpy() & ~np.isnan(adata.X[:, i])
        values = column[known] if is_numeric_dtype(column) else pd.to_numeric(column[known].astype(str), "coerce")
        repeats[i] = known.any() and np.allclose(values.to_numpy(float), adata.X[known, i])
    if others := [adata.var_names[i] for i in shared if not repeats[i]]:
        warn(f"Read {listing(others)} as abundances, though the metadata has other values under that name.")
    if not repeats.any():
        return adata
    warn(f"Took {listing(adata.var_names[repeats])} to describe the samples, since the metadata has the same values.")
    return ad.AnnData(whole_if_possible(adata.X[:, ~repeats]), obs=adata.obs, var=adata.var[~repeats])


def join_taxonomy(adata: ad.AnnData, taxonomy: Annotations, levels: Sequence[str] | None) -> dict[str, list[str]]:
    """Add rank columns to `var`, and report the features that the taxonomy lacks."""
    ids = adata.var_names.tolist()
    page = taxonomy.page_of(ids, "feature")
    frame = page.indexed_by(_id_column(page, ids), ids)
    if not len(frame):
        raise ValueError(taxonomy.mismatch(ids, "feature"))
    with naming_file(page.source):
        ranks = with_ranks(frame, levels)
    if ranks is None:
        raise ValueError(
            f"{page.source} has no column of lineages, and none named after a rank ({', '.join(RANKS)}). "
            f"Its columns are {listing(frame.columns)}."
        )
    # A taxonomy often covers more than a filtered table, so its spare rows are no news.
    if lacking := adata.var_names[~adata.var_names.isin(frame.index)].tolist():
        warn(
            f"{len(lacking)} of {adata.n_vars} features are not in {page.source}: {listing(lacking)}. "
            "They were kept, without ranks."
        )
    adata.var = _updated(adata.var, ranks)
    return {"features_without_taxonomy": lacking}


def _id_column(page: Page, ids: list[str]) -> str:
    column = page.id_column(ids)
    if column in ids and column not in page.texts[column]:
        raise ValueError(f"{page.source}: {no_header(page.frame.columns[0], column)}")
    return column


def _updated(axis: pd.DataFrame, additions: pd.DataFrame) -> pd.DataFrame:
    additions = storable(additions.reindex(axis.index))
    return pd.concat([axis.drop(columns=additions.columns, errors="ignore"), additions], axis=1)
