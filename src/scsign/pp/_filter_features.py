"""Dropping rare and unwanted features."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from numbers import Real

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.blocks import feature_totals
from scsign._counts.expression import LEAST_COUNT, LEAST_TOTAL, expressed
from scsign._counts.matrices import open_table
from scsign._counts.missing import missing_as_zeros
from scsign._counts.profile import Profile, sum_rows
from scsign._data.container import in_memory, matrix, modality, modality_names
from scsign._data.fingerprints import Fingerprint
from scsign._data.library_sizes import (
    checked_library_size,
    features_summed,
    stored_library_size,
    totals,
    write_library_size,
)
from scsign._data.profiles import profile_of
from scsign._data.raw_counts import counts_remedy
from scsign._data.sample_columns import sample_column
from scsign._data.views import copy_of_features
from scsign._design.columns import is_number, labels
from scsign._messages import either, joined, listing, named, option, warn
from scsign._types import Container, Floats, Modalities, as_list
from scsign.io._mudata import new_mudata
from scsign.pp._lineage_names import bearing, names_of


def filter_features(
    data: Container,
    *,
    exclude: str | Sequence[str] | None = None,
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

    Rare features' reads still count in the depth, and those that `exclude` names do not. So exclude in the first call.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`. It is left as it is.
    exclude
        Features to treat as if the table had never held them, such as ``["Chloroplast", "Mitochondria"]``. Each is a
        feature's id or a whole name at any rank, in any case, from rank columns of `var` or from lineages in a column
        or in `var_names`. A prefix such as `c__` narrows a name to that rank, if it occurs there. A name that matches
        nothing gives a warning. The reads also leave an existing `obs["library_size"]`, which is taken to count them.
        The other rules apply to what is left; pass ``min_prevalence=0`` to keep all of that.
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
    >>> cleaned = ss.pp.filter_features(ss.datasets.example(), exclude=["t00"], min_prevalence=0)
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
    unwanted = as_list(exclude)
    if not all(isinstance(name, str) and name.strip() for name in unwanted):
        raise ValueError(f"exclude takes names of taxa or features, not {listing(unwanted)}.")
    names, unmatched = modality_names(data, mod), dict.fromkeys(unwanted)

    def filtered(name: str | None) -> AnnData:
        adata = modality(data, name)
        if unwanted:
            adata, matched = _without(adata, unwanted, layer)
            for own in matched:
                unmatched.pop(own, None)
        groups = None if groupby is None else sample_column(data, name, groupby, "groupby")
        return _filtered(adata, groups, min_count, min_prevalence, min_total, layer)

    single = isinstance(mod, str) or (mod is None and len(names) == 1)
    result = filtered(names[0]) if single else _recombined(data, names, filtered)
    if unmatched:
        warn(
            f"{named('exclude')}: no feature has {listing(unmatched)} as its id or as a whole name in its lineage, so "
            "that drops nothing."
        )
    return result


def _without(adata: AnnData, unwanted: list[str], layer: str | None) -> tuple[AnnData, list[str]]:
    """As if it had never held the features of these names, and the names that some feature bore."""
    table = missing_as_zeros(open_table(matrix(adata, layer)))
    sizes, n_summed = _numbers(stored_library_size(adata, layer, table)), features_summed(adata)
    names = names_of(in_memory(adata.var))
    matches = {name: bearing(names, name) for name in unwanted}
    present = np.logical_or.reduce(list(matches.values()))
    if present.all():
        raise ValueError(f"No feature is left of {adata.n_vars}: {named('exclude')} names them all.")
    if sizes is not None and n_summed is not None:
        warn(
            "obs['library_size'] may count features that were dropped earlier and can no longer be looked up, so any "
            f"of them that {named('exclude')} names stay in it. Exclude first, or renew it with pp.library_size."
        )
    matched = [name for name, flags in matches.items() if flags.any()]
    if not matched:
        return adata, matched
    kept, rest = copy_of_features(adata, ~present), table.take(features=~present)
    if "library_size" not in adata.obs.columns:
        return kept, matched

    profile = profile_of(adata, table)
    scale = profile.scale
    elsewhere = sizes is None and n_summed not in (None, adata.n_vars) and scale not in scales.READS
    if elsewhere or scale not in (*scales.ABUNDANCES, scales.BINARY):
        raise ValueError(
            f"The excluded reads must leave obs['library_size'], but these are {scale}. "
            f"{counts_remedy(adata)} Or delete the column."
        )
    filled = profile.row_sums > 0
    checked_library_size(adata, layer, table.take(samples=filled), profile.row_sums[filled], scale)
    if sizes is None:
        if n_summed is not None:
            write_library_size(kept, sum_rows(rest), layer, Fingerprint.of(adata, rest), kept.n_vars)
        return kept, matched
    # Beside proportions, the column may be in reads.
    shared = totals(sizes, profile.row_sums, scale)
    sizes = sizes - sum_rows(table.take(features=present)) * (sizes / np.where(shared > 0, shared, np.inf))
    if n_summed is None:
        kept.obs["library_size"] = sizes if (sizes % 1).any() else sizes.astype(np.int64)
    else:
        write_library_size(kept, sizes, layer, Fingerprint.of(adata, rest), n_summed - int(present.sum()))
    return kept, matched


def _numbers(column: pd.Series | None) -> Floats | None:
    return column.to_numpy(dtype=float, na_value=np.nan) if column is not None and is_number(column) else None


def _filtered(
    adata: AnnData,
    groups: pd.Series | None,
    min_count: float | None,
    min_prevalence: float,
    min_total: float,
    layer: str | None,
) -> AnnData:
    table = open_table(matrix(adata, layer))
    table = missing_as_zeros(table) if min_count is None else table
    profile = profile_of(adata, table)
    passed = {
        f"min_prevalence={min_prevalence}": profile.seen / adata.n_obs >= min_prevalence,
        f"min_total={min_total}": (feature_totals(table) >= min_total) | (min_total == 0),
    }
    if min_count is not None:
        _check_reads(profile, adata, layer)
        filled = profile.row_sums > 0
        samples = table.take(samples=filled)
        depths = checked_library_size(adata, layer, samples, profile.row_sums[filled], profile.scale)
        size = int(filled.sum()) if groups is None else _smallest_group(groups[filled])
        passed[f"min_count={min_count}"] = expressed(samples, depths, min_count, size)
    keep = np.logical_and.reduce(list(passed.values()))
    if not keep.any():
        removed = joined([f"{rule} removes {(~flags).sum()}" for rule, flags in passed.items()])
        too_low = "all have too few reads. Leave out --filter-expression, or test only other cell types with --mod."
        raise ValueError(f"No feature is left of {adata.n_vars}: {either(f'{removed}. Lower them.', too_low)}")
    filtered = copy_of_features(adata, keep)
    if stored_library_size(adata, layer, table) is None and profile.scale in scales.READS:
        fingerprint = Fingerprint.of(adata, table.take(features=keep))
        write_library_size(filtered, profile.row_sums, layer, fingerprint, adata.n_vars)
    return filtered


def _check_reads(profile: Profile, adata: AnnData, layer: str | None) -> None:
    scale = profile.scale
    if scale not in scales.READS or not profile.row_sums.any():
        found = f"{scale} ({profile.example})" if profile.example else "only zeros"
        raise ValueError(
            f"{'X' if layer is None else f'The layer {layer!r}'} holds {found}, but the expression filter counts "
            f"reads. {counts_remedy(adata)}"
        )


def forms_groups(column: pd.Series) -> bool:
    """Whether the expression filter can take its groups from a column, unlike from a number such as age."""
    sizes = labels(column).value_counts()
    return not (is_number(column) and len(sizes) > 2 and sizes.min() == 1)


def _smallest_group(column: pd.Series) -> int:
    groupby, sizes = column.name, labels(column).value_counts()
    if sizes.empty:
        raise ValueError(f"{option('groupby', groupby)} has no value for any sample with counts.")
    if not forms_groups(column):
        remedy = either(
            f"Pass min_count={LEAST_COUNT} in its place, which takes all samples as one group, or cut it into levels.",
            "Leave out the samples without counts with --subset.",  # with them, the command found groups
        )
        raise ValueError(
            f"{option('groupby', groupby)} is a number with {len(sizes)} values, not a set of groups. {remedy}"
        )
    return int(sizes.min())


def _recombined(data: Container, names: Sequence[str | None], filtered: Callable[[str | None], AnnData]) -> Container:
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
