"""Writing a test's results into an AnnData, and reading them back."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign import __version__
from scsign._counts import scales
from scsign._counts.counts import Counts
from scsign._counts.profile import sum_rows
from scsign._data.container import in_memory
from scsign._data.feature_columns import ENTERS_AS
from scsign._data.library_sizes import needs_writing, write_library_size
from scsign._data.migration import migrated
from scsign._data.resolve import Source
from scsign._design.words import LOG_SHARE, contrast_name, higher_in, record_design
from scsign._infer.result import BELOW_FLOOR, FOLD_CHANGES, RARE, STATISTICS, Result
from scsign._messages import listing, warn
from scsign._methods.base import Method
from scsign._types import Floats

FORMAT_VERSION = 4
_SHARED_COLUMNS = (
    *("feature", "group", "reference", *STATISTICS, "significant", "higher_in"),
    *("prevalence_group", "prevalence_reference", "status", "contrast", *FOLD_CHANGES),
    *("mean_share_group", "mean_share_reference", "n_group", "n_reference"),
)


def check_key(adata: AnnData, key: str) -> None:
    """Refuse, before any work, a key that cannot be saved or that would overwrite something else."""
    if not isinstance(key, str) or not key.strip(".") or "/" in key or "\\" in key:
        raise ValueError(f"key_added={key!r} cannot be saved. Use text without a slash.")
    if f"{key}_frame" == "reference_frame":
        raise ValueError("key_added='reference' would overwrite var['reference_frame']. Choose another key.")
    if not _is_result(adata.uns.get(key)) and (key in adata.uns or key in adata.layers):
        raise ValueError(f"{key!r} already names something else in uns or layers. Choose another key_added.")


def store(source: Source, key: str, method: Method, result: Result) -> None:
    """Write everything that a finished test leaves behind, in place of any earlier result under `key`."""
    adata, study = source.adata, result.study
    counts, design = study.counts, study.plan.whole.design
    table, per_sample = _wide_table(result), dict(result.per_sample)
    borrowed = {
        str(column.name): column.attrs[ENTERS_AS] for column in study.columns.modelled if ENTERS_AS in column.attrs
    }
    if source.params["groupby"] in borrowed:  # its own table may be normalised later
        per_sample["exposure"] = study.columns.exposure.to_numpy()
    obs = {f"{key}_{name}": _over_all_samples(adata, counts, values) for name, values in per_sample.items()}
    frame, layer = result.frame, None if result.layer is None else _over_all_samples(adata, counts, result.layer())
    entry = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "method": method.name,
        "params": source.params | asdict(method),
        "effect": method.effect,
        "scale": counts.scale,
        "detection_floor": counts.reads.floor,
        **record_design(study.plan),
        "group_sizes": design.sizes,
        "curved_covariates": list(
            dict.fromkeys(term for own in study.plan.contrasts for term in own.design.curved_terms)
        ),
        "log_shares": [name for name, form in borrowed.items() if form == LOG_SHARE],
        "n_subjects": None if design.subjects is None else int(design.subjects.max()) + 1,
        "n_obs": adata.n_obs,
        "n_vars": adata.n_vars,
        "left_out": {"samples": list(study.left_out), "reasons": list(study.left_out.values())},
        "columns": [name for name in result.contrasts[0].columns if name != "significant"],
        "written": {"obs": list(obs), "frame": frame is not None, "layer": layer is not None},
        "witnesses": asdict(source.witnesses),
        **result.details,
    }
    # Row sums of proportions would pass for depths in a later test on the counts.
    counted = counts.scale in (scales.COUNTS, scales.FRACTIONAL)
    layer_name = source.params["layer"]
    sizes = (
        _library_sizes(adata, counts)
        if counted and needs_writing(adata, layer_name, counts.table, counts.row_sums)
        else None
    )

    adata.varm[key] = table  # first, since it detaches a view from its parent
    _remove_earlier(adata, key)
    adata.uns[key] = entry
    for name, values in obs.items():
        adata.obs[name] = values
    if sizes is not None:
        write_library_size(adata, sizes, layer_name, source.witnesses, adata.n_vars)
    if frame is not None:
        adata.var[f"{key}_frame"] = frame
    if layer is not None:
        adata.layers[key] = layer


def result_keys(adata: AnnData) -> list[str]:
    """The keys under which tests are stored."""
    return [key for key in adata.varm if _is_result(adata.uns.get(key))]


def load_entry(adata: AnnData, key: str) -> dict[str, Any]:
    """`uns[key]` in plain Python types, whatever a round trip through a file made of them."""
    if key not in result_keys(adata):
        stored = listing(result_keys(adata), 20) or "none. Run a test such as tl.sign_test first"
        raise KeyError(f"There are no results under the key {key!r}. Stored results: {stored}.")
    entry = plain({name: value for name, value in adata.uns[key].items() if name != "witnesses"})
    if entry["format_version"] > FORMAT_VERSION:
        raise ValueError(f"The results under {key!r} were saved by scsign {entry['version']}. Upgrade to read them.")
    return migrated(entry)


def load_results(adata: AnnData, key: str) -> pd.DataFrame:
    """One row for each feature and contrast, in the order of `var`."""
    entry = load_entry(adata, key)
    if (adata.n_obs, adata.n_vars) != (entry["n_obs"], entry["n_vars"]):
        warn(
            f"{key!r} was computed on {entry['n_obs']} samples and {entry['n_vars']} features, and the object now has "
            f"{adata.n_obs} and {adata.n_vars}. The results, and their correction, are still those of the whole."
        )
    wide = in_memory(adata.varm[key]).reset_index(drop=True)
    stored = dict.fromkeys([*_SHARED_COLUMNS, *entry["columns"]])
    tables = []
    for index, (group, reference) in enumerate(zip(entry["groups"], entry["references"], strict=True)):
        # Columns that an earlier format lacks come out as NaN.
        table = wide.reindex(columns=[_column_name(name, index, len(entry["groups"])) for name in stored])
        table = table.set_axis(list(stored), axis=1).assign(feature=adata.var_names, group=group, reference=reference)
        table["status"] = table["status"].astype(str)
        table["higher_in"] = np.sign(table["estimate"]).map(higher_in(entry, index)).astype(table["group"].dtype)
        table["contrast"] = contrast_name(entry, index)
        if entry["visits"] is not None:
            table.insert(len(_SHARED_COLUMNS), "visit", entry["followed_to"][index])
        tables.append(table)
    per_contrast = {_column_name(name, index, len(tables)) for name in stored for index in range(len(tables))}
    per_feature = wide[[name for name in wide.columns if name not in per_contrast]]
    return pd.concat([table.join(per_feature) for table in tables], ignore_index=True)


def plain(value: Any) -> Any:
    """Turn the arrays and NumPy scalars of a stored entry into lists and Python scalars."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if hasattr(value, "compute"):
        value = value.compute()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _is_result(entry: object) -> bool:
    return isinstance(entry, Mapping) and "format_version" in entry and "method" in entry


def _column_name(name: str, index: int, n_contrasts: int) -> str:
    """Contrasts are numbered, since a level's own name may hold a character that no file format allows."""
    return name if n_contrasts == 1 else f"{name}_{index}"


def _wide_table(result: Result) -> pd.DataFrame:
    columns: dict[str, Any] = {}
    for index, (contrast, effects) in enumerate(zip(result.study.contrasts, result.contrasts, strict=True)):
        tally, sizes = contrast.by_side, contrast.hypothesis.sizes[:, None]
        sizes = tally.known if contrast.omits_gaps else np.broadcast_to(sizes, tally.known.shape)
        with np.errstate(invalid="ignore"):  # a group may have no value of a feature
            prevalence, means = tally.seen / sizes, tally.shares / tally.known
        faint = (effects.status == RARE) & contrast.common() & ~contrast.testable()
        own = {
            **effects.columns,
            "prevalence_group": prevalence[1],
            "prevalence_reference": prevalence[0],
            "status": pd.Categorical(np.where(faint, BELOW_FLOOR, effects.status)),
            "mean_share_group": means[1],
            "mean_share_reference": means[0],
            "n_group": sizes[1],
            "n_reference": sizes[0],
        }
        columns |= {_column_name(name, index, len(result.contrasts)): values for name, values in own.items()}
    return pd.DataFrame({**columns, **result.per_feature}, index=result.study.counts.features)


def _over_all_samples(adata: AnnData, counts: Counts, values: Floats) -> Floats:
    whole = np.full((adata.n_obs, *values.shape[1:]), np.nan)
    whole[counts.table.rows] = values
    return whole


def _library_sizes(adata: AnnData, counts: Counts) -> Floats:
    sizes = _over_all_samples(adata, counts, counts.row_sums)
    others = np.flatnonzero(np.isnan(sizes))
    if len(others):
        sizes[others] = sum_rows(replace(counts.table, rows=others))
    return sizes


def _remove_earlier(adata: AnnData, key: str) -> None:
    if not _is_result(adata.uns.get(key)):
        return
    written = plain(adata.uns[key]["written"])
    for frame, names in ((adata.obs, written["obs"]), (adata.var, [f"{key}_frame"] * written["frame"])):
        for name in names:
            if name in frame.columns and isinstance(frame, pd.DataFrame):
                del frame[name]
    if written["layer"] and key in adata.layers:
        del adata.layers[key]
