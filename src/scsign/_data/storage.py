"""Writing a test's results into an AnnData, and reading back their entry."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign import __version__
from scsign._counts.counts import Counts, name_keys
from scsign._data.community import community_slots
from scsign._data.container import in_memory
from scsign._data.feature_columns import ENTERS_AS
from scsign._data.fingerprints import Fingerprint
from scsign._data.migration import migrated
from scsign._data.resolve import Source
from scsign._data.slots import foreign_slots, is_entry, replace_slots
from scsign._data.stamps import STAMP, check_rows, fields_of, mixed_up, own_fields, stamp_of, stamped
from scsign._data.tested_labels import record_labels
from scsign._data.variables import joined_entry
from scsign._data.views import detach
from scsign._design.cohorts import COHORT
from scsign._design.kinds import SCREEN
from scsign._design.plan import Plan
from scsign._design.words import LOG_SHARE, record_design
from scsign._infer.result import Result
from scsign._infer.stacks import Stack
from scsign._infer.study import Study
from scsign._many import ANALYSES
from scsign._messages import joined, listing
from scsign._methods.base import FEATURES, Method
from scsign._types import Entry, Flags, Floats

FORMAT_VERSION = 11
Untested = list[dict[str, str]]
"""For each contrast that has too few samples, the columns of words in its rows."""
_IN_EVERY_FORMAT = ("method", "version", "params", "groups", "n_obs", "n_vars", "left_out", "written")


def check_key(adata: AnnData, key: str) -> None:
    """Refuse, before any work, a key that cannot be saved or that would overwrite something else."""
    if not isinstance(key, str) or not key.strip(".") or "/" in key or "\\" in key:
        raise ValueError(f"key_added={key!r} cannot be saved. Use text without a slash.")
    if f"{key}_frame" == "reference_frame":
        raise ValueError("key_added='reference' would overwrite var['reference_frame']. Choose another key.")
    if key in ("log1p", "reference_frame"):
        raise ValueError(f"uns[{key!r}] has a meaning of its own to later tests. Choose another key_added.")
    stored = all_keys(adata)
    if f"{key}_cohorts" in stored or (key.endswith("_cohorts") and key.removesuffix("_cohorts") in stored):
        raise ValueError(f"key_added={key!r} clashes with where a meta-analysis keeps its cohorts. Choose another key.")
    if foreign := foreign_slots(adata, key):
        raise ValueError(
            f"key_added={key!r} already names something else, which is not known to be a test's: {joined(foreign)}. "
            "Choose another key_added, or delete that first."
        )


@dataclass(frozen=True)
class Slots:
    """What a test writes besides `uns`."""

    results: Any
    """For `varm[key]`, or for `uns[key]["table"]` if its rows are no features."""
    varm: dict[str, Any] = field(default_factory=dict)
    obs: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    frame: Flags | None = None
    layer: Floats | None = None


@dataclass(frozen=True)
class Finished:
    """The test of one column."""

    source: Source
    method: Method
    result: Result

    @property
    def entry(self) -> Entry:
        study = self.result.study
        return {
            "params": self.source.params | self.method.params,
            **record_design(study.plan),
            "group_sizes": study.plan.whole.design.sizes,
            **record_models([study.plan]),
            "left_out": study.left_out,
            "detection_floor": study.detection_floor,
            "columns": list(
                {name: 0 for own in self.result.contrasts for name in own.columns if name != "significant"}
            ),
            **self.result.details,
        }


def store(
    tests: list[Finished], key: str, listed: Mapping[str, Any] | None, untested: Untested, warnings: list[str]
) -> None:
    """Write all that tests leave behind, in place of an earlier result. `listed`: the arguments of several columns."""
    widest = max(tests, key=lambda own: len(own.result.study.counts.samples))
    adata, result, results = widest.source.adata, widest.result, [own.result for own in tests]
    counts, obs = result.study.counts, {}
    if listed is None:
        entry = widest.entry
        if ENTERS_AS in result.study.columns.exposure.attrs:  # its own table may be normalised later
            obs["exposure"] = _over_all_samples(adata, counts, result.study.columns.exposure.to_numpy())
    else:
        entry = joined_entry([own.entry for own in tests], listed)
        results = [_by_contrast(own) for own in results]
        entry["columns"] += list({name: 0 for own in tests for name in own.result.per_feature})
    for name in result.per_sample:  # size factors, which differ a little between the tests of several columns
        each = [_over_all_samples(adata, own.study.counts, own.per_sample[name]) for own in results]
        obs[name] = each[0] if listed is None else np.exp(pd.DataFrame(np.log(each)).mean().to_numpy())
    compared = [column for own in results for column in _compared_columns(own.study)]
    entry |= {"warnings": warnings, "labels": record_labels(compared), "untested": _listed(untested)}
    varm = {}
    if result.cohorts:
        stack = Stack.of(result.cohorts)
        varm[f"{key}_cohorts"], entry["stack"] = stack.flat, stack.record
    obs, obsm = {f"{key}_{name}": values for name, values in obs.items()}, {}
    if result.rows is not None:
        entry["rows"] = result.rows
    if result.samples is not None:
        entry["samples"] = result.samples
        obs, obsm = community_slots(adata, result.samples, counts.table.rows)
    slots = Slots(
        _wide_table(results),
        varm,
        obs=obs,
        obsm=obsm,
        frame=None if result.frame is None else np.array([own.frame for own in results]).mean(axis=0) >= 0.5,
        layer=None if result.layer is None else _over_all_samples(adata, counts, result.layer()),
    )
    write(adata, key, widest.method, counts, widest.source.fingerprint, entry, slots)


def _by_contrast(result: Result) -> Result:
    """With its omnibus test in the columns of each contrast, since other variables have their own."""
    contrasts = [replace(own, columns={**own.columns, **result.per_feature}) for own in result.contrasts]
    return replace(result, contrasts=contrasts, per_feature={})


def store_untested(adata: AnnData, key: str, method: str, untested: Untested, warnings: list[str]) -> None:
    """Of a cell type that can show no contrast. With no rows in `varm`, only `get.results` takes notice of it."""
    detach(adata)
    replace_slots(adata, key, {place: {} for place in ("varm", "var", "obs", "obsm", "layers")})
    adata.uns[key] = {
        "format_version": FORMAT_VERSION,
        "method": method,
        "untested": _listed(untested),
        "warnings": warnings,
    }


def _listed(untested: Untested) -> Entry:
    return {f"{name}s": [own[name] for own in untested] for name in (untested[0] if untested else ["group"])}


def _compared_columns(study: Study) -> list[tuple[pd.Series, bool]]:
    """Each with whether it counts as a number."""
    columns, question = study.columns, study.question
    found = [(columns.exposure, question.levels is None), (columns.visit, question.visits is None)]
    return [(own, numeric) for own, numeric in [*found, (columns.extra.get(COHORT), False)] if own is not None]


def record_models(plans: Sequence[Plan]) -> Entry:
    """How columns and subjects entered."""
    columns = (column for plan in plans for column in plan.columns.modelled)
    designs = [own.design for plan in plans for own in plan.contrasts]
    subjects = [plan.whole.design.subjects.max() + 1 for plan in plans if plan.whole.design.subjects is not None]
    return {
        "curved_covariates": list(dict.fromkeys(term for design in designs for term in design.curved_terms)),
        "as_levels": list(dict.fromkeys(term for design in designs for term in design.level_terms)),
        "log_shares": list(dict.fromkeys(str(own.name) for own in columns if own.attrs.get(ENTERS_AS) == LOG_SHARE)),
        "n_subjects": int(max(subjects)) if subjects else None,
    }


def write(
    adata: AnnData, key: str, method: Method, counts: Counts, fingerprint: Fingerprint, own: Entry, slots: Slots
) -> None:
    """Add what every entry has to the test's `own`, and only then change the object."""
    own = dict(own)
    labels = own.pop("labels")
    sums = counts.totals if method.compositional else counts.row_sums
    totals = {"samples": name_keys(counts.samples), "values": np.array(sums)}
    if counts.length_factors is not None:
        totals["length_factors"] = counts.length_factors
    entry = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "method": method.name,
        "effect": method.effect,
        "scale": counts.scale,
        "effective_lengths": counts.length_factors is not None,
        "detection_floor": counts.reads.floor.guessed,
        "logarithm": counts.logarithm and asdict(counts.logarithm),
        "n_obs": adata.n_obs,
        "n_vars": adata.n_vars,
        **own,
        "left_out": {"samples": list(own["left_out"]), "reasons": list(own["left_out"].values())},
        "warnings": list(dict.fromkeys(own["warnings"])),
        "written": {name: list(getattr(slots, name)) for name in ("obs", "obsm", "varm")}
        | {"frame": slots.frame is not None, "layer": slots.layer is not None},
        "witnesses": asdict(fingerprint) | {"labels": labels, "totals": totals},
    }
    if "stack" in entry:
        entry["stack"] = entry["stack"] | {"columns": [*entry["stack"]["columns"], STAMP]}
    entry[STAMP] = stamp_of(_without_fingerprint(entry))
    entry["fields"] = list(fields_of(entry))
    varm = {name: stamped(values, entry[STAMP], entry) for name, values in {key: slots.results, **slots.varm}.items()}
    var = {} if slots.frame is None else {f"{key}_frame": slots.frame}
    layers = {} if slots.layer is None else {key: slots.layer}

    if "rows" in entry:
        entry["table"] = varm.pop(key)
        entry["fields"].append("table")

    detach(adata)
    if adata.is_view:
        adata.uns[key] = adata.uns.get(key)  # which detaches it from its parent
    replace_slots(adata, key, {"varm": varm, "var": var, "obs": slots.obs, "obsm": slots.obsm, "layers": layers})
    adata.uns[key] = entry


def result_keys(adata: AnnData) -> list[str]:
    """The keys under which tests of features are stored."""
    return [key for key in adata.varm if is_entry(adata.uns.get(key))]


def all_keys(adata: AnnData) -> list[str]:
    """With those whose rows are no features, which are in `uns` alone."""
    return [*result_keys(adata), *(key for key, own in adata.uns.items() if is_entry(own) and _has_own_rows(own))]


def holder(adata: AnnData, key: str) -> AnnData:
    """The object itself or, for a test whose rows are no features, one without values that has those as its `var`."""
    if key in adata.varm or key not in all_keys(adata):
        return adata
    entry = adata.uns[key]
    if not {"rows", "table"} <= entry.keys() or len(entry["rows"]) != len(entry["table"]):
        raise mixed_up(key)
    rows = in_memory(entry["rows"])
    found = AnnData(obs=pd.DataFrame(index=adata.obs_names), var=rows.copy(), uns={key: {**entry, "n_vars": len(rows)}})
    found.varm[key] = in_memory(entry["table"]).set_axis(found.var_names)
    return found


def _has_own_rows(entry: Mapping[str, Any]) -> bool:
    method = ANALYSES.get(str(plain(entry.get("method"))))
    return "params" in entry and method is not None and method.tested != FEATURES


def load_entry(adata: AnnData, key: str) -> dict[str, Any]:
    """`uns[key]` in plain Python types, whatever a round trip through a file made of them."""
    if key not in result_keys(adata):
        if key in all_keys(adata):
            tested = ANALYSES[plain(adata.uns[key]["method"])].tested
            raise ValueError(f"{key!r} tests {tested}, and this needs a test of features, such as tl.sign_test.")
        stored = listing(all_keys(adata), 20) or "none. Run a test such as tl.sign_test first"
        raise KeyError(f"There are no results under the key {key!r}. Stored results: {stored}.")
    entry = _without_fingerprint(adata.uns[key])
    if entry["format_version"] > FORMAT_VERSION:
        raise ValueError(f"The results under {key!r} were saved by scsign {entry['version']}. Upgrade to read them.")
    if not entry.keys() >= set(_IN_EVERY_FORMAT):
        raise mixed_up(key)
    if entry["format_version"] >= 8:
        fields = set(entry.get("fields", ()))
        if not fields or not fields <= set(fields_of(adata.uns[key])):
            raise mixed_up(key)
        entry = own_fields(entry, fields) | {name: entry[name] for name in entry.keys() & {"null_check"}}
    if entry.get("design") == SCREEN:  # what every other test has an argument for
        entry["params"] |= {"published": False, "rng": 0, "interaction": None, "min_log2fc": None}
    entry = migrated(entry)
    check_rows(adata.varm[key], key, entry)
    return entry


def plain(value: Any) -> Any:
    """Turn the arrays and NumPy scalars of a stored entry into lists and Python scalars."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [item if type(item) is str else plain(item) for item in value]
    if hasattr(value, "compute"):
        value = value.compute()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _without_fingerprint(entry: Mapping[str, Any]) -> Entry:
    """In plain types. The fingerprint has a cell for each sample and feature, and is read as arrays."""
    return {name: plain(value) for name, value in entry.items() if name != "witnesses"}


def column_name(name: str, index: int, n_contrasts: int) -> str:
    """Contrasts are numbered, since a level's own name may hold a character that no file format allows."""
    return name if n_contrasts == 1 else f"{name}_{index}"


def _wide_table(results: list[Result]) -> pd.DataFrame:
    contrasts, rows = [columns for own in results for columns in own.described()], results[0].rows
    columns: dict[str, Any] = {}
    for index, own in enumerate(contrasts):
        own["status"] = pd.Categorical(own["status"])
        columns |= {column_name(name, index, len(contrasts)): values for name, values in own.items()}
    names = results[0].study.counts.features if rows is None else pd.RangeIndex(len(rows)).astype(str)
    return pd.DataFrame({**columns, **results[0].per_feature}, index=names)


def _over_all_samples(adata: AnnData, counts: Counts, values: Floats) -> Floats:
    whole = np.full((adata.n_obs, *values.shape[1:]), np.nan)
    whole[counts.table.rows] = values
    return whole
