"""Count each sample's cells by type."""

from collections.abc import Sequence

import anndata as ad
import numpy as np
import pandas as pd

from scsign.pp._samples import Samples, row_names, without_unused_levels
from scsign.pp._summing import check_anndata


def composition(
    cells: ad.AnnData, sample: str | Sequence[str], cell_type: str, *, groupby: str | None = None
) -> ad.AnnData:
    """Count each sample's cells of each type, to test whether the types' abundances differ between groups.

    Parameters
    ----------
    cells
        A row for each cell. Only `obs` is read, so `X` may be normalised, on disk or absent.
    sample
        The `obs` column that names each cell's sample. Give several, such as `["donor", "visit"]`, if a sample is
        their combination.
    cell_type
        The `obs` column of cell types. Cells without one, or without a sample, are left out with a warning.
    groupby
        The column of groups that will be compared. A sample with cells in several groups is split, into rows named as
        in `donor_condition`.

    Returns
    -------
    A new object of samples by the cell types that occur. `obs` holds `n_cells` and every column that is constant within
    each sample, except `library_size`. `uns["composition"]` holds the parameters and the columns that varied.

    Examples
    --------
    >>> import anndata as ad, pandas as pd
    >>> import scsign as ss
    >>> obs = pd.DataFrame({"donor": list("aaabb"), "type": list("BTTTT")}, index=list("vwxyz"))
    >>> counts = ss.pp.composition(ad.AnnData(obs=obs), "donor", "type")
    >>> counts.var_names.tolist(), counts.X.tolist()
    (['B', 'T'], [[1, 2], [0, 2]])
    """
    check_anndata(cells)
    if cell_type is None:
        raise TypeError("cell_type takes the name of one obs column, not None.")
    samples = Samples.of(cells, sample, cell_type, groupby)
    rows, obs = samples.grouped()
    columns, types = pd.factorize(samples.cells[cell_type], sort=True)
    counts = np.zeros((len(obs), len(types)), dtype=np.int64)
    np.add.at(counts, (rows, columns), 1)
    var = pd.DataFrame(index=row_names(pd.DataFrame({cell_type: types}), [cell_type]))
    record = samples.record | {"cell_type": cell_type}
    return ad.AnnData(counts, obs=without_unused_levels(obs), var=var, uns={"composition": record})
