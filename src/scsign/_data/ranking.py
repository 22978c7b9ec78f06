"""The orders in which tables and plots show results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from scsign._infer.result import TESTED
from scsign._types import Floats, Ints


def nearer_bound(results: pd.DataFrame) -> pd.Series:
    """How far a hit's interval lies from zero: that of `log2fc`, or else of `estimate`. 0 for other features."""
    low, high = results["log2fc_low"].fillna(results["ci_low"]), results["log2fc_high"].fillna(results["ci_high"])
    return np.maximum(low, -high).clip(lower=0).where(results["significant"], 0).fillna(0)


def by_pvalue(results: pd.DataFrame) -> pd.DataFrame:
    """The tested rows, by p-value, or by W for ANCOM, and then by the size of the effect."""
    tested = results[results["status"] == TESTED]
    size = tested["estimate"].abs() / tested["se"].where(tested["pvalue"].isna(), 1)
    # Rounded, so that the p-values at a rank test's floor count as tied.
    pvalue = np.log(tested["pvalue"].fillna(1).clip(lower=1e-320)).round(8)
    return tested.iloc[np.lexsort((-size, -tested["statistic"].abs().round(8), pvalue))]


def by_evidence(results: pd.DataFrame) -> pd.DataFrame:
    """The tested rows: the hits with the bound farthest from zero first, and then the others by p-value."""
    ranked = by_pvalue(results)
    return ranked.iloc[np.lexsort((-nearer_bound(ranked), ~ranked["significant"]))]


def strongest(ranked: Sequence[pd.DataFrame], count: int) -> pd.DataFrame:
    """Over several tables that are each `by_evidence`: the best row of each of the `count` best features."""
    heads = [table.head(count).reset_index(drop=True) for table in ranked]
    best = pd.concat([head.assign(sure=nearer_bound(head)) for head in heads]).rename_axis("place")
    best = best.sort_values(
        ["significant", "sure", "pvalue", "place"], ascending=[False, False, True, True], kind="stable"
    )
    return best.drop_duplicates("feature").head(count)


def by_hits(significant: Floats, pvalues: Floats) -> Ints:
    """The rows of two matrices: those with the most hits first, and then by their smallest p-value."""
    return np.lexsort((np.fmin.reduce(pvalues, axis=1), -significant.sum(axis=1)))
