"""The test of sets of features."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import pandas as pd

from scsign._many.sets import SetTest
from scsign._run import run
from scsign._types import Container, Contrasts, Seed
from scsign.io._sets import read_sets


def set_test(
    data: Container,
    groupby: str | Sequence[str],
    *,
    sets: str | PathLike[str] | Mapping[str, Collection[str]] | pd.DataFrame,
    match_by: str | None = None,
    min_features: int = 2,
    reference: str | float | Mapping[str, str | float] | None = None,
    groups: Sequence[str | float] | None = None,
    contrasts: Contrasts | None = None,
    min_log2fc: float | None = None,
    covariates: Sequence[str] = (),
    subject: str | Sequence[str] | None = None,
    interaction: str | None = None,
    baseline: str | float | None = None,
    trend: bool = False,
    pairwise: bool = False,
    curve: bool = False,
    layer: str | Mapping[str, str] | None = None,
    scale: str | Mapping[str, str] | None = None,
    mod: str | Sequence[str] | None = None,
    min_prevalence: float = 0.05,
    published: bool = False,
    frame: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    load: str | None = None,
    shift_sd: float | None = None,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "set_test",
) -> None:
    """Test whether the members of each pathway, guild or gene set move together.

    A sample's score for a set is the mean of its members' ranks, as :func:`scsign.tl.sign_test` finds them. That score
    is compared between the samples, so members that are correlated do not count as independent evidence. The standard
    error also holds the doubt about the shift, which all members share, and the scatter of a random set of that size.
    A set whose members rise and fall in equal parts is no hit.

    Writes `uns[key_added]`. In :func:`scsign.get.results`, `feature` is the set's name, `n_features` counts its members
    in the table, and `n_tested` those that were common enough to take part. `estimate` is the log odds that a member
    is higher in `group`, and `log2fc` is the members' mean. :func:`scsign.pl.forest` draws them.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`.
    sets
        A column of `var` that names each feature's set, a dict from a set's name to its members, the path of a GMT
        file, or a data frame with the columns `source` and `target`, as decoupler has them. If that has a `weight`,
        members count by it, and those with a negative one count against the set. Members that the table lacks are
        ignored.
    match_by
        The column of `var` that names the features as the sets do, such as gene symbols. By default, `var_names`.
    min_features
        A set with fewer tested members keeps its row but is not tested.
    groupby, reference, groups, contrasts, covariates, subject, interaction, baseline, trend, pairwise
        As in :func:`scsign.tl.sign_test`, except that contrasts are pairs and have no weights.
    layer, scale, mod, min_prevalence, frame, load, shift_sd, alpha, correction, rng, n_jobs, key_added
        Likewise.
    min_log2fc, curve, published
        Refused, since they are for tests of single features.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> sets = {"first": adata.var_names[:10], "last": adata.var_names[-10:]}
    >>> ss.tl.set_test(adata, "group", sets=sets, reference="ctrl", groups=["high"])
    >>> table = ss.get.results(adata, "set_test")
    """
    arguments: dict[str, Any] = locals() | {"sets": str(sets) if isinstance(sets, str | PathLike) else None}
    run(SetTest, **arguments, members=read_sets(sets), sign="r", missing=None)
