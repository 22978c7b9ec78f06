"""The result table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory, is_mudata, modality
from scsign._data.default_key import chosen_key
from scsign._data.storage import holder
from scsign._data.stored import tested_modalities
from scsign._data.tables import load_all_results, load_cohort_results, untested_contrasts
from scsign._messages import listing
from scsign._taxonomy.taxa import lineage_texts, shown_taxonomy
from scsign._types import Container, Modalities, as_list


def results(
    data: Container,
    key: str | None = None,
    *,
    mod: Modalities = None,
    by_cohort: bool = False,
    var: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """A stored test as a table, with one row for each feature and contrast, in the order of `var`.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored test of features, or else ``"sign_test"``.
    mod
        The modality of a MuData. Several, and by default all that hold `key`, come in one table, with the further
        column `modality`. Each was corrected for multiple testing on its own.
    by_cohort
        Of a meta-analysis: each cohort's own results in place of the pooled ones, with the further column `cohort`.
    var
        A column of `var`, or several, to add at the end, such as gene symbols or ranks. In a modality that lacks
        one, it is NaN.

    Returns
    -------
    pandas.DataFrame
        `feature`, `group`, `reference`, `estimate`, `se`, `ci_low`, `ci_high`, `statistic`, `pvalue`, `qvalue`,
        `significant`, `higher_in`, `prevalence_group`, `prevalence_reference`, `status`, `contrast`, `log2fc`,
        `log2fc_low`, `log2fc_high`, `mean_share_group`, `mean_share_reference`, `n_group` and `n_reference`, then
        `visit` for an interaction with levels, `exposure` for a screen, `variable` for several tested columns,
        `log2fc_shrunk`, the method's own columns, and with the stable frame `share_qvalue`: the q-value of the same
        test on plain shares. Taxa have their `lineage`. A contrast that has too few samples has rows with only that
        `status`. A positive effect means higher in `group`, or in an interaction more of a rise. Intervals are at 95%,
        and a bound that the data do not give is infinite.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"])
    >>> hits = ss.get.results(adata).query("significant").sort_values("qvalue")
    """
    key = chosen_key(data, key, mod)
    load = load_cohort_results if by_cohort else load_all_results
    single = isinstance(mod, str) or (mod is None and not is_mudata(data))
    tested = tested_modalities(data, key, mod)
    if mod is None and not single and not by_cohort:
        tested = [name for name, adata in data.mod.items() if name in tested or untested_contrasts(adata, key)]
    adatas = [holder(modality(data, name), key) for name in tested]
    tables = [_described(load(adata, key), adata, key) for adata in adatas]
    table = tables[0]
    if not single:
        table = pd.concat([own.assign(modality=name) for own, name in zip(tables, tested, strict=True)])
        table = table[["modality", *table.columns.drop("modality")]].reset_index(drop=True)
    if not (names := list(dict.fromkeys(as_list(var)))):
        return table
    frames = [in_memory(adata.var) for adata in adatas]
    if "lineage" in names and any("lineage" in frame for frame in frames):  # the user's own takes the place of ours
        table = table.drop(columns="lineage", errors="ignore")
    _check_var(names, frames, table)
    # A table has a block of all features for each contrast.
    blocks = [
        frame.filter(names).iloc[np.arange(len(own)) % len(frame)] for frame, own in zip(frames, tables, strict=True)
    ]
    return table.join(pd.concat(blocks, ignore_index=True)[names])


def _described(table: pd.DataFrame, adata: AnnData, key: str) -> pd.DataFrame:
    """With the lineage, and the names, ranks and sizes of clades or sets. Each contrast has a block of all rows."""
    var = in_memory(adata.var)
    columns = dict(var.filter(["feature", "rank", "n_features"]).items()) if "rows" in adata.uns[key] else {}
    if (taxonomy := shown_taxonomy(var)) is not None:
        columns["lineage"] = lineage_texts(taxonomy)
    rows = np.arange(len(table)) % max(len(var), 1)
    return table.assign(**{name: np.asarray(values)[rows] for name, values in columns.items()})


def _check_var(names: list[str], frames: list[pd.DataFrame], table: pd.DataFrame) -> None:
    known = dict.fromkeys(name for frame in frames for name in frame.columns)
    if unknown := [name for name in names if name not in known]:
        raise KeyError(f"var: {listing(unknown)} not found in var. Its columns are: {listing(known, 20) or 'none'}.")
    if taken := [name for name in names if name in table.columns]:
        raise ValueError(f"var: the results already have a column {listing(taken)}. Rename the one in var.")
