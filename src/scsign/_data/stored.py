"""A stored test as its readers need it: the modality, the samples that took part, the frame and the ranking."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts.table import Table
from scsign._data.container import in_memory, is_mudata, modality, modality_names
from scsign._data.exposures import Panel, resolve_panel
from scsign._data.resolve import Earlier, resolve
from scsign._data.sample_columns import sample_column
from scsign._data.storage import all_keys, load_entry, plain
from scsign._data.tested_labels import as_tested
from scsign._data.tested_values import tested_matrix, tested_table
from scsign._design.cohorts import COHORT, cohort_flags, subjects_by_cohort
from scsign._design.columns import exposure_codes, is_missing, subject_codes
from scsign._design.kinds import VARIABLES
from scsign._design.words import as_single, first_contrasts, has_several_columns, is_screen
from scsign._infer.frames import GIVEN
from scsign._infer.study import Study
from scsign._many import ANALYSES
from scsign._many.screen import Screen
from scsign._messages import listing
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
    def find(cls, data: Container, key: str, mod: str | None, contrast: int | None = None) -> "StoredTest":
        """A MuData needs `mod` only if several modalities hold `key`. Several columns need a `contrast`."""
        mod, *others = tested_modalities(data, key, mod)
        if others:
            raise ValueError(f"{listing([mod, *others])} each hold {key!r}. Pick one, as in mod={mod!r}.")
        adata = modality(data, mod)
        entry = load_entry(adata, key)
        if is_screen(entry) and contrast is None:
            raise ValueError(
                f"{key!r} is a screen of many exposures, and this needs the test of one. Run tl.sign_test."
            )
        if VARIABLES in entry and contrast is None:
            raise ValueError(f"{key!r} tests several columns, and this needs the test of one. Test that column alone.")
        entry = as_single(entry, contrast or 0)
        exposure = _exposure(data, mod, key, entry)
        compared = ~is_missing(exposure) if entry["continuous"] else exposure_codes(exposure, entry["levels"]) >= 0
        rows = np.flatnonzero(compared & ~adata.obs_names.isin(entry["left_out"]["samples"]))
        if not len(rows):
            raise ValueError(f"No sample of {key!r} is left, or {exposure.name!r} was relabelled. Run the test again.")
        return cls(data, mod, key, entry, rows)

    @classmethod
    def whole(cls, data: Container, key: str, mod: str | None) -> "StoredTest":
        """The same, but a test of several columns is taken with the samples of them all."""
        adata = modality(data, mod)
        if not has_several_columns(entry := load_entry(adata, key)):
            return cls.find(data, key, mod)
        return cls(data, mod, key, entry, np.flatnonzero(~adata.obs_names.isin(entry["left_out"]["samples"])))

    def of_contrast(self, index: int) -> "StoredTest":
        """Of a `whole`: the test of one column, which some of the samples may lack."""
        return replace(self, entry=as_single(self.entry, index))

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
        column = sample_column(self.data, self.mod, name, argument)
        return as_tested(self.adata.uns[self.key], self.key, column).iloc[self.rows]

    def subject_columns(self, subject: Any) -> list[pd.Series]:
        """The columns that `subject` names, with each cohort's units apart."""
        columns = [self.column(name, "subject") for name in as_list(subject)]
        if COHORT not in self.params:
            return columns
        return subjects_by_cohort(
            columns, self.column(self.params[COHORT], COHORT), np.ones(len(self.rows), dtype=bool)
        )

    def scaled_parts(self) -> list[tuple[Flags, str]]:
        """Its cohorts, or else all its samples, each with their scale."""
        if COHORT not in self.params:
            return [(np.ones(len(self.rows), dtype=bool), self.entry["scale"])]
        scales, cohorts = _cohort_scales(self.entry), cohort_flags(self.column(self.params[COHORT], COHORT))
        return [(flags, scales.get(name, self.entry["scale"])) for name, flags in cohorts.items()]

    def subjects(self) -> pd.Series | None:
        """A code for each sample's innermost unit."""
        nesting = subject_codes(self.subject_columns(self.params["subject"]))
        return pd.Series(nesting[-1], index=self.adata.obs_names[self.rows]) if nesting else None

    def matrix(self) -> Any:
        """The values that were tested, wherever the object now holds them."""
        return tested_matrix(self.adata, self.key, self.entry, self.rows)

    def table(self) -> Table:
        """The same, for the samples that took part."""
        return tested_table(self.adata, self.key, self.entry, self.rows)

    def reopened(self, n_jobs: int | None) -> tuple[Method, Study]:
        """The validated method and the study, ready to be fitted again."""
        earlier = _earlier(self.adata, self.key, self.entry, self.rows)
        method = ANALYSES[self.entry["method"]].of(self.params)
        for argument in "interaction", COHORT:
            if self.params.get(argument) is not None:
                self.column(self.params[argument], argument)  # which refuses edited labels
        arguments = self.params | {"groupby": _exposure_column(self.key, self.entry), "n_jobs": n_jobs}
        study = resolve(self.data, self.mod, method, arguments, earlier).study
        regrouped = set(study.cohorts) != set(earlier.cohort_scales)
        sizes = _by_level(study.question.levels, study.plan.whole.design.sizes.tolist())
        if regrouped or sizes != _by_level(self.levels, self.entry["group_sizes"]):
            raise _changed(self.key)
        return method.validated(study), study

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


def reopened_screen(data: Container, key: str, mod: str | None, n_jobs: int | None) -> tuple[Screen, Panel]:
    """A stored screen, ready to be fitted again."""
    test = StoredTest.whole(data, key, mod)
    entry, earlier = test.entry, _earlier(test.adata, key, test.entry, test.rows)
    exposures = [_exposure(data, mod, key, as_single(entry, index)) for index in first_contrasts(entry)]
    method = Screen.of(entry["params"])
    panel = resolve_panel(data, mod, method, exposures, entry["params"] | {"n_jobs": n_jobs}, earlier)
    if [own.group for study in panel.studies for own in study.plan.contrasts] != entry["groups"]:
        raise _changed(key)
    return method.validated(panel.studies[0]), panel


def _earlier(adata: AnnData, key: str, entry: dict[str, Any], rows: Ints) -> Earlier:
    if adata.shape != (entry["n_obs"], entry["n_vars"]):
        raise _changed(key)
    samples = np.isin(np.arange(adata.n_obs), rows)
    lengths = bool(entry["effective_lengths"])
    return Earlier(tested_matrix(adata, key, entry, rows), entry["scale"], samples, _cohort_scales(entry), lengths)


def _by_level(levels: tuple[str, ...] | None, sizes: list[int]) -> dict[object, int]:
    """A number has two halves for levels."""
    return dict(zip(levels or range(2), sizes, strict=False))


def _cohort_scales(entry: dict[str, Any]) -> dict[str, str]:
    return dict(zip(entry["cohorts"]["names"], entry["cohorts"]["scales"], strict=True)) if "cohorts" in entry else {}


def _changed(key: str) -> ValueError:
    return ValueError(f"The samples, features or labels have changed since {key!r} was computed. Run the test again.")


def tested_modalities(data: Container, key: str, mod: Modalities) -> list[str | None]:
    """`mod` or, for a MuData without it, every modality that holds `key`."""
    if mod is not None or not is_mudata(data):
        return modality_names(data, mod)
    if holders := [name for name, adata in data.mod.items() if key in all_keys(adata)]:
        return holders
    stored = dict.fromkeys(key for adata in data.mod.values() for key in all_keys(adata))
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


def _exposure(data: Container, mod: str | None, key: str, entry: dict[str, Any]) -> pd.Series:
    name, adata = entry["params"]["groupby"], modality(data, mod)
    if name in entry.get("kept_exposures", ()):
        values = np.asarray(adata.obsm[f"{key}_exposures"][:, entry["kept_exposures"].index(name)])
        return pd.Series(values, index=adata.obs_names, name=name)
    column = sample_column(data, mod, _exposure_column(key, entry), "groupby").rename(name)
    return as_tested(adata.uns[key], key, column)


def _exposure_column(key: str, entry: dict[str, Any]) -> str:
    """The copy that the test kept, if it did."""
    kept = f"{key}_exposure"
    return kept if kept in entry["written"]["obs"] else entry["params"]["groupby"]
