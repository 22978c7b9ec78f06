"""From a reader's table to an AnnData: the final ids, the ranks, and the matrix in its storage."""

from collections.abc import Sequence
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from scsign._counts.lengths import LENGTHS, without_gaps
from scsign._messages import warn
from scsign._taxonomy.lineage import rank_headings, with_ranks
from scsign.io._columns import storable, whole_if_possible
from scsign.io._names import check_unique
from scsign.io._sample_names import are_run_files, as_run_files, spellings
from scsign.io._source import Source
from scsign.io._table import HEADING, MOST_DENSE_CELLS, NAME, Table


def to_anndata(table: Table, source: Source, levels: Sequence[str] | None) -> ad.AnnData:
    """`levels` are the ranks of lineages without prefixes."""
    if 0 in table.values.shape:
        raise ValueError(table.if_empty if len(table.obs) else "The table has no samples.")
    obs = table.obs.drop(columns=HEADING, errors="ignore").set_axis(pd.Index(_sample_ids(table, source)))
    var = _with_names(table.var)
    check_unique(obs.index, "sample ids")
    check_unique(var.index, "feature ids")
    # Metabolites have a class and genes a family, so one such column alone is no taxonomy.
    if not source.taxonomy and list(rank_headings(var)) not in (["class"], ["order"], ["family"]):
        var = var if (ranks := with_ranks(var, levels)) is None else ranks
    values = _matrix(table)
    gaps = values != values
    if not table.gaps_expected and (n_missing := gaps.sum()):
        sample, feature = (positions[0] for positions in gaps.nonzero())
        warn(
            f"{n_missing} of {len(obs) * len(var)} values are missing, the first for sample {obs.index[sample]!r} and "
            f"feature {var.index[feature]!r}. They were read as NaN, not as zero."
        )
    layers = {} if table.lengths is None else {LENGTHS: without_gaps(table.lengths)}
    return ad.AnnData(values, obs=storable(obs), var=storable(var), layers=layers)


def _sample_ids(table: Table, source: Source) -> list[str]:
    ids = table.obs.index.tolist()
    if not table.named_after_files and HEADING not in table.obs:
        return ids
    options = spellings(ids) if table.named_after_files else [ids]
    if HEADING in table.obs and not table.obs[HEADING].hasnans:  # some files of a list may lack it
        options.append(table.obs[HEADING].tolist())
    columns = (texts for page in source.metadata.pages for texts in page.texts.values())
    options += [as_run_files(options[0], texts) for texts in columns if are_run_files(texts)]
    return max(options, key=source.metadata.n_known)


def _with_names(var: pd.DataFrame) -> pd.DataFrame:
    if NAME not in var:
        return var
    names = var[NAME].mask(var[NAME].duplicated(keep=False), var[NAME] + " (" + var.iloc[:, 0] + ")")
    return var.drop(columns=NAME).set_axis(pd.Index(names.tolist()))


def _matrix(table: Table) -> Any:
    values = table.values
    if sparse.issparse(values):
        n_cells = values.shape[0] * values.shape[1]
        if table.stays_sparse or (n_cells > MOST_DENSE_CELLS and 10 * values.nnz < n_cells):
            values = sparse.csr_matrix(values)
            values.data = whole_if_possible(values.data)
            return values
        values = values.toarray()
    return np.ascontiguousarray(whole_if_possible(values))
