"""Finding features by any name in their lineage."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from scsign._taxonomy.lineage import (
    LINEAGE_HEADINGS,
    NUMBERED_LEVEL,
    RANKS,
    are_lineages,
    bare_name,
    prefix_rank,
    rank_headings,
    split_lineage,
)
from scsign._text import plain
from scsign._types import Flags

_OTHER_RANKS = {"supergroup", "division", "subdivision", "strain", *(f"sub{rank}" for rank in ("kingdom", *RANKS))}
Names = frozenset[str]
"""A feature's names, each after a word for its kind: `id`, `loose id`, `taxon`, or a rank."""


def names_of(var: pd.DataFrame) -> list[Names]:
    """Each feature's, from rank columns, lineages in a column or in the ids, and the ids."""
    ids = var.index.astype(str)
    found = [{f"id:{name}", f"loose id:{_folded(name)}"} for name in ids]
    sources: list[tuple[pd.Index | pd.Series, str | None]] = [(ids, None)] if are_lineages(ids.tolist()) else []
    for heading, column in var.items():
        if ranks := rank_headings([heading]):
            sources.append((column, next(iter(ranks))))
        elif plain(heading) in _OTHER_RANKS or NUMBERED_LEVEL.fullmatch(plain(heading)):
            sources.append((column, "taxon"))
        elif plain(heading) in LINEAGE_HEADINGS or are_lineages([text for text in column if isinstance(text, str)]):
            sources.append((column, None))
    for texts, rank in sources:
        codes, distinct = pd.factorize(texts)
        names = [*(set(_taxa(str(text), rank)) for text in distinct), set()]
        for own, code in zip(found, codes, strict=True):
            own |= names[code]
    return list(map(frozenset, found))


def bearing(features: Sequence[Names], name: str) -> Flags:
    """Flag the features that bear a name, in the first of its readings that any does.

    A prefix tells the class Actinobacteria from the phylum, but databases disagree on the rank of Chloroplast. Ids may
    differ in case alone.
    """
    folded, rank = _folded(name), prefix_rank(name)
    for reading in {f"id:{name}", f"{rank or 'taxon'}:{folded}"}, {f"taxon:{folded}"}, {f"loose id:{folded}"}:
        if (flags := np.array([not reading.isdisjoint(own) for own in features], dtype=bool)).any():
            break
    return flags


def _taxa(lineage: str, rank: str | None) -> Iterator[str]:
    """Without a prefix or a column's `rank`, position gives it."""
    for position, level in enumerate(split_lineage(lineage)):
        if name := _folded(level):
            yield f"taxon:{name}"
            yield f"{prefix_rank(level) or rank or dict(enumerate(RANKS)).get(position, 'taxon')}:{name}"


def _folded(name: str) -> str:
    return bare_name(name).replace("_", " ").strip().casefold()
