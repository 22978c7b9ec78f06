"""The reads of filtered features that `obs["library_size"]` still counts, so that they can be excluded later."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from scsign._counts.counts import name_keys
from scsign._data.container import in_memory
from scsign._data.storage import plain
from scsign._types import Flags, Floats
from scsign.pp._lineage_names import Names

RECORD = "library_size_dropped"
_FIELDS = {"samples", "sizes", "names", "reads"}


@dataclass(frozen=True)
class DroppedReads:
    """Samples by dropped features, in the units of the library size."""

    reads: sparse.csr_array
    names: list[Names]
    known: Flags
    """The samples that were found by name, with the library size that they had. The others' rows are empty."""

    @classmethod
    def none(cls, n_samples: int, *, known: bool) -> "DroppedReads":
        return cls(sparse.csr_array((n_samples, 0)), [], np.full(n_samples, known))

    @classmethod
    def saved_in(cls, adata: AnnData, sizes: Floats) -> "DroppedReads | None":
        """For the samples of `adata`, whose library sizes are now `sizes`."""
        if not (record := adata.uns.get(RECORD, {})).keys() >= _FIELDS:
            return None
        samples = pd.Series(np.arange(len(record["samples"])), np.asarray(record["samples"]))
        rows = samples[~samples.index.duplicated(keep=False)].reindex(name_keys(adata.obs_names), fill_value=-1)
        known = (rows.to_numpy() >= 0) & np.isclose(np.asarray(record["sizes"])[rows], sizes, 1e-7, 0, equal_nan=True)
        reads = record["reads"].compute() if hasattr(record["reads"], "compute") else record["reads"]
        reads = sparse.diags_array(known.astype(float)) @ sparse.csr_array(reads)[rows.to_numpy()]
        return cls(reads, [frozenset(text.split("\n")) for text in plain(record["names"])], known)

    def save(self, adata: AnnData) -> None:
        """Beside the library size as it now stands."""
        sizes = in_memory(adata.obs)["library_size"].to_numpy(dtype=float, na_value=np.nan)
        own = self.take(self.reads.sum(axis=0) > 0)
        adata.uns[RECORD] = {
            "samples": name_keys(adata.obs_names),
            "sizes": np.where(self.known, sizes, -1),
            "names": np.array(["\n".join(sorted(names)) for names in own.names], dtype=object),
            "reads": own.reads,
        }

    def take(self, features: Flags) -> "DroppedReads":
        return DroppedReads(self.reads[:, np.flatnonzero(features)], list(compress(self.names, features)), self.known)

    def with_more(self, reads: sparse.csr_array, names: list[Names]) -> "DroppedReads":
        return DroppedReads(sparse.hstack([self.reads, reads], format="csr"), self.names + names, self.known)
