"""Finding the members of sets among a table's features."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from scsign._design.columns import labels
from scsign._many.sets import SetTest
from scsign._messages import listing


def set_weights(options: SetTest, var: pd.DataFrame) -> tuple[pd.Index, csr_array]:
    """The names of the sets, and sets by features: each member's weight."""
    if options.members is None:
        codes, names = pd.factorize(_column(var, str(options.sets), "sets"), sort=True)
        if not len(names):
            raise ValueError(f"sets: var[{options.sets!r}] is empty.")
        members = np.flatnonzero(codes >= 0)
        return names, csr_array((np.ones(len(members)), (codes[members], members)), shape=(len(names), len(var)))

    names, targets, weights = options.members
    ids = var.index if options.match_by is None else _column(var, options.match_by, "match_by")
    if ((found := targets.get_indexer(ids)) < 0).all():
        raise ValueError(_no_match(var, ids, targets, options.match_by))
    weights = weights[:, found]
    weights.data *= np.repeat(found >= 0, np.diff(weights.indptr))
    weights.eliminate_zeros()
    return names, weights.tocsr()


def _column(var: pd.DataFrame, name: str, argument: str) -> pd.Index:
    if name not in var.columns:
        other = " or a file that ends in .gmt" * (argument == "sets")
        raise KeyError(
            f"{argument}={name!r} is not a column of var{other}. Its columns are {listing(var.columns, 20)}."
        )
    return pd.Index(labels(var[name]), name=None)


def _no_match(var: pd.DataFrame, ids: pd.Index, targets: pd.Index, match_by: str | None) -> str:
    fitting = [name for name in var.columns if labels(var[name]).isin(targets).any()]
    remedy = f"Pass match_by={fitting[0]!r}." if fitting else "Name the members as the table does, in the same case."
    place = "var_names" if match_by is None else f"var[{match_by!r}]"
    return (
        f"No member of any set is in {place}. The sets hold {listing(targets[:3])}, and the table "
        f"{listing(ids.dropna()[:3])}. {remedy}"
    )
