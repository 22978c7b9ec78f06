"""Stored results as long tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory
from scsign._data.slots import is_entry
from scsign._data.stamps import STAMP, check_rows, mixed_up
from scsign._data.storage import column_name, load_entry, plain
from scsign._design.kinds import VARIABLES
from scsign._design.words import contrast_name, higher_in, is_screen
from scsign._infer.result import FOLD_CHANGES, STATISTICS, TOO_FEW_SAMPLES
from scsign._infer.stacks import Stack
from scsign._messages import use_method, warn
from scsign._types import Entry

_SHARED_COLUMNS = (
    *("feature", "group", "reference", *STATISTICS, "significant", "higher_in"),
    *("prevalence_group", "prevalence_reference", "status", "contrast", *FOLD_CHANGES),
    *("mean_share_group", "mean_share_reference", "n_group", "n_reference"),
)


def load_results(adata: AnnData, key: str) -> pd.DataFrame:
    """One row for each feature and contrast, in the order of `var`."""
    entry = checked_entry(adata, key)
    return contrast_results(adata, key, entry, range(len(entry["groups"])))


def contrast_results(adata: AnnData, key: str, entry: Entry, contrasts: Sequence[int]) -> pd.DataFrame:
    """The same for some contrasts."""
    if is_screen(entry):
        table = _labelled(load_stack(adata, key, entry).table(list(contrasts)), adata, entry, contrasts)
        table["exposure"] = _repeated([entry["exposures"][index] for index in contrasts], adata)
        return table
    wide, count = in_memory(adata.varm[key]).reset_index(drop=True), len(entry["groups"])
    stored = list(dict.fromkeys([*_SHARED_COLUMNS, *entry["columns"]]))
    names = [[column_name(name, index, count) for name in stored] for index in range(count)]
    per_feature = wide[wide.columns.difference([*np.ravel(names), STAMP], sort=False)]
    # Columns that an earlier format lacks come out as NaN.
    tables = [wide.reindex(columns=names[index]).set_axis(stored, axis=1).join(per_feature) for index in contrasts]
    return _labelled(pd.concat(tables, ignore_index=True).astype({"status": str}), adata, entry, contrasts)


def untested_contrasts(adata: AnnData, key: str) -> list[dict[str, str]]:
    """The words in the rows of those that have too few samples."""
    untested = plain(adata.uns[key].get("untested", {})) if is_entry(adata.uns.get(key)) else {}
    names = [name.removesuffix("s") for name in untested]
    rows = [dict(zip(names, row, strict=True)) for row in zip(*untested.values(), strict=True)]
    return [{"contrast": "{group} vs {reference}".format(**own)} | own for own in rows]  # format 8 did not name them


def load_all_results(adata: AnnData, key: str) -> pd.DataFrame:
    """`load_results`, and then rows with only a status for the `untested_contrasts`."""
    rows = [
        pd.DataFrame({"feature": adata.var_names, **words, "significant": False, "status": TOO_FEW_SAMPLES})
        for words in untested_contrasts(adata, key)
    ]
    if rows and key not in adata.varm:
        return pd.concat(rows, ignore_index=True).reindex(columns=list(dict.fromkeys([*_SHARED_COLUMNS, *rows[0]])))
    return pd.concat([load_results(adata, key), *rows], ignore_index=True) if rows else load_results(adata, key)


def load_cohort_results(adata: AnnData, key: str) -> pd.DataFrame:
    """The same for each cohort of a meta-analysis."""
    entry = checked_entry(adata, key)
    if "cohorts" not in entry:
        raise ValueError(f"{key!r} holds {entry['method']}, which has no cohorts. Use {use_method('meta_analysis')}.")
    return cohort_results(adata, key, entry, None)


def cohort_results(adata: AnnData, key: str, entry: Entry, contrast: int | None) -> pd.DataFrame:
    """The same for one contrast, or all."""
    cohorts = pd.DataFrame(entry["cohorts"])
    cohorts = cohorts if contrast is None else cohorts[cohorts["contrasts"] == contrast]
    table = load_stack(adata, f"{key}_cohorts", entry).table(list(cohorts.index))
    table = _labelled(table, adata, entry, list(cohorts["contrasts"]))
    return table.assign(cohort=_repeated(list(cohorts["names"]), adata))


def checked_entry(adata: AnnData, key: str) -> Entry:
    """With a warning if samples or features have been dropped since."""
    entry = load_entry(adata, key)
    if (adata.n_obs, adata.n_vars) != (entry["n_obs"], entry["n_vars"]):
        then, now = f"{entry['n_obs']} samples", f"{adata.n_obs}"
        if "rows" not in adata.uns[key]:  # which would stand for the features
            then, now = f"{then} and {entry['n_vars']} features", f"{now} and {adata.n_vars}"
        warn(
            f"{key!r} was computed on {then}, and the object now has {now}. The results, and their correction, are "
            "still those of the whole."
        )
    return entry


def load_stack(adata: AnnData, name: str, entry: Entry) -> Stack:
    """`name` is its key in `varm`."""
    if name not in adata.varm:
        raise mixed_up(name)
    check_rows(values := np.asarray(adata.varm[name]), name, entry)
    stack = Stack.saved(values, entry["stack"])
    return stack if entry[STAMP] is None else Stack(stack.values[:, :, :-1], stack.columns[:-1], stack.statuses)


def _labelled(table: pd.DataFrame, adata: AnnData, entry: Entry, contrasts: Sequence[int]) -> pd.DataFrame:
    """Add the columns of words to a table that has a block of rows for each of these contrasts."""
    sides = np.sign(table["estimate"].fillna(0).to_numpy()).astype(int).reshape(len(contrasts), adata.n_vars)
    levels = pd.Index([higher_in(entry, index).get(side, np.nan) for index in contrasts for side in (-1, 0, 1)])
    groups = _repeated([entry["groups"][index] for index in contrasts], adata)
    words = {
        "feature": adata.var_names.take(np.tile(np.arange(adata.n_vars), len(contrasts))),
        "group": groups,
        "reference": _repeated([entry["references"][index] for index in contrasts], adata),
        "higher_in": levels.astype(groups.dtype).take((sides + 1 + 3 * np.arange(len(contrasts))[:, None]).ravel()),
        "contrast": _repeated([contrast_name(entry, index) for index in contrasts], adata),
    }
    if entry["visits"] is not None:
        words["visit"] = _repeated([entry["followed_to"][index] for index in contrasts], adata)
    if VARIABLES in entry:
        words["variable"] = _repeated([entry[VARIABLES][index] for index in contrasts], adata)
    columns = dict(table.items()) | words
    return pd.DataFrame({name: columns[name] for name in [*_SHARED_COLUMNS, *words, *columns]}, copy=False)


def _repeated(words: Sequence[str], adata: AnnData) -> pd.Index:
    return pd.Index(words).repeat(adata.n_vars)
