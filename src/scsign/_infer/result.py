"""The result that every method gives for one contrast, and the correction across features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scsign._infer.corrections import adjust_rows
from scsign._types import Flags, Floats

TESTED = "tested"
RARE = "low prevalence"
BELOW_FLOOR = "below detection floor"
CONSTANT = "no variation"
NOT_CONVERGED = "not converged"

CORRECTIONS = ("benjamini-hochberg", "benjamini-yekutieli", "holm", "bonferroni")
STATISTICS = ("estimate", "se", "ci_low", "ci_high", "statistic", "pvalue", "qvalue")
FOLD_CHANGES = ("log2fc", "log2fc_low", "log2fc_high")


@dataclass(frozen=True)
class Effects:
    """One entry for every feature of the table, tested or not."""

    status: NDArray[np.object_]
    significant: Flags
    columns: Mapping[str, Any]
    """`STATISTICS` and `FOLD_CHANGES`, then the method's own."""


def collect_effects(
    tested: Flags,
    columns: Mapping[str, Any],
    *,
    correction: str,
    alpha: float,
    untested: Mapping[str, Flags] | None = None,
    log_base: float | None = None,
) -> Effects:
    """Spread the columns of the `tested` features over the whole table, and correct their p-values.

    `untested` maps a reason to flags over the whole table; a flagged feature loses any values it was given.
    Any other feature that was not tested counts as too rare. Statistics that `columns` lacks are NaN, except
    that `qvalue` follows from `pvalue`, and `significant` from `qvalue`. An `estimate` that is a log fold change
    to `log_base` gives `log2fc` too.
    """
    status = np.full(len(tested), RARE, dtype=object)
    status[tested] = TESTED
    valid = tested.copy()
    for reason, flags in (untested or {}).items():
        status[flags], valid[flags] = reason, False
    spread = {name: np.full(len(tested), np.nan) for name in (*STATISTICS, *FOLD_CHANGES)}
    spread |= {name: scatter(np.asarray(values)[valid[tested]], valid) for name, values in columns.items()}
    if log_base is not None:
        for name, source in zip(FOLD_CHANGES, ("estimate", "ci_low", "ci_high"), strict=True):
            spread[name] = spread[source] * np.log2(log_base)
    if "qvalue" not in columns:
        spread["qvalue"] = adjust(spread["pvalue"], correction)
    significant = spread.pop("significant", spread["qvalue"] < alpha)
    return Effects(status, significant.astype(bool), spread)


def scatter(values: NDArray[Any], where: Flags) -> NDArray[Any]:
    """Place values at the flagged positions, with NaN, or False for flags, elsewhere."""
    whole = np.zeros(len(where), dtype=bool) if values.dtype == bool else np.full(len(where), np.nan)
    whole[where] = values
    return whole


def adjust(pvalues: Floats, correction: str) -> Floats:
    """Correct for testing many features. NaN stays NaN and does not count."""
    known = ~np.isnan(pvalues)
    return scatter(adjust_rows(pvalues[known], correction), known)
