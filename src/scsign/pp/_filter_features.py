"""Dropping rare features."""

from anndata import AnnData

from scsign._counts import scales
from scsign._counts.blocks import feature_totals
from scsign._counts.matrices import open_table
from scsign._counts.profile import profile_table
from scsign._data.container import matrix, modality
from scsign._data.library_sizes import stored_library_size, write_library_size
from scsign._data.witnesses import Witnesses
from scsign._types import Container


def filter_features(
    data: Container,
    *,
    min_prevalence: float = 0.05,
    min_total: float = 0,
    layer: str | None = None,
    mod: str | None = None,
) -> AnnData:
    """A copy without the rare features, which keeps the depth before filtering in `obs["library_size"]`.

    Tests skip rare features by themselves. Use this to make a table smaller, or for a rule of your own.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`. It is left as it is.
    min_prevalence
        The least share of samples in which a feature must be seen.
    min_total
        The least sum that a feature must reach over all samples.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData, which is what is returned.

    Examples
    --------
    >>> import scsign as ss
    >>> common = ss.pp.filter_features(ss.datasets.example(), min_prevalence=0.5)
    """
    if not 0 <= min_prevalence <= 1:
        raise ValueError(f"min_prevalence is a share of samples between 0 and 1, not {min_prevalence!r}.")
    adata = modality(data, mod)
    table = open_table(matrix(adata, layer))
    profile = profile_table(table, adata.obs_names, adata.var_names)
    totals = feature_totals(table)
    common, abundant = profile.seen / adata.n_obs >= min_prevalence, (totals >= min_total) | (min_total == 0)
    if not (common & abundant).any():
        raise ValueError(
            f"No feature is left of {adata.n_vars}: min_prevalence={min_prevalence} removes {(~common).sum()} and "
            f"min_total={min_total} removes {(~abundant).sum()}. Lower them."
        )
    kept = adata[:, common & abundant]
    filtered = kept.to_memory() if adata.isbacked else kept.copy()
    if stored_library_size(adata, layer, table) is None and profile.scale in (scales.COUNTS, scales.FRACTIONAL):
        witnesses = Witnesses.of(adata, table.take(features=common & abundant))
        write_library_size(filtered, profile.row_sums, layer, witnesses, adata.n_vars)
    return filtered
