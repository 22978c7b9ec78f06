"""Sum features into taxa."""

import anndata as ad
import numpy as np

from scsign._counts.matrices import open_table
from scsign._counts.profile import sum_rows
from scsign._counts.scales import LOGGED
from scsign._data.container import check_names_loaded, in_memory
from scsign._data.container import matrix as values_of
from scsign._data.fingerprints import Fingerprint
from scsign._data.library_sizes import features_summed, write_library_size
from scsign._data.profiles import profile_of
from scsign._data.raw_counts import counts_remedy
from scsign._data.slots import written_obs
from scsign._messages import either
from scsign._taxonomy.taxa import checked_rank, required_taxonomy, taxa_at
from scsign.pp._summing import Summable


def aggregate_taxa(adata: ad.AnnData, rank: str, *, layer: str | None = None) -> ad.AnnData:
    """Sum the features that share a lineage down to a rank.

    The whole lineage decides, so genera of the same name in different families stay apart, and so do the unclassified
    members of different families. Every feature is counted once, and each sample keeps its total.

    Parameters
    ----------
    adata
        Counts or proportions, without missing values. The taxonomy is taken from columns of `var` that are named after
        ranks, in any case, or else from lineages in a column of `var` or in `var_names`. A table on disk or in Dask is
        read a chunk at a time.
    rank
        `"domain"` (or `"kingdom"`), `"phylum"`, `"class"`, `"order"`, `"family"`, `"genus"` or `"species"`.
    layer
        The layer to sum instead of `X`.

    Returns
    -------
    A new object with the sums in `X`, sparse if the input is, and a copy of `obs`. `var` holds the ranks down to `rank`
    and `n_features`, the number of features summed. Taxa have names such as `Blautia`, `unclassified Lachnospiraceae`
    or, where two would be alike, `Clostridium (Ruminococcaceae)`. The results of earlier tests are left behind, those
    in `obs` too. `obs["library_size"]` stays, since summing does not change a sample's depth.

    Examples
    --------
    >>> import anndata as ad, numpy as np, pandas as pd
    >>> import scsign as ss
    >>> var = pd.DataFrame({"family": "Lachnospiraceae", "genus": ["Blautia", "Blautia", None]}, index=list("abc"))
    >>> genera = ss.pp.aggregate_taxa(ad.AnnData(np.array([[1, 2, 4]]), var=var), "genus")
    >>> genera.var_names.tolist(), genera.X.tolist()
    (['Blautia', 'unclassified Lachnospiraceae'], [[3, 4]])
    """
    matrix = Summable.of(adata, layer)
    check_names_loaded(adata)
    taxonomy = required_taxonomy(in_memory(adata.var))
    # The command's --rank is the reader's.
    taxon, var = taxa_at(taxonomy, checked_rank(taxonomy, rank, either("rank=", "--aggregate ")))
    sums = matrix.sum_features(taxon)
    if "missing" in sums.flaws:
        sample, feature = matrix.first_gap(sums)
        raise ValueError(
            f"Values are missing, the first for sample {sample!r} and feature {feature!r}, so the sums of their taxa "
            f"are unknown. If they mean zero, write 0{either(', as numpy.nan_to_num does', '')}."
        )
    # scanpy's note may be of another layer, so the values decide.
    suspect = sums.fractional and "log1p" in adata.uns
    if sums.negative or (suspect and profile_of(adata, open_table(values_of(adata, layer))).scale == LOGGED):
        raise ValueError(f"The values are negative or logarithms, so their sums mean nothing. {counts_remedy(adata)}")

    obs = in_memory(adata.obs).drop(columns=written_obs(adata))
    summed = ad.AnnData(matrix.alike(sums.values), obs=obs, var=var.assign(n_features=np.bincount(taxon)))
    if (n_summed := features_summed(adata)) is not None:
        table, earlier = open_table(summed.X), matrix.depth_before_filtering()
        sizes, n_summed = (sum_rows(table), summed.n_vars) if earlier is None else (earlier.to_numpy(), n_summed)
        write_library_size(summed, sizes, None, Fingerprint.of(summed, table), n_summed)
    return summed
