"""The results as text: the table on disk, and the summary for the terminal."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scsign import get
from scsign._data.container import modality
from scsign._data.ranking import by_evidence, by_pvalue
from scsign._data.storage import holder
from scsign._data.tables import load_stack
from scsign._design.kinds import VARIABLES
from scsign._design.words import is_screen
from scsign._messages import counted
from scsign._taxonomy.lineage import RANKS
from scsign._types import Container, Entry
from scsign.pl._contrasts import contrasts, evidence
from scsign.pl._names import default_label, feature_names

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_LISTED = 5


def write_table(data: Container, key: str, mods: list[Any], file: Path, *, by_cohort: bool = False) -> None:
    """With their taxonomy or names: by contrast and in the order of `by_evidence`, or a screen's pairs by p-value."""
    parts = []
    for mod in mods:
        adata, families = holder(modality(data, mod), key), ["contrast", *["cohort"] * by_cohort]
        described = [name for name in (*RANKS, default_label(adata)) if name and name in adata.var.columns]
        results = get.results(data, key, mod=[mod] if mods[1:] else mod, by_cohort=by_cohort, var=described)
        for table in [results] if "exposure" in results else (own for _, own in results.groupby(families, sort=False)):
            ranked = by_pvalue(table) if "exposure" in table else by_evidence(table)
            parts.append(table if "r2" in table else pd.concat([ranked, table.drop(ranked.index)]))
    table = pd.concat(parts, ignore_index=True)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype("category").map(_as_text, na_action="ignore")
    table.to_csv(file, sep="\t", index=False, lineterminator="\n")


def _as_text(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def summary(data: Container, key: str, mod: str | None) -> list[str]:
    """Each contrast's outcome and its strongest hits."""
    found = contrasts(data, key, mod, None)
    adata, entry = found[0].adata, found[0].entry
    covariates = [name for name in entry["params"]["covariates"] if name not in entry.get(VARIABLES, ())]
    adjusted = f", adjusted for {', '.join(covariates)}" * bool(covariates)
    place = "" if mod in (None, "features") else f" of {mod}"
    n_samples, screened = entry.get("n_samples") or sum(entry["group_sizes"]), is_screen(entry)
    cohorts = f" from {len(set(entry['cohorts']['names']))} cohorts" if "cohorts" in entry else ""
    lines = [f"{key} on {n_samples:,} samples{cohorts} and {adata.n_vars:,} features{place}{adjusted}"]
    if screened:
        stack = load_stack(adata, key, entry)
        lines.append(
            f"{stack['significant'].sum():,.0f} of {np.isfinite(stack['pvalue']).sum():,} pairs with "
            f"{counted(len(set(entry['exposures'])), 'exposure')} at {found[0].rule}. Those with the most:"
        )
    for contrast in found:
        lines.append(f"{contrast.title}: {contrast.outcome}")
        hits = contrast.results[contrast.results["significant"]].head(_LISTED)
        names = feature_names(adata, hits["feature"].tolist(), None)
        for name, (_, hit) in zip(names, hits.iterrows(), strict=True):
            size = hit[contrast.effect_columns[0]]
            if contrast.directed:
                effect = (
                    f"{contrast.directions[int(hit['estimate'] > 0)]}, {contrast.effect_name} {size:+.3g}{contrast.per}"
                )
            else:
                effect = f"highest at {hit['peak_at']:.3g} and lowest at {hit['trough_at']:.3g}"
            lines.append(f"  {name:{max(map(len, names))}}  {effect}, {evidence(hit)}")
        lines += [f"  {line}" for line in _null_check(entry, contrast.index)] if not screened else []
    return lines + (_null_check(entry, 0) if screened else [])


def _null_check(entry: Entry, family: int) -> list[str]:
    if (check := entry.get("null_check")) is None:
        return []
    runs = sum(run[family] > 0 for run in check["hits"])
    return [f"With permuted labels, {runs} of {check['n_permutations']} runs had a hit."]
