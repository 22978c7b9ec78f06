"""The results that the page's table and volcano plot hold."""

from typing import Any

import numpy as np
import pandas as pd

from scsign._counts.scales import INTENSITY
from scsign._data.container import in_memory
from scsign._design.columns import labels
from scsign._design.words import effect_units, is_directed, is_screen
from scsign._infer.result import FOLD_CHANGES
from scsign._report.analysis import Analysis
from scsign._report.answer import directions, level_name
from scsign._report.packing import packed_column, packed_numbers
from scsign._taxonomy.lineage import RANKS
from scsign._types import Ints


def packed_rows(analysis: Analysis, rows: pd.DataFrame) -> tuple[dict[str, Any], Ints, list[int]]:
    """Some of its results; with the features, strongest first, and the contrasts that the page counts them by."""
    contrast_of, feature_of = analysis.places(rows)
    feature_codes, features = pd.factorize(feature_of)
    contrasts = list(range(analysis.n_contrasts))
    if is_screen(analysis.entry):
        contrasts = (
            analysis.tally.loc[pd.unique(contrast_of), "hits"]
            .sort_values(ascending=False, kind="stable")
            .index.tolist()
        )
    var, folds = in_memory(analysis.adata.var).iloc[features], analysis.results["log2fc"].notna().any()
    ids, crossed = var.index.tolist(), analysis.params["interaction"] is not None
    quantity = "difference in " * crossed + ("log2 fold change" if folds else analysis.entry["effect"])
    described = [name for name in dict.fromkeys([*RANKS, analysis.label_by]) if name in var and name not in rows]
    content = {
        "features": {
            "ids": ids,
            "names": [None if name == own else name for name, own in zip(analysis.names(ids), ids, strict=True)],
            "described": [[name, packed_column(labels(var[name]))] for name in described],
            "nRanks": sum(name in RANKS for name in described),
        },
        "contrasts": [_contrast(analysis, index, quantity) for index in contrasts],
        "featureOf": packed_numbers(feature_codes),
        "contrastOf": packed_numbers(pd.Index(contrasts).get_indexer(pd.Index(contrast_of))),
        "columns": {name: packed_column(rows[name]) for name in rows.columns.drop("feature")},
        "effect": list(FOLD_CHANGES) if folds else ["estimate", "ci_low", "ci_high"],
        "quantity": quantity,
        "undetected": analysis.entry["scale"] == INTENSITY,
        "hasPvalues": analysis.method.has_pvalues,
        "fileName": analysis.title,
    }
    return content, np.asarray(features), contrasts


def _contrast(analysis: Analysis, index: int, quantity: str) -> dict[str, Any]:
    entry = analysis.worded(index)
    units = effect_units(entry) if is_directed(entry) else ["from the curve's trough to its peak"]
    sides = [level_name(entry["params"]["groupby"], entry[side][index]) for side in ("groups", "references")]
    return {
        "name": analysis.contrast(index),
        "directions": directions(entry, index),
        "sides": ["upper half", "lower half"] if entry["continuous"] else sides,
        "axis": " ".join([quantity, *units]),
        "hits": int(analysis.tally.at[index, "hits"]),
    }
