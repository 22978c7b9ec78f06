"""Dropping rare features."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from numbers import Real

import numpy as np
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.blocks import feature_totals
from scsign._counts.expression import LEAST_COUNT, LEAST_TOTAL, expressed
from scsign._counts.matrices import open_table
from scsign._counts.missing import missing_as_zeros
from scsign._counts.profile import Profile, is_logged, profile_table
from scsign._data.container import matrix, modality, modality_names
from scsign._data.fingerprints import Fingerprint
from scsign._data.library_sizes import checked_library_size, stored_library_size, write_library_size
from scsign._data.raw_counts import counts_remedy
from scsign._data.sample_columns import sample_column
from scsign._data.views import copy_of_features
from scsign._design.columns import is_number, labels
from scsign._messages import joined
from scsign._types import Container, Flags, Modalities
from scsign.io._mudata import new_mudata

_READS = (scales.COUNTS, scales.FRACTIONAL)


def filter_features(
    data: Container,
    *,
    groupby: str | None = None,
    min_count: float | None = None,
    min_prevalence: float | None = None,
    min_total: float | None = None,
    layer: str | None = None,
    mod: Modalities = None,
) -> Container:
    """A copy without the rare features, which keeps the depth before filtering in `obs["library_size"]`.

    Tests skip rare features by themselves. Use this to make a table smaller, for a rule of your own, or for the
    expression filter that is usual in RNA-seq (Chen, Lun and Smyth 2016; `filterByExpr` in edgeR), which `groupby` or
    `min_count` switches on. It keeps a gene that reaches `min_count`, scaled by each sample's depth over the median
    depth, in as many samples as the smallest group has. Each sample of that group beyond the tenth counts as 0.7.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`. It is left as it is.
    groupby
        The `obs` column of the groups that will be compared. Only their sizes are used. Without it, all samples are
        one group.
    min_count
        The count that a sample of median depth must reach; 10 by default with `groupby`.
    min_prevalence
        The least share of samples in which a feature must be seen, that is, neither zero nor NaN; by default 0.05, or 0
        with the expression filter.
    min_total
        The least sum that a feature must reach over all samples; by default 0, or 15 with the expression filter.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData, which is what is returned. A list gives a MuData of those, each filtered on its own,
        and so does the default for several cell types from :func:`scsign.pp.pseudobulk`.

    Examples
    --------
    >>> import scsign as ss
    >>> common = ss.pp.filter_features(ss.datasets.example(), min_prevalence=0.5)
    >>> expressed = ss.pp.filter_features(ss.datasets.example(), groupby="group")
    """
    if min_count is None and groupby is not None:
        min_count = LEAST_COUNT
    if min_prevalence is None:
        min_prevalence = 0.05 if min_count is None else 0
    if min_total is None:
        min_total = 0 if min_count is None else LEAST_TOTAL
    if not 0 <= min_prevalence <= 1:
        raise ValueError(f"min_prevalence is a share of samples between 0 and 1, not {min_prevalence!r}.")
    if min_count is not None and not (isinstance(min_count, Real) and 0 <= min_count < np.inf):
        raise ValueError(f"min_count must be a number of reads, 0 or more, not {min_count!r}.")
    names = modality_names(data, mod)
    filtered = partial(_filtered, data, groupby, min_count, min_prevalence, min_total, layer)
    if isinstance(mod, str) or (mod is None and len(names) == 1):
        return filtered(names[0])
    return _recombined(data, names, filtered)


def _filtered(
    data: Container,
    groupby: str | None,
    min_count: float | None,
    min_prevalence: float,
    min_total: float,
    layer: str | None,
    mod: str | None,
) -> AnnData:
    adata = modality(data, mod)
    table = open_table(matrix(adata, layer))
    table = missing_as_zeros(table) if min_count is None else table
    profile = profile_table(table, adata.obs_names, adata.var_names)
    passed = {
        f"min_prevalence={min_prevalence}": profile.seen / adata.n_obs >= min_prevalence,
        f"min_total={min_total}": (feature_totals(table) >= min_total) | (min_total == 0),
    }
    if min_count is not None:
        _check_reads(profile, adata, layer)
        filled = profile.row_sums > 0
        samples = table.take(samples=filled)
        depths = checked_library_size(adata, layer, samples, profile.row_sums[filled], profile.scale)
        size = int(filled.sum()) if groupby is None else _smallest_group(data, mod, groupby, filled)
        passed[f"min_count={min_count}"] = expressed(samples, depths, min_count, size)
    keep = np.logical_and.reduce(list(passed.values()))
    if not keep.any():
        removed = joined([f"{rule} removes {(~flags).sum()}" for rule, flags in passed.items()])
        raise ValueError(f"No feature is left of {adata.n_vars}: {removed}. Lower them.")
    filtered = copy_of_features(adata, keep)
    if stored_library_size(adata, layer, table) is None and profile.scale in _READS:
        fingerprint = Fingerprint.of(adata, table.take(features=keep))
        write_library_size(filtered, profile.row_sums, layer, fingerprint, adata.n_vars)
    return filtered


def _check_reads(profile: Profile, adata: AnnData, layer: str | None) -> None:
    scale = scales.LOGGED if is_logged(profile, adata.uns, layer) else profile.scale
    if scale not in _READS or not profile.row_sums.any():
        found = f"{scale} ({profile.example})" if profile.example else "only zeros"
        raise ValueError(
            f"{'X' if layer is None else f'The layer {layer!r}'} holds {found}, but the expression filter counts "
            f"reads. {counts_remedy(adata)}"
        )


def _smallest_group(data: Container, mod: str | None, groupby: str, samples: Flags) -> int:
    column = sample_column(data, mod, groupby, "groupby")[samples]
    sizes = labels(column).value_counts()
    if sizes.empty:
        raise ValueError(f"groupby={groupby!r} has no value for any sample with counts.")
    if is_number(column) and len(sizes) > 2 and sizes.min() == 1:
        raise ValueError(
            f"groupby={groupby!r} is a number with {len(sizes)} values, not a set of groups. Pass min_count="
            f"{LEAST_COUNT} in its place, which takes all samples as one group, or cut it into levels."
        )
    return int(sizes.min())


def _recombined(data: Container, names: Sequence[str | None], filtered: partial[AnnData]) -> Container:
    """The filtered modalities, with what the MuData held about their samples."""
    modalities = {}
    for name in names:
        try:
            modalities[str(name)] = filtered(name)
        except ValueError as error:
            raise ValueError(f"In {name!r}: {error}") from error
    combined = new_mudata(modalities, axis=data.axis)
    combined.obs, combined.uns = data.obs.loc[combined.obs_names], deepcopy(data.uns)
    return combined
