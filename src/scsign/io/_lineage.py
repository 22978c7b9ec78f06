"""From lineages and rank columns, as reference databases spell them, to clean rank columns."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

from scsign._messages import option, warn
from scsign.io._names import plain
from scsign.io._numbers import MISSING

RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")
LINEAGE_HEADINGS = ("taxonomy", "taxon", "lineage", "consensuslineage", "consensustaxonomy", "classification")

_RANK_OF_PREFIX = {rank[0]: rank for rank in RANKS} | {"k": "domain", "sk": "domain", "t": "strain"}
_RANK_OF_PREFIX |= {f"d_{level}": rank for level, rank in enumerate(RANKS)}
# In order of preference, for tables that have both a domain and a kingdom.
_RANK_OF_HEADING = {rank: rank for rank in RANKS} | {"superkingdom": "domain", "kingdom": "domain"}
_RANK_OF_HEADING |= {f"tax{heading}": rank for heading, rank in _RANK_OF_HEADING.items()}
_RANK_OF_HEADING |= {f"{stem}{level}": rank for stem in ("rank", "taxonomy") for level, rank in enumerate(RANKS, 1)}

_PREFIX = re.compile(r"(D_\d+|[A-Za-z]{1,2})__|([dkpcofgs]):")
_SEPARATOR = re.compile(r"[;|]|,(?=[dkpcofgs]:)")
_CONFIDENCE = re.compile(r"\(\d+(\.\d+)?\)$")
_UNASSIGNED = re.compile(
    r"_*|(unclassified|unassigned|unidentified|uncultured|unknown)([ _].*)?|.*[ _]unclassified|(.*[ _])?metagenome"
    r"|other|none|no blast hit|ambiguous[ _]taxa|(.*_(phy|cls|ord|fam|gen)_)?incertae[ _]sedis|[^ _]+[ _]sp\.?",
    re.IGNORECASE,
)


def clean_name(name: object) -> str | None:
    """A taxon's name without prefix, quotes or confidence, or None if it only stands in for a name."""
    if not isinstance(name, str):
        return None if pd.isna(name) else str(name)
    name = bare_name(name)
    return None if name in MISSING or _UNASSIGNED.fullmatch(name) else name


def bare_name(level: str) -> str:
    """A level of a lineage without prefix, quotes or confidence."""
    name = level.replace('"', "").strip()
    if prefix := _PREFIX.match(name):
        name = name[prefix.end() :]
    return _CONFIDENCE.sub("", name).strip()


def split_lineage(lineage: str) -> list[str]:
    """The levels of a lineage, from the top."""
    levels = [level.strip(" \"'") for level in _SEPARATOR.split(lineage.strip(' ";'))]
    return (levels[1:] or [""]) if clean_name(levels[0]) in ("Root", "root", "cellular organisms") else levels


def prefix_rank(level: str) -> str | None:
    """The rank that a prefix such as `g__` stands for."""
    prefix = _PREFIX.match(level)
    return _RANK_OF_PREFIX.get((prefix[1] or prefix[2]).lower()) if prefix else None


def are_lineages(texts: Sequence[str]) -> bool:
    """Whether most of these texts are lineages, unlike `TP53|7157` or the lipid `Cer 18:1;O2`."""

    def is_lineage(text: str) -> bool:
        levels = split_lineage(text)
        domain = clean_name(levels[0]) in ("Bacteria", "Archaea", "Eukaryota", "Fungi")
        return (len(levels) > 1) + bool(prefix_rank(levels[0])) + domain >= 2

    sample = [text for text in texts[:: len(texts) // 200 + 1] if not text.startswith("Unassigned")]
    return 2 * sum(map(is_lineage, sample)) > len(sample)


def ranks_from_lineages(lineages: Iterable[object], index: pd.Index) -> pd.DataFrame:
    """One column a rank. Levels are placed by their prefixes, or else by position."""
    texts = [lineage if isinstance(lineage, str) else "" for lineage in lineages]
    levels = {text: split_lineage(text) for text in set(texts)}
    if 2 * sum(len(parts) > len(RANKS) and not _PREFIX.match(parts[0]) for parts in levels.values()) > len(levels):
        warn(
            "The lineages have more than seven levels and no rank prefixes. The first seven were taken as domain to "
            f"species. If that is wrong, pass {option('taxonomy')} with one named column for each rank."
        )
    names = {text: _names_by_rank(parts) for text, parts in levels.items()}
    return _rank_frame({rank: [names[text].get(rank) for text in texts] for rank in RANKS}, index)


def rank_headings(columns: Iterable[object]) -> dict[str, object]:
    """The column that holds each rank, whatever its case."""
    by_name = {plain(column): column for column in columns}
    return {rank: by_name[name] for name, rank in reversed(_RANK_OF_HEADING.items()) if name in by_name}


def with_ranks(var: pd.DataFrame) -> pd.DataFrame | None:
    """Replace the taxonomy in `var`, be it rank columns, a lineage column or the ids, with clean rank columns."""
    headings = rank_headings(var.columns)
    lineage = _lineage_column(var) if len(headings) < 2 else None
    if lineage is not None:
        ranks, used = ranks_from_lineages(var[lineage], var.index), [lineage, *headings.values()]
    elif len(headings) < 2 and are_lineages(var.index.tolist()):
        ranks, used = ranks_from_lineages(var.index, var.index), list(headings.values())
    elif headings:
        names = {rank: _clean_column(var[heading]) for rank, heading in headings.items()}
        ranks, used = _rank_frame(names, var.index), list(headings.values())
    else:
        return None
    return pd.concat([ranks, var.drop(columns=used)], axis=1)


def _lineage_column(var: pd.DataFrame) -> object | None:
    for column in var.columns:
        texts = [text for text in var[column] if isinstance(text, str) and text]
        named = plain(column) in LINEAGE_HEADINGS and any(_SEPARATOR.search(t) or _PREFIX.match(t) for t in texts)
        if named or are_lineages(texts):
            return column
    return None


def _clean_column(column: pd.Series) -> list[str | None]:
    codes, distinct = pd.factorize(column)
    names = [*map(clean_name, distinct), None]
    return [names[code] for code in codes]


def _names_by_rank(levels: list[str]) -> dict[str | None, str | None]:
    names: dict[str | None, str | None] = {}
    for position, level in enumerate(levels):
        by_position = RANKS[position] if position < len(RANKS) else None
        rank = prefix_rank(level) if _PREFIX.match(level) else by_position
        names[rank] = names.get(rank) or clean_name(level)
    return names


def _rank_frame(names: dict[str, list[str | None]], index: pd.Index) -> pd.DataFrame:
    columns = {rank: pd.Series(names.get(rank), index=index, dtype=object) for rank in RANKS}
    return pd.DataFrame({rank: column.astype("category") for rank, column in columns.items()})
