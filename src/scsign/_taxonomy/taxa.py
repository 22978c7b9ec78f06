"""Sorting features into the taxa of a rank, and naming those."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd

from scsign._messages import either, holding_warnings, listing
from scsign._taxonomy.lineage import RANKS, rank_headings, with_ranks
from scsign._types import Ints

Lineage = tuple[str, ...]
"""Names from the domain down, with "" where unassigned."""


def shown_taxonomy(var: pd.DataFrame) -> pd.DataFrame | None:
    """The `RANKS` of features that are plainly taxa. Metabolites have a class too, and genes a family."""
    with suppress(ValueError), holding_warnings():
        found = with_ranks(var)
        if found is not None and found[["phylum", "genus"]].notna().to_numpy().any():
            return found[list(RANKS)]
    return None


def required_taxonomy(var: pd.DataFrame) -> pd.DataFrame:
    """The `RANKS`, for a function that cannot do without them."""
    if (found := with_ranks(var)) is None:
        raise ValueError(
            either(
                "var holds no taxonomy. Pass taxonomy= to io.read, or add columns such as var['genus'].",
                "The table holds no taxonomy. Pass --taxonomy.",
            )
        )
    return found[list(RANKS)]


def assigned_ranks(taxonomy: pd.DataFrame, least: int = 1) -> list[str]:
    """Those with at `least` so many different names."""
    return [rank for rank in RANKS if taxonomy[rank].nunique() >= least]


def checked_rank(taxonomy: pd.DataFrame, name: str, argument: str) -> str:
    """The rank that a user names, in any case. `argument` is spelled as it goes before its value."""
    rank, assigned = next(iter(rank_headings([name])), None), assigned_ranks(taxonomy)
    if rank is None:
        raise ValueError(f"{argument}{name!r} is not known. Choose from {listing(RANKS, len(RANKS))}.")
    if rank not in assigned:
        raise ValueError(
            f"No feature is assigned at {argument}{rank!r}. Ranks with names: {listing(assigned, 7) or 'none'}."
        )
    return rank


def taxa_at(taxonomy: pd.DataFrame, rank: str) -> tuple[Ints, pd.DataFrame]:
    """Each feature's taxon, as a position among the taxa, and their ranks by name. The whole lineage decides."""
    codes, taxa = _distinct(taxonomy[list(RANKS[: RANKS.index(rank) + 1])])
    return codes, taxa.set_axis(pd.Index(_names(lineages_of(taxa))))


def lineages_of(ranks: pd.DataFrame) -> list[Lineage]:
    """One for each row."""
    return list(map(tuple, ranks.to_numpy(dtype=object, na_value="")))


def lineage_texts(taxonomy: pd.DataFrame) -> np.ndarray:
    """Each feature's names from the top down, as in "Bacteria; Firmicutes; Clostridia"."""
    codes, taxa = _distinct(taxonomy)
    return np.array(["; ".join(filter(None, own)) for own in lineages_of(taxa)], dtype=object)[codes]


def _distinct(ranks: pd.DataFrame) -> tuple[Ints, pd.DataFrame]:
    codes = np.zeros(len(ranks), dtype=np.int64)
    for _, column in ranks.items():
        codes = pd.factorize(codes * (len(column.cat.categories) + 1) + column.cat.codes.to_numpy())[0]
    return codes, ranks.iloc[np.unique(codes, return_index=True)[1]]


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
