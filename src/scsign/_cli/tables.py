"""The results as text: the table on disk, and the summary for the terminal."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from scsign import get
from scsign._data.container import modality
from scsign._data.stored import by_evidence
from scsign._types import Container
from scsign.io._lineage import RANKS
from scsign.pl._contrasts import contrasts, evidence
from scsign.pl._names import feature_names

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_LISTED = 5


def write_table(data: Container, key: str, mods: list[Any], file: Path) -> None:
    """Contrast by contrast, the largest sure changes first, with their taxonomy."""
    parts = []
    for mod in mods:
        results, var = get.results(data, key, mod=[mod] if mods[1:] else mod), modality(data, mod).var
        for _, table in results.groupby("contrast", sort=False):
            ordered = pd.concat([ranked := by_evidence(table), table.drop(ranked.index)])
            parts.append(ordered.join(var[[rank for rank in RANKS if rank in var.columns]], on="feature"))
    table = pd.concat(parts, ignore_index=True)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype(object).map(_as_text, na_action="ignore")
    table.to_csv(file, sep="\t", index=False, lineterminator="\n")


def _as_text(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def summary(data: Container, key: str, mod: str | None) -> list[str]:
    """Each contrast's outcome and its strongest hits."""
    found = contrasts(data, key, mod, None)
    adata, entry = found[0].adata, found[0].entry
    adjusted = f", adjusted for {', '.join(entry['params']['covariates'])}" * bool(entry["params"]["covariates"])
    place = "" if mod is None else f" of {mod}"
    lines = [f"{key} on {sum(entry['group_sizes']):,} samples and {adata.n_vars:,} features{place}{adjusted}"]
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
        if check := entry.get("null_check"):
            runs = sum(run[contrast.index] > 0 for run in check["hits"])
            lines.append(f"  With permuted labels, {runs} of {check['n_permutations']} runs had a hit.")
    return lines
