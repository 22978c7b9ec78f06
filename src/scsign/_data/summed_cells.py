"""What `pp.pseudobulk` and `pp.composition` record of how cells became samples."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from scsign._messages import either, named, option


@dataclass(frozen=True)
class SummedCells:
    """The record in `uns`, whatever a file made of it. Older ones lack the last two fields."""

    function: str
    sample: list[str]
    cell_type: str | None
    """The column by which a sample has several rows or modalities."""
    split_by: str | None
    """The column of groups, if samples were split by it."""
    varying: list[str]
    """The cells' columns that had no one value a sample."""

    @classmethod
    def of(cls, adata: AnnData) -> "SummedCells | None":
        for function in "pseudobulk", "composition":
            if isinstance(record := adata.uns.get(function), Mapping) and "sample" in record:
                sample, varying = (_names(record.get(field)) for field in ("sample", "varying"))
                cell_type, split_by = (next(iter(_names(record.get(key))), None) for key in ("cell_type", "split_by"))
                return cls(function, sample, cell_type if function == "pseudobulk" else None, split_by, varying)
        return None

    def refuse_varying(self, names: Iterable[str], argument: str) -> None:
        """Say why a column is absent, if the cells had it."""
        for name in names:
            if name in self.varying:
                keys = [*self.sample, *filter(None, [self.split_by]), name]
                remedy = f"groupby={name!r}" if argument == "groupby" and not self.split_by else f"sample={keys!r}"
                summer = either(f"pp.{self.function}", "summing")
                again = either(f"run it again with {remedy}", f"sum the cells with {option('pseudobulk', keys)}")
                raise KeyError(
                    f"{named(argument)}: {name!r} varied between the cells of a sample, so {summer} pooled its values "
                    f"and kept no such column. To keep them apart, {again}. If it is a measure of each cell, add its "
                    f"mean by sample to {either('obs', 'the metadata')}."
                )


def _names(value: Any) -> list[str]:
    return [] if value is None else [str(name) for name in np.ravel(np.asarray(value))]
