"""A stored test as its readers need it: the modality, the samples that took part, the frame and the ranking."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts.matrices import open_table
from scsign._counts.table import Table
from scsign._data.container import in_memory, is_mudata, modality, modality_names, sample_column
from scsign._data.resolve import Earlier, resolve
from scsign._data.storage import load_entry, plain, result_keys
from scsign._data.tested_values import tested_matrix
from scsign._design.columns import exposure_codes, is_missing, subject_codes
from scsign._infer.frames import GIVEN
from scsign._infer.result import TESTED
from scsign._infer.study import Study
from scsign._messages import listing
from scsign._methods import METHODS
from scsign._methods.base import Method
from scsign._types import Container, Flags, Floats, Ints, Modalities, as_list


@dataclass(frozen=True)
class StoredTest:
    """A test, and those of its samples that the object still holds."""

    data: Container
    mod: str | None
    key: str
    entry: dict[str, Any]
    rows: Ints

    @classmethod
    def find(cls, data: Container, key: str, mod: str | None) -> "StoredTest":
        """A MuData needs `mod` only if several modalities hold `key`."""
        mod, *others = tested_modalities(data, key, mod)
        if others:
            raise ValueError(f"{listing([mod, *others])} each hold {key!r}. Pick one, as in mod={mod!r}.")
        adata = modality(data, mod)
        entry = load_entry(adata, key)
        exposure = _exposure(data, mod, key, entry)
        compared = ~is_missing(exposure) if entry["continuous"] else exposure_codes(exposure, entry["levels"]) >= 0
        rows = np.flatnonzero(compared & ~adata.obs_names.isin(entry["left_out"]["samples"]))
        if not len(rows):
            raise ValueError(f"No sample of {key!r} is left, or {exposure.name!r} was relabelled. Run the test again.")
        return cls(data, mod, key, entry, rows)

    @property
    def adata(self) -> AnnData:
        return modality(self.data, self.mod)

    @property
    def params(self) -> dict[str, Any]:
        return self.entry["params"]

    @property
    def levels(self) -> tuple[str, ...] | None:
        """Those that took part, any reference first. None for a continuous exposure."""
        return None if self.entry["continuous"] else tuple(self.entry["levels"])

    @property
    def exposure(self) -> pd.Series:
        return _exposure(self.data, self.mod, self.key, self.entry).iloc[self.rows]

    def column(self, name: str, argument: str) -> pd.Series:
        """A column of obs, for the samples that took part."""
        return sample_column(self.data, self.mod, name, argument).iloc[self.rows]

    def subjects(self) -> pd.Series | None:
        """A code for each sample's innermost unit."""
        nesting = subject_codes([self.column(name, "subject") for name in as_list(self.params["subject"])])
        return pd.Series(nesting[-1], index=self.adata.obs_names[self.rows]) if nesting else None

    def matrix(self) -> Any:
        """The values that were tested, wherever the object now holds them."""
        return tested_matrix(self.adata, self.key, self.entry, self.rows)

    def table(self) -> Table:
        """The same, for the samples that took part."""
        return open_table(self.matrix()).take(samples=self.rows)

    def reopened(self, n_jobs: int | None) -> tuple[Method, Study]:
        """The settled method and the study, ready to be fitted again."""
        changed = f"The samples, features or labels have changed since {self.key!r} was computed. Run the test again."
        if self.adata.shape != (self.entry["n_obs"], self.entry["n_vars"]):
            raise ValueError(changed)
        method = METHODS[self.entry["method"]].of(self.params)
        arguments = self.params | {"groupby": _exposure_column(self.key, self.entry), "n_jobs": n_jobs}
        earlier = Earlier(self.matrix(), self.entry["scale"], np.isin(np.arange(self.adata.n_obs), self.rows))
        study = resolve(self.data, self.mod, method, arguments, earlier).study
        if study.plan.whole.design.sizes.tolist() != self.entry["group_sizes"]:
            raise ValueError(changed)
        return method.settled(study), study

    def frame_level(self) -> Floats | None:
        """What the test divided by, if it has a frame."""
        name = f"{self.key}_frame_level"
        if name not in self.entry["written"]["obs"]:
            return None
        return self.column(name, "key").to_numpy(dtype=float)


@dataclass(frozen=True)
class StoredFrame:
    """Flags over `var`."""

    method: str
    members: Flags
    candidates: Flags


def tested_modalities(data: Container, key: str, mod: Modalities) -> list[str | None]:
    """`mod` or, for a MuData without it, every modality that holds `key`."""
    if mod is not None or not is_mudata(data):
        return modality_names(data, mod)
    if holders := [name for name, adata in data.mod.items() if key in result_keys(adata)]:
        return holders
    stored = dict.fromkeys(key for adata in data.mod.values() for key in result_keys(adata))
    raise KeyError(f"No modality has results under the key {key!r}. Stored results: {listing(stored) or 'none'}.")


def fixed_frame(adata: AnnData) -> StoredFrame | None:
    """The frame that `tl.reference_frame` or the user flagged, if any."""
    if "reference_frame" not in adata.var.columns:
        return None
    members = in_memory(adata.var)["reference_frame"].isin([True]).to_numpy(dtype=bool)
    record = plain(adata.uns.get("reference_frame", {}))
    candidates = adata.var_names.isin(record.get("candidates", []))
    if record.get("method", GIVEN) == GIVEN or (members & ~candidates).any():
        return StoredFrame(GIVEN, members, members)
    return StoredFrame(record["method"], members, candidates)


def frame_of_test(adata: AnnData, key: str) -> StoredFrame:
    """A test's frame. One that was fixed beforehand keeps the rule and the candidates that it came from."""
    record = load_entry(adata, key)["frame"]
    members = in_memory(adata.var)[f"{key}_frame"].to_numpy(dtype=bool)
    fixed = fixed_frame(adata) if record["method"] == GIVEN else None
    if fixed is not None and np.array_equal(fixed.members, members):
        return fixed
    return StoredFrame(record["method"], members, members | adata.var_names.isin(record["candidates"]))


def sure_change(results: pd.DataFrame) -> pd.Series:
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
    """The tested rows: the hits with the largest sure change first, and then the others by p-value."""
    ranked = by_pvalue(results)
    return ranked.iloc[np.lexsort((-sure_change(ranked), ~ranked["significant"]))]


def _exposure(data: Container, mod: str | None, key: str, entry: dict[str, Any]) -> pd.Series:
    return sample_column(data, mod, _exposure_column(key, entry), "groupby").rename(entry["params"]["groupby"])


def _exposure_column(key: str, entry: dict[str, Any]) -> str:
    """The copy that the test kept, if it did."""
    kept = f"{key}_exposure"
    return kept if kept in entry["written"]["obs"] else entry["params"]["groupby"]
