"""Many tables of results in one array. A data frame with so many columns could not be saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from scsign._infer.result import DESCRIPTIVES, FOLD_CHANGES, SHARE_QVALUE, STATISTICS
from scsign._types import Floats

COLUMNS = (*STATISTICS, "significant", "status", *FOLD_CHANGES, *DESCRIPTIVES)


@dataclass(frozen=True)
class Stack:
    """A block is one table, with a row for each feature."""

    values: Floats
    """Features by blocks by `columns`."""
    columns: Sequence[str]
    statuses: list[str] = field(default_factory=list)
    """`status` holds positions in this."""

    @classmethod
    def empty(cls, n_blocks: int, n_features: int, *, shares: bool) -> "Stack":
        columns = (*COLUMNS, SHARE_QVALUE) if shares else COLUMNS
        return cls(np.full((n_features, n_blocks, len(columns)), np.nan), columns)

    @classmethod
    def of(cls, tables: Sequence[Mapping[str, Any]]) -> "Stack":
        stack = cls.empty(len(tables), len(tables[0]["status"]), shares=SHARE_QVALUE in tables[0])
        for index, table in enumerate(tables):
            stack.put(index, table)
        return stack

    @classmethod
    def saved(cls, flat: Floats, record: Mapping[str, Any]) -> "Stack":
        """From `flat` and `record`."""
        return cls(flat.reshape(len(flat), -1, len(record["columns"])), record["columns"], record["statuses"])

    @property
    def flat(self) -> Floats:
        """With two axes, as other readers of h5ad expect."""
        return self.values.reshape(len(self.values), -1)

    @property
    def record(self) -> dict[str, list[str]]:
        return {"columns": list(self.columns), "statuses": self.statuses}

    def __getitem__(self, column: str) -> Floats:
        """A view of features by blocks."""
        return self.values[:, :, self.columns.index(column)]

    def put(self, index: int, table: Mapping[str, Any]) -> None:
        """Fill a block with those of its columns that the table has."""
        codes, names = pd.factorize(table["status"])
        self.statuses.extend([name for name in names if name not in self.statuses])
        table = {**table, "status": np.array([self.statuses.index(name) for name in names])[codes]}
        lacking = np.full(len(codes), np.nan)
        self.values[:, index] = np.column_stack([table.get(name, lacking) for name in self.columns])

    def head(self, n_blocks: int) -> "Stack":
        return replace(self, values=self.values[:, :n_blocks])

    def table(self, blocks: Sequence[int]) -> pd.DataFrame:
        """These blocks, one after the other."""
        kinds: dict[str, Any] = {"significant": bool, "status": int, "n_group": int, "n_reference": int}
        columns = {name: self[name][:, blocks].T.astype(kinds.get(name, float), "C").ravel() for name in self.columns}
        return pd.DataFrame({**columns, "status": pd.Index(self.statuses).take(columns["status"])}, copy=False)
