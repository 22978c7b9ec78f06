"""Sum features into taxa."""

from collections import defaultdict

import anndata as ad
import numpy as np
import pandas as pd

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
from scsign._messages import either, listing
from scsign.io._lineage import RANKS, rank_headings, with_ranks
from scsign.pp._summing import Summable

# Names from the domain down, with "" where unassigned.
Lineage = tuple[str, ...]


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
    rank = next(iter(rank_headings([rank])), rank)
    if rank not in RANKS:
        raise ValueError(f"{_spelled(rank)} is not known. Choose from {listing(RANKS, len(RANKS))}.")

    ranks = list(RANKS[: RANKS.index(rank) + 1])
    taxonomy = _taxonomy(in_memory(adata.var), rank)[ranks]
    lineages = list(zip(*(taxonomy[name].cat.add_categories("").fillna("") for name in ranks), strict=True))
    position = {lineage: i for i, lineage in enumerate(dict.fromkeys(lineages))}
    taxon = np.array([position[lineage] for lineage in lineages])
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

    var = taxonomy.iloc[np.unique(taxon, return_index=True)[1]].set_axis(pd.Index(_names(list(position))))
    obs = in_memory(adata.obs).drop(columns=written_obs(adata))
    summed = ad.AnnData(matrix.alike(sums.values), obs=obs, var=var.assign(n_features=np.bincount(taxon)))
    if (n_summed := features_summed(adata)) is not None:
        table, earlier = open_table(summed.X), matrix.depth_before_filtering()
        sizes, n_summed = (sum_rows(table), summed.n_vars) if earlier is None else (earlier.to_numpy(), n_summed)
        write_library_size(summed, sizes, None, Fingerprint.of(summed, table), n_summed)
    return summed


def _spelled(rank: str) -> str:
    """The command's --rank is the reader's."""
    return either("rank=", "--aggregate ") + repr(rank)


def _taxonomy(var: pd.DataFrame, rank: str) -> pd.DataFrame:
    taxonomy = with_ranks(var)
    if taxonomy is None:
        raise ValueError(
            either(
                f"var holds no taxonomy. Pass taxonomy= to io.read, or add columns such as var[{rank!r}].",
                "The table holds no taxonomy. Pass --taxonomy.",
            )
        )
    if taxonomy[rank].isna().all():
        assigned = [name for name in RANKS if taxonomy[name].notna().any()]
        raise ValueError(
            f"No feature is assigned at {_spelled(rank)}. Ranks with names: {listing(assigned, 7) or 'none'}."
        )
    return taxonomy


def _names(lineages: list[Lineage]) -> list[str]:
    namesakes = defaultdict(list)
    for lineage in lineages:
        namesakes[_short_name(lineage)].append(lineage)
    names = {}
    for name, group in namesakes.items():
        if len(group) == 1:
            names[group[0]] = name
        else:
            names |= {lineage: f"{name} ({mark})" for lineage, mark in zip(group, _distinctions(group), strict=True)}
    return [names[lineage] for lineage in lineages]


def _depth(lineage: Lineage) -> int:
    """The position of the lowest assigned rank."""
    return max((level for level, name in enumerate(lineage) if name), default=0)


def _short_name(lineage: Lineage) -> str:
    name = lineage[-1]
    if not name:
        return f"unclassified {lineage[_depth(lineage)]}".strip()
    # Greengenes and DADA2 give a species only its epithet.
    if len(lineage) == len(RANKS) and name[0].islower():
        return f"{lineage[-2]} {name}".strip()
    return name


def _distinctions(group: list[Lineage]) -> list[str]:
    """The shortest labels that tell namesakes apart: their ranks, one ancestor, or the whole lineage."""
    options = [[RANKS[_depth(lineage)] for lineage in group]]
    for level in reversed(range(len(group[0]) - 1)):
        options.append([lineage[level] or f"no {RANKS[level]}" for lineage in group])
    distinct = (labels for labels in options if len(set(labels)) == len(group))
    return next(distinct, [";".join(lineage) for lineage in group])
