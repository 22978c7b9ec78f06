"""Where several stored tests agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import is_mudata, modality, modality_names
from scsign._data.ranking import by_pvalue
from scsign._data.storage import load_entry, result_keys
from scsign._data.tables import load_results
from scsign._design.columns import label
from scsign._design.kinds import SCREEN
from scsign._design.words import as_single, change, chosen_contrast, contrast_name, slope
from scsign._infer.result import TESTED
from scsign._messages import check_choice, listing
from scsign._types import Container, Modalities, as_list


@dataclass(frozen=True)
class Comparison:
    """One contrast and each test's results for it, in the order of `var` and with the same direction."""

    mod: str | None
    groupby: str
    group: str
    reference: str
    contrast: str
    crossed: bool
    results: dict[str, pd.DataFrame]

    def agreement(self) -> pd.DataFrame:
        """One row a feature, indexed by its position in `var`."""
        calls = pd.DataFrame(
            {
                key: np.sign(table["estimate"]).where(table["significant"], 0.0).where(table["status"] == TESTED)
                for key, table in self.results.items()
            }
        )
        up, down, tested = (calls > 0).sum(axis=1), (calls < 0).sum(axis=1), calls.notna().sum(axis=1)
        hits, conflict = up + down, (up > 0) & (down > 0)
        summary = {
            "feature": next(iter(self.results.values()))["feature"],
            **self._names(),
            "n_tested": tested,
            "n_significant": hits,
            "agreement": np.select(
                [conflict, hits == len(self.results), hits > 0], ["conflict", "all", "some"], "none"
            ),
            "higher_in": np.sign(up - down).mask(conflict).map({1: self.group, -1: self.reference}),
        }
        ranks = [_ranks(table).reindex(calls.index, fill_value=len(table)) for table in self.results.values()]
        return pd.concat([pd.DataFrame(summary), calls], axis=1).iloc[np.lexsort((sum(ranks), -hits, ~conflict))]

    def curves(self) -> pd.DataFrame:
        """One row for each pair of tests and each length of their top lists."""
        curves = []
        for (first, a), (second, b) in combinations(self.results.items(), 2):
            both = (a["status"] == TESTED) & (b["status"] == TESTED)
            top = np.arange(1, both.sum() + 1)
            # A feature is shared from the length at which the later of the two lists takes it in.
            joins = np.maximum(_ranks(a[both]).sort_index(), _ranks(b[both]).sort_index())
            shared = np.bincount(joins, minlength=len(top)).cumsum()
            columns = {"top": top, "n_shared": shared, "concordance": shared / top, "chance": top / max(len(top), 1)}
            curves.append(pd.DataFrame({**self._names(), "first": first, "second": second, **columns}))
        return pd.concat(curves, ignore_index=True)

    def _names(self) -> dict[str, str]:
        return {"groupby": self.groupby, "group": self.group, "reference": self.reference, "contrast": self.contrast}


def concordance(
    data: Container,
    keys: Sequence[str] | None = None,
    *,
    mod: str | Sequence[str] | None = None,
    group: str | float | None = None,
    kind: str = "features",
) -> pd.DataFrame:
    """Which features several stored tests agree on, or how far their rankings agree at the top.

    Tests are compared on each contrast that at least two of them share. One that was run with the reference and
    the group the other way round is mirrored.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    keys
        The tests' `key_added`; by default all stored tests but screens.
    mod
        The modality of a MuData, or several, which adds the column `modality`. By default all that hold two tests.
    group
        Keep only the contrasts of this level, or one `contrast`.
    kind
        ``"features"`` for the agreement on each feature, or ``"top"`` for concordance-at-the-top curves.

    Returns
    -------
    pandas.DataFrame
        Both kinds have `groupby`, `group`, `reference` and `contrast`.

        ``"features"`` has a row for each `feature` and contrast, those that are called in opposite directions
        first, and then those with the most calls: `n_tested`, `n_significant`, `agreement` (``"conflict"``,
        ``"all"``, ``"some"`` or ``"none"``), `higher_in`, and a column for each key with 1 (significantly higher in
        `group`), -1 (lower), 0 (not significant) or NaN (not tested).

        ``"top"`` has a row for each pair of tests (`first`, `second`) and list length (`top`): `n_shared`, its share
        of the list (`concordance`), and the share that unrelated rankings would have (`chance`). The features that
        both tested are ranked by p-value, or by W for ANCOM.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"])
    >>> ss.tl.ancombc(adata, "group", reference="ctrl", groups=["high"])
    >>> agreed = ss.get.concordance(adata).query("agreement == 'all'")
    """
    check_choice("kind", kind, ("features", "top"))
    tables = []
    for comparison in comparisons(data, keys, mod, group):
        table = comparison.agreement() if kind == "features" else comparison.curves()
        if not isinstance(mod, str) and comparison.mod is not None:
            table.insert(0, "modality", comparison.mod)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def comparisons(data: Container, keys: Sequence[str] | None, mod: Modalities, group: object) -> list[Comparison]:
    """Every contrast that two or more of the tests share."""
    names = list(data.mod) if mod is None and is_mudata(data) else modality_names(data, mod)
    stored = {name: _single_tests(modality(data, name), as_list(keys)) for name in names}
    known = list(dict.fromkeys(key for own in stored.values() for key in own))
    wanted = known if keys is None else list(dict.fromkeys(as_list(keys)))
    if unknown := [key for key in wanted if key not in known]:
        raise KeyError(f"keys: there are no results under {listing(unknown)}. Stored: {listing(known, 20) or 'none'}.")
    found = [
        comparison
        for name, own in stored.items()
        for comparison in shared_contrasts(modality(data, name), name, [key for key in wanted if key in own])
    ]
    if not found:
        raise ValueError(
            f"Concordance needs two tests of the same groups and features, and has {listing(wanted) or 'none'}. "
            "Run another method with the same groupby and reference, or the same one with another key_added."
        )
    if chosen := [each for each in found if group is None or label(group) in (each.group, each.contrast)]:
        return chosen
    shared = dict.fromkeys(each.group for each in found)
    raise ValueError(f"group={group!r} is not among the groups that the tests share: {listing(shared, 20)}.")


def _single_tests(adata: AnnData, named: list[str]) -> list[str]:
    screens = [key for key in result_keys(adata) if adata.uns[key].get("design") == SCREEN]
    if refused := [key for key in screens if key in named]:
        raise ValueError(f"keys: {listing(refused)} is a screen, whose correction covers all its exposures. Drop it.")
    return [key for key in result_keys(adata) if key not in screens]


def shared_contrasts(adata: AnnData, mod: str | None, keys: list[str]) -> list[Comparison]:
    """The same in one modality, of tests that are no screens."""
    found: dict[tuple[object, ...], Comparison] = {}
    for key in keys:
        entry, results = load_entry(adata, key), load_results(adata, key)
        for index, (group, reference) in enumerate(zip(entry["groups"], entry["references"], strict=True)):
            own, chosen = as_single(entry, index), chosen_contrast(entry, index)
            groupby = own["params"]["groupby"]
            sides = chosen.weights.items() if chosen and not chosen.is_pair else [group, reference]
            new = Comparison(mod, groupby, group, reference, contrast_name(entry, index), bool(change(own, index)), {})
            same = groupby, frozenset(sides), slope(own), change(own, index)
            comparison, table = found.setdefault(same, new), results.iloc[index * adata.n_vars :][: adata.n_vars]
            direction = 1 if comparison.group == group else -1
            comparison.results[key] = table.assign(estimate=direction * table["estimate"]).reset_index(drop=True)
    return [comparison for comparison in found.values() if len(comparison.results) > 1]


def _ranks(results: pd.DataFrame) -> pd.Series:
    order = by_pvalue(results).index
    return pd.Series(np.arange(len(order)), index=order)
