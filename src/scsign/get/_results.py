"""The result table."""

import pandas as pd

from scsign._data.container import is_mudata, modality
from scsign._data.stored import tested_modalities
from scsign._data.tables import load_all_results, load_cohort_results, untested_contrasts
from scsign._types import Container, Modalities


def results(
    data: Container, key: str = "sign_test", *, mod: Modalities = None, by_cohort: bool = False
) -> pd.DataFrame:
    """A stored test as a table, with one row for each feature and contrast, in the order of `var`.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`.
    mod
        The modality of a MuData. Several, and by default all that hold `key`, come in one table, with the further
        column `modality`. Each was corrected for multiple testing on its own.
    by_cohort
        Of a meta-analysis: each cohort's own results in place of the pooled ones, with the further column `cohort`.

    Returns
    -------
    pandas.DataFrame
        `feature`, `group`, `reference`, `estimate`, `se`, `ci_low`, `ci_high`, `statistic`, `pvalue`, `qvalue`,
        `significant`, `higher_in`, `prevalence_group`, `prevalence_reference`, `status`, `contrast`, `log2fc`,
        `log2fc_low`, `log2fc_high`, `mean_share_group`, `mean_share_reference`, `n_group` and `n_reference`, then
        `visit` for an interaction with levels, `exposure` for a screen, the method's own columns, and with the stable
        frame `share_qvalue`: the q-value of the same test on plain shares. A cell type's contrast that has too
        few samples has rows with only that `status`. A positive effect means higher in `group`,
        or in an interaction more of a rise. Intervals are at 95%, and a bound that the data do not give is infinite.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"])
    >>> hits = ss.get.results(adata).query("significant").sort_values("qvalue")
    """
    load = load_cohort_results if by_cohort else load_all_results
    if isinstance(mod, str) or (mod is None and not is_mudata(data)):
        return load(modality(data, mod), key)
    tested = tested_modalities(data, key, mod)
    if mod is None and not by_cohort:
        tested = [name for name, adata in data.mod.items() if name in tested or untested_contrasts(adata, key)]
    table = pd.concat([load(modality(data, name), key).assign(modality=name) for name in tested])
    return table[["modality", *table.columns.drop("modality")]].reset_index(drop=True)
