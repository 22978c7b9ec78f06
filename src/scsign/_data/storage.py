"""Writing a test's results into an AnnData, and reading them back."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign import __version__
from scsign._counts import scale
from scsign._counts.blocks import SCAN_CELLS
from scsign._data.container import in_memory
from scsign._data.feature_columns import ENTERS_AS, LOG_SHARE
from scsign._data.library_sizes import needs_writing, write_library_size
from scsign._data.migration import migrated
from scsign._data.resolve import Study
from scsign._data.witnesses import Witnesses
from scsign._infer.result import BELOW_FLOOR, FOLD_CHANGES, RARE, STATISTICS, Effects
from scsign._messages import listing, warn

FORMAT_VERSION = 2
_SHARED_COLUMNS = (
    *("feature", "group", "reference", *STATISTICS, "significant", "higher_in"),
    *("prevalence_group", "prevalence_reference", "status", "contrast", *FOLD_CHANGES),
    *("mean_share_group", "mean_share_reference", "n_group", "n_reference"),
)


def store(
    study: Study,
    key: str,
    contrasts: Sequence[Effects],
    *,
    method: str,
    params: Mapping[str, Any],
    effect: str,
    details: Mapping[str, Any] | None = None,
    per_feature: Mapping[str, Any] | None = None,
    per_sample: Mapping[str, Any] | None = None,
    frame: Any = None,
    layer: Any = None,
) -> None:
    """Write everything that a finished test leaves behind, in place of any earlier result under `key`.

    Parameters
    ----------
    study
        What was tested.
    key
        The name in `varm` and `uns`.
    contrasts
        One for each level but the reference.
    method
        The name of the function in `tl`.
    params
        Its arguments besides those in `study.params`, such that passing both again repeats the test.
    effect
        The scale of `estimate`, in words.
    details
        Further entries for `uns[key]`.
    per_feature
        Columns that hold for all contrasts, such as an omnibus test.
    per_sample
        Values for the study's samples, written to `obs[f"{key}_{name}"]`.
    frame
        Flags for `var[f"{key}_frame"]`.
    layer
        A matrix for `layers[key]`.
    """
    adata, design = study.adata, study.design
    _check_key_is_free(adata, key)
    table = _wide_table(study, contrasts, per_feature or {})
    per_sample = dict(per_sample or {})
    if study.params["groupby"] in study.borrowed:  # its own table may be normalised later
        per_sample["exposure"] = study.borrowed[study.params["groupby"]]
    obs = {f"{key}_{name}": _over_all_samples(study, values) for name, values in per_sample.items()}
    witnesses = Witnesses.of(adata, study.table)
    entry = {
        "format_version": FORMAT_VERSION,
        "version": __version__,
        "method": method,
        "params": {**study.params, **params},
        "effect": effect,
        "scale": study.scale,
        "detection_floor": study.reads.floor,
        "continuous": design.values is not None,
        "reference": design.levels[0],
        "groups": list(design.levels[1:]),
        "group_sizes": design.sizes,
        "curved_covariates": list(dict.fromkeys(term for _, pair in design.contrasts() for term in pair.curved_terms)),
        "log_shares": [name for name, column in study.borrowed.items() if column.attrs[ENTERS_AS] == LOG_SHARE],
        "n_subjects": None if design.subjects is None else int(design.subjects.max()) + 1,
        "n_obs": adata.n_obs,
        "n_vars": adata.n_vars,
        "left_out": {"samples": list(study.left_out), "reasons": list(study.left_out.values())},
        "columns": list(contrasts[0].columns),
        "written": {"obs": list(obs), "frame": frame is not None, "layer": layer is not None},
        "witnesses": asdict(witnesses),
        **(details or {}),
    }
    # Row sums of proportions would pass for depths in a later test on the counts.
    counted = study.scale in (scale.COUNTS, scale.FRACTIONAL)
    layer_name = study.params["layer"]
    sizes = _library_sizes(study) if counted and needs_writing(adata, layer_name, study.table, study.row_sums) else None
    warn_of_left_out(study.left_out)

    adata.varm[key] = table  # first, since it detaches a view from its parent
    _remove_earlier(adata, key)
    adata.uns[key] = entry
    for name, values in obs.items():
        adata.obs[name] = values
    if sizes is not None:
        write_library_size(adata, sizes, layer_name, witnesses, adata.n_vars)
    if frame is not None:
        adata.var[f"{key}_frame"] = frame
    if layer is not None:
        adata.layers[key] = layer


def warn_of_left_out(left_out: Mapping[str, str]) -> None:
    """Say which samples take no part, and why."""
    for reason in dict.fromkeys(left_out.values()):
        samples = [sample for sample, why in left_out.items() if why == reason]
        warn(f"Left out {len(samples)} sample{'s' * (len(samples) > 1)} ({reason}): {listing(samples, 10)}.")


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
    for index, group in enumerate(entry["groups"]):
        # Columns that an earlier format lacks come out as NaN.
        table = wide.reindex(columns=[_column_name(name, index, len(entry["groups"])) for name in stored])
        table = table.set_axis(list(stored), axis=1).assign(
            feature=adata.var_names, group=group, reference=entry["reference"]
        )
        table["status"] = table["status"].astype(str)
        table["higher_in"] = (
            np.sign(table["estimate"]).map({1: group, -1: entry["reference"]}).astype(table["group"].dtype)
        )
        table["contrast"] = (
            f"per unit of {exposure_name(entry)}" if entry["continuous"] else f"{group} vs {entry['reference']}"
        )
        tables.append(table)
    per_contrast = {_column_name(name, index, len(tables)) for name in stored for index in range(len(tables))}
    per_feature = wide[[name for name in wide.columns if name not in per_contrast]]
    return pd.concat([table.join(per_feature) for table in tables], ignore_index=True)


def exposure_name(entry: Mapping[str, Any]) -> str:
    """The tested column, in the form in which it entered."""
    name = entry["params"]["groupby"]
    return f"{LOG_SHARE} of {name}" if name in entry["log_shares"] else name


def plain(value: Any) -> Any:
    """Turn the arrays and NumPy scalars of a stored entry into lists and Python scalars."""
    if isinstance(value, Mapping):
        return {name: plain(item) for name, item in value.items()}
    if hasattr(value, "compute"):
        value = value.compute()
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _is_result(entry: object) -> bool:
    return isinstance(entry, Mapping) and "format_version" in entry and "method" in entry


def _check_key_is_free(adata: AnnData, key: str) -> None:
    if not _is_result(adata.uns.get(key)) and (key in adata.uns or key in adata.layers):
        raise ValueError(f"{key!r} already names something else in uns or layers. Choose another key_added.")


def _column_name(name: str, index: int, n_contrasts: int) -> str:
    """Contrasts are numbered, since a level's own name may hold a character that no file format allows."""
    return name if n_contrasts == 1 else f"{name}_{index}"


def _wide_table(study: Study, contrasts: Sequence[Effects], per_feature: Mapping[str, Any]) -> pd.DataFrame:
    sizes = study.design.sizes
    prevalence, shares = study.seen / sizes[:, None], _mean_shares(study)
    columns: dict[str, Any] = {}
    for index, effects in enumerate(contrasts):
        level = index + 1
        faint = (effects.status == RARE) & study.common(level) & ~study.testable(level)
        own = {
            **effects.columns,
            "significant": effects.significant,
            "prevalence_group": prevalence[level],
            "prevalence_reference": prevalence[0],
            "status": pd.Categorical(np.where(faint, BELOW_FLOOR, effects.status)),
            "mean_share_group": shares[level],
            "mean_share_reference": shares[0],
            "n_group": sizes[level],
            "n_reference": sizes[0],
        }
        columns |= {_column_name(name, index, len(contrasts)): values for name, values in own.items()}
    return pd.DataFrame({**columns, **per_feature}, index=study.adata.var_names, copy=False)


def _mean_shares(study: Study) -> np.ndarray:
    """Levels by features."""
    design = study.design
    weights = design.flags / np.outer(study.totals, design.sizes)
    return np.vstack([block.T @ weights for block in study.table.blocks(SCAN_CELLS)]).T


def _over_all_samples(study: Study, values: Any) -> np.ndarray:
    whole = np.full(study.adata.n_obs, np.nan)
    whole[study.table.rows] = values
    return whole


def _library_sizes(study: Study) -> np.ndarray:
    sizes = _over_all_samples(study, study.row_sums)
    others = np.flatnonzero(np.isnan(sizes))
    if len(others):
        sizes[others] = scale.sum_rows(replace(study.table, rows=others))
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
