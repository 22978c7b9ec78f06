"""The matrix that is about to be summed over features or cells."""

from dataclasses import dataclass, replace
from typing import Any

import anndata as ad
import numpy as np
import pandas as pd
from scipy import sparse

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.lengths import pooled_lengths
from scsign._counts.matrices import check_numbers, in_dask, open_table
from scsign._counts.sums import Groups, Sums, sum_groups
from scsign._data.container import matrix
from scsign._data.fingerprints import Fingerprint, positions_of
from scsign._data.lengths import open_lengths
from scsign._data.library_sizes import features_summed, stored_library_size
from scsign._data.raw_counts import counts_remedy
from scsign._data.views import behind
from scsign._messages import option
from scsign._types import Floats, Ints


def check_anndata(adata: object) -> None:
    """Refuse a MuData, or anything else."""
    if not isinstance(adata, ad.AnnData):
        raise TypeError(f"Expected an AnnData, not {type(adata).__name__}. Of a MuData, pass one modality.")


@dataclass(frozen=True)
class Summable:
    """`X` or a layer, left where it is stored."""

    adata: ad.AnnData
    layer: str | None
    values: Any
    own: Groups
    """Picks the samples and features of `adata` from `values`, which for a view are its parent's."""

    @classmethod
    def of(cls, adata: ad.AnnData, layer: str | None) -> "Summable":
        check_anndata(adata)
        parent, rows, columns = behind(adata)
        if layer is not None and layer not in parent.layers:
            raise KeyError(f"{option('layer', layer)} does not exist. {counts_remedy(adata)}")
        values = parent.X if layer is None else parent.layers[layer]
        if values is None:
            raise ValueError(f"X is empty. {counts_remedy(adata)}")
        check_numbers(values)
        own = Groups(_membership(rows, parent.n_obs).T.tocsr(), _membership(columns, parent.n_vars).T.tocsr())
        return cls(adata, layer, values, own)

    def sum_cells(self, codes: Ints) -> Sums:
        """Dense sums of counts, with a row for each code but -1."""
        groups = replace(self.own, rows=self.own.rows @ _membership(codes, codes.max() + 1))
        return sum_groups(self.values, groups, dense=True, only_counts=True)

    def lengths_of_sums(self, codes: Ints) -> Floats:
        """The effective lengths that go with `sum_cells`."""
        summed, kept = _membership(codes[codes >= 0], codes.max() + 1).T.dot, codes >= 0
        tables = open_table(matrix(self.adata, self.layer)), open_lengths(self.adata)
        blocks = zip(*(table.take(samples=kept).blocks(SCAN_CELLS) for table in tables), strict=True)
        return np.hstack([pooled_lengths(reads.toarray(), lengths.toarray(), summed) for reads, lengths in blocks])

    def sum_features(self, codes: Ints) -> Sums:
        """Sparse sums, with a column for each code."""
        groups = replace(self.own, columns=self.own.columns @ _membership(codes, codes.max() + 1))
        return sum_groups(self.values, groups)

    def first_gap(self, sums: Sums) -> tuple[str, str]:
        """The sample and the feature of a value that made one of these sums over features unknown."""
        entries = sums.values.tocoo()
        row = entries.row[~np.isfinite(entries.data)].min()
        values = sum_groups(self.values, replace(self.own, rows=self.own.rows[:, [row]])).values.toarray()
        return self.adata.obs_names[row], self.adata.var_names[np.isfinite(values).argmin()]

    def alike(self, sums: sparse.csr_array) -> Any:
        """Dense or sparse, as the matrix is."""
        example = self.values._meta if in_dask(self.values) else self.values
        if not hasattr(example, "format"):
            return sums.toarray()
        sums = (sums if isinstance(example, sparse.sparray) else sparse.csr_matrix(sums)).asformat(example.format)
        return sums.sorted_indices()

    def depth_before_filtering(self) -> pd.Series | None:
        """The library sizes that scsign wrote before features were dropped, if they are still those of these counts."""
        adata = self.adata
        if features_summed(adata) == adata.n_vars:
            return None
        # Only the fingerprint's cells are fetched, since the whole table may not pass through this process.
        fingerprint = Fingerprint.saved_in(adata.uns.get("library_size_source", {}))
        rows = _membership(positions_of(fingerprint.samples, adata.obs_names), adata.n_obs)
        columns = _membership(positions_of(fingerprint.features, adata.var_names), adata.n_vars)
        mask = ((self.own.rows @ rows.T) @ (self.own.columns @ columns.T).T) > 0
        cells = sum_groups(self.values, replace(self.own, mask=mask)).values
        return stored_library_size(adata, self.layer, open_table(cells))


def _membership(codes: Ints, n_codes: int) -> sparse.csr_array:
    """A row for each element, with a 1 under its code unless that is -1."""
    members = np.flatnonzero(codes >= 0)
    positions = members.astype(np.int32), codes[members].astype(np.int32)
    return sparse.csr_array((np.ones(len(members), dtype=np.int64), positions), shape=(len(codes), n_codes))
