"""What a method returns, and its correction across features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from scsign._infer.corrections import adjust
from scsign._infer.shrinkage import shrunk_changes
from scsign._infer.study import Comparison, Study
from scsign._types import Flags, Floats, Ints

TESTED = "tested"
RARE = "low prevalence"
BELOW_FLOOR = "below detection floor"
CONSTANT = "no variation"
NOT_CONVERGED = "not converged"
TOO_FEW = "too few values"
TOO_FEW_SAMPLES = "too few samples"
IN_FRAME = "in the frame"
ONE_COHORT = "in one cohort only"

STATISTICS = ("estimate", "se", "ci_low", "ci_high", "statistic", "pvalue", "qvalue")
DESCRIPTIVES = (
    *("prevalence_group", "prevalence_reference", "mean_share_group", "mean_share_reference"),
    *("n_group", "n_reference"),
)
FOLD_CHANGES = ("log2fc", "log2fc_low", "log2fc_high")
SHARE_QVALUE, SHRUNK = "share_qvalue", "log2fc_shrunk"


@dataclass(frozen=True)
class Effects:
    """One entry for every feature of the table, tested or not."""

    status: NDArray[np.object_]
    columns: Mapping[str, Any]
    """Some of `STATISTICS`, `FOLD_CHANGES` and `significant`, and the method's own.

    Those whose names start with an underscore are working columns, which `fit_contrasts` drops.
    """

    def described(self, contrast: Comparison) -> dict[str, Any]:
        """All columns, with `status` and the `DESCRIPTIVES` unless the method gave its own."""
        tally, sizes = contrast.by_side, contrast.hypothesis.sizes[:, None]
        sizes = tally.known if contrast.omits_missing else np.broadcast_to(sizes, tally.known.shape)
        with np.errstate(invalid="ignore"):  # a group may have no value of a feature
            values = np.vstack([tally.seen / sizes, tally.shares / tally.known])[[1, 0, 3, 2]]
        faint = (self.status == RARE) & contrast.common() & ~contrast.testable()
        columns = dict(zip(DESCRIPTIVES, [*values, sizes[1], sizes[0]], strict=True))
        return {**self.columns, "status": np.where(faint, BELOW_FLOOR, self.status), **columns, **self.columns}


@dataclass(frozen=True)
class Result:
    """All that a fit found. It refers to no AnnData."""

    study: Study
    """The one that was given, or that study without the samples that the method could not use."""
    contrasts: list[Effects]
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further entries for `uns[key]`."""
    per_feature: Mapping[str, Any] = field(default_factory=dict)
    """Columns that hold for all contrasts, such as an omnibus test."""
    per_sample: Mapping[str, Floats] = field(default_factory=dict)
    """For `obs[f"{key}_{name}"]`."""
    frame: Flags | None = None
    """For `var[f"{key}_frame"]`."""
    layer: Callable[[], Floats] | None = None
    """Gives the study's rows of `layers[key]`, which are large and needed only for storing."""
    warnings: list[str] = field(default_factory=list)
    cohorts: Sequence[Mapping[str, Any]] = ()
    """For `varm[f"{key}_cohorts"]`: the described columns of each contrast in each cohort."""
    rows: pd.DataFrame | None = None
    """What was tested, if not the features: its name as `feature`, and anything else that describes it."""
    strata: Ints | None = None
    """The rows that share a code are corrected together. By default that is all."""
    samples: pd.DataFrame | None = None
    """What a test of the community found for each sample."""

    def described(self) -> list[dict[str, Any]]:
        """All columns of each contrast. Rows that are no features bring their own `DESCRIPTIVES`."""
        if self.rows is not None:
            return [{**own.columns, "status": own.status} for own in self.contrasts]
        return [own.described(contrast) for own, contrast in zip(self.contrasts, self.study.contrasts, strict=True)]

    def with_shares(self, shares: "Result") -> "Result":
        """With the p-values of the same test on plain shares, which `corrected` turns into `share_qvalue`."""
        pairs = zip(self.contrasts, shares.contrasts, strict=True)
        contrasts = [
            replace(own, columns={**own.columns, SHARE_QVALUE: plain.columns["pvalue"]}) for own, plain in pairs
        ]
        return replace(self, contrasts=contrasts)

    def corrected(self, correction: str, alpha: float, *, published: bool) -> "Result":
        """With every shared column. Unless the method gave them, `qvalue` and `significant` follow from `pvalue`."""
        missing, adjusted = np.full(len(self.contrasts[0].status), np.nan), partial(adjust, correction=correction)
        tables = [dict.fromkeys((*STATISTICS, *FOLD_CHANGES), missing) | dict(own.columns) for own in self.contrasts]
        given = self.contrasts[0].columns
        sources = {"qvalue": "pvalue"} if "qvalue" not in given else {}
        sources |= {SHARE_QVALUE: SHARE_QVALUE} if SHARE_QVALUE in given else {}
        for family, (name, source) in product(self.study.plan.families, sources.items()):
            qvalues = self._by_stratum(adjusted, np.array([tables[index][source] for index in family]))
            for index, row in zip(family, qvalues, strict=True):
                tables[index][name] = row
        for columns in tables:
            columns["significant"] = columns.pop("significant", columns["qvalue"] < alpha)
            if not published:
                changes = reconciled(columns, self.study.question.min_log2fc)
                if any("log2fc" in own.columns for own in self.contrasts):
                    needed = [columns[name] for name in (*FOLD_CHANGES, "df") if name in columns]
                    shrunk, ends = self._by_stratum(shrunk_changes, *needed), changes["log2fc"]
                    changes[SHRUNK] = np.clip(shrunk, np.minimum(ends, 0), np.maximum(ends, 0))
                columns |= changes
        contrasts = [Effects(own.status, columns) for own, columns in zip(self.contrasts, tables, strict=True)]
        omnibus = {}
        if "omnibus_pvalue" in self.per_feature and "omnibus_qvalue" not in self.per_feature:
            omnibus["omnibus_qvalue"] = self._by_stratum(adjusted, self.per_feature["omnibus_pvalue"])
        return replace(self, contrasts=contrasts, per_feature={**self.per_feature, **omnibus})

    def _by_stratum(self, function: Callable[..., Floats], *columns: Floats) -> Floats:
        """The rows are on the columns' last axis."""
        if self.strata is None:
            return function(*columns)
        found = np.empty(columns[0].shape)
        for rows in self.strata == np.unique(self.strata)[:, None]:
            found[..., rows] = function(*(column[..., rows] for column in columns))
        return found


def reconciled(columns: Any, least: float = 0) -> dict[str, Floats]:
    """The `FOLD_CHANGES` such that they do not contradict the test, which is another statistic.

    A hit's are cut at zero on the test's side. An interval reaches the null hypothesis, which is a change of at
    most `least`, if the test cannot reject that.
    """
    side = np.where(columns["estimate"] < 0, -1.0, 1.0)
    change, low, high = (columns[name] for name in FOLD_CHANGES)
    change, near, far = side * change, np.where(side > 0, low, -high), np.where(side > 0, high, -low)
    hit, unsure = columns["significant"] > 0, columns["pvalue"] >= 0.05
    moved = np.where(hit, np.maximum(-change, 0), 0)
    near = np.where(hit, np.maximum(near, 0), near)
    near, far = np.where(unsure, [np.minimum(near, least), np.maximum(far + moved, -least)], [near, far + moved])
    found = side * (change + moved), np.where(side > 0, near, -far), np.where(side > 0, far, -near)
    return {name: values + 0.0 for name, values in zip(FOLD_CHANGES, found, strict=True)}  # no negative zero


def collect_effects(
    tested: Flags,
    columns: Mapping[str, Any],
    *,
    untested: Mapping[str, Flags] | None = None,
    log_base: float | None = None,
) -> Effects:
    """Spread the columns of the `tested` features over the whole table.

    `untested` maps a reason to flags over the whole table; a flagged feature loses any values it was given.
    Any other feature that was not tested counts as too rare. An `estimate` that is a log fold change to `log_base`
    gives `log2fc` too.
    """
    status = np.full(len(tested), RARE, dtype=object)
    status[tested] = TESTED
    valid = tested.copy()
    for reason, flags in (untested or {}).items():
        status[flags], valid[flags] = reason, False
    spread = {name: scatter(np.asarray(values)[valid[tested]], valid) for name, values in columns.items()}
    if log_base is not None:
        for name, source in zip(FOLD_CHANGES, ("estimate", "ci_low", "ci_high"), strict=True):
            spread[name] = spread[source] * np.log2(log_base)
    return Effects(status, spread)


def scatter(values: NDArray[Any], where: Flags) -> NDArray[Any]:
    """Place values at the flagged positions, with NaN, or False for flags, elsewhere."""
    whole = np.zeros(len(where), dtype=bool) if values.dtype == bool else np.full(len(where), np.nan)
    whole[where] = values
    return whole
