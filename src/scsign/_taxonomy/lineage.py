"""From lineages and rank columns, as reference databases spell them, to clean rank columns."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile

import numpy as np
import pandas as pd

from scsign._messages import either, option, warn
from scsign._text import MISSING, plain

RANKS = ("domain", "phylum", "class", "order", "family", "genus", "species")
LINEAGE_HEADINGS = ("taxonomy", "taxon", "lineage", "consensuslineage", "consensustaxonomy", "classification")
STRAIN_HEADINGS = ("strain", "strains", "sgb")

_RANK_OF_PREFIX = {rank[0]: rank for rank in RANKS} | {"k": "domain", "sk": "domain", "t": "strain"}
_RANK_OF_PREFIX |= {f"d_{level}": rank for level, rank in enumerate(RANKS)}
# In order of preference, for tables that have both a domain and a kingdom.
_RANK_OF_HEADING = {rank: rank for rank in RANKS} | {"superkingdom": "domain", "kingdom": "domain"}
_RANK_OF_HEADING |= {f"tax{heading}": rank for heading, rank in _RANK_OF_HEADING.items()}
NUMBERED_LEVEL = re.compile(r"(rank|taxonomy|ta)\d+")

_ROOTS = ("Root", "root", "root_1", "cellular organisms")
_PREFIX = re.compile(r"(D_\d+|[A-Za-z]{1,2})__|([dkpcofgs]):")
_SEPARATOR = re.compile(r"[;|]|,(?=[dkpcofgs]:)")
_CONFIDENCE = re.compile(r"\(\d+(\.\d+)?\)$")
_UNASSIGNED = re.compile(
    r"_*|(unclassified|unassigned|unidentified|uncultured|unknown)([ _].*)?|.*[ _]unclassified|(.*[ _])?metagenome"
    r"|other|none|no blast hit|ambiguous[ _]taxa|(.*_(phy|cls|ord|fam|gen)_)?incertae[ _]sedis|[^ _]+[ _]sp\.?",
    re.IGNORECASE,
)


# Names that show their rank, and so whether position does.
_FAMILY = re.compile(r"[A-Z][a-z]+(aceae|idae)")
_ABOVE_PHYLUM = re.compile(
    r"T?SAR|Sar|Alveolata|Stramenopiles|Rhizaria|Hacrobia|Archaeplastida|Opisthokonta|Obazoa|Amorphea|Excavata"
    r"|Animalia|Plantae|Metazoa|Fungi|Viridiplantae|\w+ group|[A-Z][a-z]+ati"
)
_PR2_LEVELS = {
    8: ["domain", "supergroup", *RANKS[1:]],
    9: ["domain", "supergroup", "phylum", "subdivision", *RANKS[2:]],
}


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
    if lineage.startswith(("k__", "d__")):
        lineage = re.sub(r"\.(?=[a-z]__)", "|", lineage)  # as R's make.names leaves it
    levels = [level.strip(" \"'") for level in _SEPARATOR.split(lineage.strip(' ";'))]
    return list(dropwhile(lambda level: bare_name(level) in _ROOTS, levels)) or [""]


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


def ranks_from_lineages(lineages: Iterable[object], index: pd.Index, levels: Sequence[str] | None) -> pd.DataFrame:
    """One column a rank. A name is placed by its prefix, or else by position: among `levels`, or the usual seven."""
    texts = [lineage if isinstance(lineage, str) else "" for lineage in lineages]
    parts = {text: split_lineage(text) for text in dict.fromkeys(texts)}
    if levels is None:
        parts |= {text: parts[text][:1] for text in _out_of_step(parts)}
    by_position = RANKS if levels is None else [next(iter(rank_headings([level])), None) for level in levels]
    names = {text: _names_by_rank(own, by_position) for text, own in parts.items()}
    return _rank_frame({rank: [names[text].get(rank) for text in texts] for rank in RANKS}, index)


def is_in_step(levels: Sequence[str]) -> bool:
    """Whether the position of a lineage's names can be taken for their rank, where no prefix gives it."""
    if all(map(_has_own_rank, levels[1:])):
        return True
    names = list(map(bare_name, levels))
    if names[0] == "rootrank":  # RDP follows each name with its rank
        return False
    if families := [position for position, name in enumerate(names) if _FAMILY.fullmatch(name)]:
        return RANKS.index("family") in families
    return not any(names[len(RANKS) :]) and not _ABOVE_PHYLUM.fullmatch(names[1])


def _out_of_step(parts: dict[str, list[str]]) -> list[str]:
    """A few such lineages, like the eukaryotes in a survey of bacteria, lose their ranks. More are refused."""
    odd = [text for text, levels in parts.items() if not is_in_step(levels)]
    if not odd:
        return odd
    deepest = max(odd, key=lambda text: len(parts[text]))
    depth, example = len(parts[deepest]), ";".join(parts[deepest])
    problem = f"not follow the seven ranks from domain to species, such as the {depth} levels of {example!r}"
    remedy = f"list each level's rank in {option('lineage_ranks')}{either(' of io.read', '')}"
    if depth in _PR2_LEVELS:
        remedy += f" (for PR2, {option('lineage_ranks', _PR2_LEVELS[depth])})"
    if 2 * len(odd) > sum(len(levels) > 1 for levels in parts.values()):
        raise ValueError(f"The lineages have no prefixes and do {problem}. Give a column for each rank, or {remedy}.")
    warn(f"{len(odd)} of {len(parts)} lineages do {problem}. They keep only their domain. If all are so, {remedy}.")
    return odd


def rank_headings(columns: Iterable[object]) -> dict[str, object]:
    """The column that holds each rank, whatever its case."""
    by_name = {plain(column): column for column in columns}
    return {rank: by_name[name] for name, rank in reversed(_RANK_OF_HEADING.items()) if name in by_name}


def with_ranks(var: pd.DataFrame, levels: Sequence[str] | None = None) -> pd.DataFrame | None:
    """Replace the taxonomy in `var`, be it rank columns, a lineage column or the ids, with clean rank columns."""
    headings = rank_headings(var.columns)
    lineages, used = (None, []) if len(headings) > 1 else _lineages_in(var)
    if lineages is None and len(headings) < 2 and are_lineages(var.index.tolist()):
        lineages = var.index.tolist()
    if lineages is not None:
        ranks = ranks_from_lineages(lineages, var.index, levels)
    elif headings:
        ranks = _rank_frame({rank: _clean_column(var[heading]) for rank, heading in headings.items()}, var.index)
    else:
        return None
    return pd.concat([ranks, var.drop(columns=[*used, *headings.values()])], axis=1)


def stated_lineages(var: pd.DataFrame) -> list[str] | None:
    """The lineages in the columns of `var`, with placeholders and strains."""
    ranks = rank_headings(var.columns)
    headings = {rank[0]: ranks[rank] for rank in RANKS if rank in ranks}
    if len(headings) < 2:
        return _lineages_in(var)[0]
    headings.update(("t", column) for column in var.columns if plain(column) in STRAIN_HEADINGS)
    levels = []
    for prefix, heading in headings.items():
        codes, names = pd.factorize(var[heading])
        levels.append(np.array([*(f"{prefix}__{bare_name(str(name))}" for name in names), ""], dtype=object)[codes])
    return list(map(";".join, zip(*levels, strict=True)))


def _lineages_in(var: pd.DataFrame) -> tuple[list[str] | None, list[object]]:
    """From numbered levels or from one column, and the columns that gave them."""
    used: list[object] = [column for column in var.columns if NUMBERED_LEVEL.fullmatch(plain(column))]
    if len(used) < 2:
        used = [] if (column := _lineage_column(var)) is None else [column]
    texts = var[used].astype(object).where(var[used].notna(), "").astype(str)
    return list(map(";".join, texts.to_numpy())) if used else None, used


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


def _has_own_rank(level: str) -> bool:
    """SILVA's D_0__ only counts the levels."""
    return not level.strip("_") or bool(_PREFIX.match(level) and not re.match(r"D_\d", level))


def _names_by_rank(levels: list[str], by_position: Sequence[str | None]) -> dict[str | None, str | None]:
    names: dict[str | None, str | None] = {}
    for position, level in enumerate(levels):
        rank = prefix_rank(level) if _has_own_rank(level) else dict(enumerate(by_position)).get(position)
        names[rank] = names.get(rank) or clean_name(level)
    return names


def _rank_frame(names: dict[str, list[str | None]], index: pd.Index) -> pd.DataFrame:
    columns = {rank: pd.Series(names.get(rank), index=index, dtype=object) for rank in RANKS}
    return pd.DataFrame({rank: column.astype("category") for rank, column in columns.items()})
