"""The stored tests that a page shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory, is_mudata, modality, modality_names
from scsign._data.ranking import by_evidence, by_pvalue
from scsign._data.storage import all_keys, holder, plain
from scsign._data.tables import checked_entry, contrast_results
from scsign._design.words import as_single, contrast_name, has_several_columns, is_directed
from scsign._infer.result import TESTED
from scsign._many import ANALYSES
from scsign._messages import holding_warnings, listing
from scsign._methods.base import FEATURES, Method
from scsign._types import Container, Entry, Ints, Modalities, as_list
from scsign.pl._names import default_label, exposure_names, feature_names

_NAME_WIDTH = 80


@dataclass(frozen=True)
class Analysis:
    """One test in one modality."""

    data: Container
    mod: str | None
    key: str
    entry: Entry
    label_by: str | None
    changes: list[str]
    """What has happened to the object since the test."""

    @cached_property
    def adata(self) -> AnnData:
        return holder(modality(self.data, self.mod), self.key)

    @property
    def params(self) -> Entry:
        return self.entry["params"]

    @property
    def method(self) -> type[Method]:
        return ANALYSES[self.entry["method"]]

    @property
    def of_features(self) -> bool:
        return self.method.tested == FEATURES

    @property
    def title(self) -> str:
        return self.key if self.mod is None else f"{self.mod}: {self.key}"

    @property
    def n_contrasts(self) -> int:
        return len(self.entry["groups"])

    @cached_property
    def results(self) -> pd.DataFrame:
        """All rows, strongest first, indexed by their place in the table of `get.results`."""
        table = contrast_results(self.adata, self.key, self.entry, range(self.n_contrasts))
        # The effects of several columns are each in their own units.
        ranked = (by_pvalue if has_several_columns(self.entry) else by_evidence)(table)
        return pd.concat([ranked, table[table["status"] != TESTED]])

    def places(self, rows: pd.DataFrame) -> tuple[Ints, Ints]:
        """The contrast and the feature of each of some rows of `results`."""
        return np.divmod(rows.index.to_numpy(), self.adata.n_vars)

    @cached_property
    def tally(self) -> pd.DataFrame:
        """By contrast: the features `tested`, and the hits that go `up` and `down`. A curve's all count as up."""
        hit = self.results["significant"]
        down = hit & (self.results["estimate"] < 0) & is_directed(self.entry)
        flags = pd.DataFrame({"tested": self.results["status"] == TESTED, "hits": hit, "up": hit & ~down, "down": down})
        return flags.groupby(self.places(self.results)[0]).sum()

    def leading_contrasts(self, most: int) -> list[int]:
        """All in their order if they are few enough, else those with the most hits."""
        if self.n_contrasts <= most:
            return list(range(self.n_contrasts))
        return self.tally["hits"].sort_values(ascending=False, kind="stable").index[:most].tolist()

    @cached_property
    def _short_exposures(self) -> dict[str, str]:
        """Those that are another modality's features, whose names may be whole lineages."""
        return dict(
            zip(
                self.entry["log_shares"], exposure_names(self.entry, self.entry["log_shares"], _NAME_WIDTH), strict=True
            )
        )

    def worded(self, index: int) -> Entry:
        """The entry of one contrast, for words alone."""
        entry = as_single(self.entry, index)
        if (name := self._short_exposures.get(entry["params"]["groupby"])) is None:
            return entry
        return entry | {"params": entry["params"] | {"groupby": name}, "log_shares": [name]}

    def contrast(self, index: int) -> str:
        """What was compared."""
        return re.sub("^per unit of", "along", contrast_name(self.worded(index), index))

    @property
    def too_few_cells(self) -> list[str]:
        """The sums that `pp.pseudobulk` dropped, of this modality's cell types. Their names end in the type."""
        record, obs = plain(self.adata.uns.get("pseudobulk", {})), in_memory(self.adata.obs)
        column = record.get("cell_type")
        endings = tuple(f"_{own}" for own in obs[column].unique()) if column in obs else ""
        return [name for name in record.get("left_out", []) if name.endswith(endings)]

    @property
    def left_out(self) -> dict[str, list[str]]:
        """The samples for each reason."""
        found = {"too few cells when they were summed": self.too_few_cells} if self.too_few_cells else {}
        for sample, reason in zip(self.entry["left_out"]["samples"], self.entry["left_out"]["reasons"], strict=True):
            found.setdefault(reason, []).append(sample)
        return found

    def names(self, features: Sequence[str]) -> list[str]:
        """What to call features."""
        return feature_names(self.adata, features, self.label_by, _NAME_WIDTH)


def find_analyses(
    data: Container, key: str | Sequence[str] | None, mod: Modalities, label_by: str | None
) -> list[Analysis]:
    """Modality by modality. By default, all that are stored."""
    mods = list(data.mod) if mod is None and is_mudata(data) else modality_names(data, mod)
    stored = {name: all_keys(modality(data, name)) for name in mods}
    known = list(dict.fromkeys(own for keys in stored.values() for own in keys))
    if not known:
        raise KeyError("There are no results to report. Run a test such as tl.sign_test first.")
    # A saved object lists its keys by the alphabet.
    wanted = sorted(known, key=lambda own: own != "sign_test") if key is None else list(dict.fromkeys(as_list(key)))
    if (unknown := [own for own in wanted if own not in known]) or not wanted:
        raise KeyError(f"key: there are no results under {listing(unknown) or 'no key'}. Stored: {listing(known, 20)}.")
    found = []
    for name, own in ((name, own) for name in mods for own in wanted if own in stored[name]):
        adata = holder(modality(data, name), own)
        if not adata.n_vars:
            raise ValueError(f"No feature of {own!r} is left to report.")
        with holding_warnings() as changes:
            entry = checked_entry(adata, own)
        label = label_by if label_by in in_memory(adata.var) else default_label(adata)
        found.append(Analysis(data, name, own, entry, label, changes))
    if label_by is not None and all(analysis.label_by != label_by for analysis in found):
        raise KeyError(
            f"label_by={label_by!r} is not a column of var. Its columns are {listing(adata.var.columns, 20)}."
        )
    return found
