"""Each sample's sequencing depth."""

from scsign._counts.matrices import open_table
from scsign._data.container import matrix, modality
from scsign._data.fingerprints import Fingerprint
from scsign._data.library_sizes import write_library_size
from scsign._data.profiles import profile_of
from scsign._types import Container


def library_size(data: Container, *, layer: str | None = None, mod: str | None = None) -> None:
    """Write each sample's total to `obs["library_size"]`, in place of any earlier value.

    Tests use that column for as long as the counts stay the same, so call this before you drop features by hand
    if their reads should still count. Tests never write it: without it, they take the table's totals as they stand.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.pp.library_size(adata)
    """
    adata = modality(data, mod)
    table = open_table(matrix(adata, layer))
    profile = profile_of(adata, table)
    write_library_size(adata, profile.row_sums, layer, Fingerprint.named(adata, table, profile.cells), adata.n_vars)
