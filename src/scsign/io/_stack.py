"""One table from files that hold different samples, if their features can be compared."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from scsign._messages import listing, warn
from scsign._taxonomy.lineage import clean_name, prefix_rank
from scsign.io._non_features import unassigned_name
from scsign.io._table import HIGHER_RANKS, NAME, Table


def stack(files: Iterable[tuple[str, Table]]) -> Table:
    """The files come one at a time, and of each only the values and the new features are kept."""
    position: dict[str, int] = {}
    labels: dict[str, tuple[str, str]] = {}
    agreed: dict[str, tuple[str, str]] = {}
    names, tables, blocks = [], [], []
    for file, table in files:
        _check_agreement(agreed, file, {"format": table.format, **table.basis}.items(), "The {} differs")
        if NAME in table.var:
            _check_agreement(labels, file, table.var[NAME].items(), "The databases differ in the name of taxon {}")
        n_known = len(position)
        columns = np.array([position.setdefault(key, len(position)) for key in table.var.index.tolist()], np.int32)
        blocks.append((columns, table.values))
        names.append(file)
        tables.append(replace(table, values=None, var=table.var[columns >= n_known]))
    var = pd.concat([table.var.astype(object) for table in tables if len(table.var)] or [tables[0].var])
    obs = _stacked_obs([table.obs for table in tables])
    if found_only := all(table.lists_found_only for table in tables):
        if len(var) and (empty := [file for file, (own, _) in zip(names, blocks, strict=True) if not len(own)]):
            warn(f"No feature is listed in {listing(empty)}, so all its values are zero.")
        values = sparse.vstack([_spread(columns, own, len(var)) for columns, own in blocks], format="csr")
    else:
        for file, (columns, _) in zip(names, blocks, strict=True):
            if len(columns) < len(var):
                lacking = listing(var.index.delete(columns))
                raise ValueError(f"{file} lacks features that other files have: {lacking}. Merge the tables first.")
        parts = [own[:, np.argsort(columns)] for columns, own in blocks]
        values = (
            sparse.vstack(list(map(sparse.csr_matrix, parts))) if any(map(sparse.issparse, parts)) else np.vstack(parts)
        )
    after_files = all(table.named_after_files for table in tables)
    whole = replace(tables[0], values=values, obs=obs, var=var, lengths=_stacked_lengths(names, tables, blocks))
    return replace(whole, named_after_files=after_files, lists_found_only=found_only)


def check_one_taxonomy(table: Table) -> None:
    """Another release of a database renames higher taxa, so that a taxon has two lineages that never share a sample."""
    rows = defaultdict(list)
    for i, name in enumerate(table.var.index.tolist() if table.lists_found_only else ()):
        if (levels := name.split("|"))[1:] and prefix_rank(levels[-1]):
            rows[levels[0], levels[-2], levels[-1]].append(i)
    twins = [own[:2] for (*_, name), own in rows.items() if own[1:] and clean_name(name)]
    if not twins:
        return
    first, second = (sparse.csc_matrix(table.values[:, [own[side] for own in twins]]) > 0 for side in (0, 1))
    apart = (first.multiply(second).getnnz(axis=0) == 0) & (first.getnnz(axis=0) > 0) & (second.getnnz(axis=0) > 0)
    if 2 * apart.sum() > len(twins) and 2 * ((first + second)[:, apart].getnnz(axis=1) > 0).sum() > len(table.obs):
        raise ValueError(
            f"Some samples have {table.var.index[twins[apart.argmax()][0]]!r} where others have "
            f"{table.var.index[twins[apart.argmax()][1]]!r}, as when two releases of a database are merged. Their taxa "
            "cannot be compared. Profile all samples with one release."
        )


def _stacked_lengths(names: list[str], tables: list[Table], blocks: list[tuple[np.ndarray, Any]]) -> np.ndarray | None:
    """Correcting only some of the samples would set them apart."""
    pairs = zip(tables, blocks, strict=True)
    found = [table.lengths[:, np.argsort(columns)] for table, (columns, _) in pairs if table.lengths is not None]
    if len(found) == len(tables):
        return np.vstack(found)
    if found:
        lacking = listing(file for file, table in zip(names, tables, strict=True) if table.lengths is None)
        warn(f"There are no effective lengths in {lacking}, so none were read, and tests will not correct for them.")
    return None


def _check_agreement(
    agreed: dict[str, tuple[str, str]], file: str, stated: Iterable[tuple[str, str]], problem: str
) -> None:
    for what, value in stated:
        first, expected = agreed.setdefault(what, (file, value))
        if value != expected:
            raise ValueError(
                f"{problem.format(what)}: {first} has {expected!r} and {file} has {value!r}. Their features cannot be "
                "compared. Make all files in the same way."
            )


def _spread(columns: np.ndarray, values: object, width: int) -> sparse.csr_matrix:
    entries = sparse.coo_matrix(values)
    return sparse.csr_matrix((entries.data, (entries.row, columns[entries.col])), shape=(entries.shape[0], width))


def _stacked_obs(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """A profiler leaves out a counter that is zero."""
    obs = pd.concat(frames)
    return obs.fillna(
        {name: 0 for name in obs.select_dtypes("number") if name == HIGHER_RANKS or unassigned_name(name)}
    )
