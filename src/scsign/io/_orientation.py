"""Whether a plain table has its samples in rows or in columns."""

import re
from collections.abc import Iterator

from scsign._messages import listing, option
from scsign._taxonomy.lineage import LINEAGE_HEADINGS, are_lineages, rank_headings
from scsign._text import plain
from scsign.io._names import FEATURE_HEADING, SAMPLE_HEADING, SEQUENCE, are_short_numbers
from scsign.io._source import Source

_FEATURE_ID = re.compile(
    r"(?i:(z?otu|asv|taxon|gene|feature)[ _.-]?\d+)|ENS[A-Z]+\d{11}(\.\d+)?|(K|ko|PF)\d{5}|COG\d{4}|GO:\d{7}|EC:.+"
    rf"|UniRef\d+_.+|(?i:{SEQUENCE.pattern})"
)


def orientation(source: Source, corner: str, ids: list[str], headings: list[str], described: list[str]) -> str | None:
    """The axis of the samples, by the first sign that shows it. `described` are the headings of the columns of text."""
    return source.samples_in or next(filter(None, _signs(source, corner, ids, headings, described)), None)


def _signs(
    source: Source, corner: str, ids: list[str], headings: list[str], described: list[str]
) -> Iterator[str | None]:
    sure, possible = [], []
    for annotations, axes in (source.metadata, ("rows", "columns")), (source.taxonomy, ("columns", "rows")):
        pages = annotations.facing(ids, headings).pages
        for axis, names in zip(axes, (ids, headings), strict=True):
            known = annotations.known_ids(names) if any(page.matching(names) for page in pages) else set()
            if not known.isdisjoint(names):
                possible.append(axis)
                # Short numbers can match by chance, unless they do so one for one.
                sure += [axis] * (known == set(names) or not are_short_numbers(names))
    yield _only(sure)
    yield _only(["columns"] * are_features(ids) + ["rows"] * are_features(headings))
    has_taxonomy = len(rank_headings(described)) > 1 or any(plain(name) in LINEAGE_HEADINGS for name in described)
    if not SAMPLE_HEADING.fullmatch(plain(corner)):
        if has_taxonomy or any(FEATURE_HEADING.fullmatch(plain(name)) for name in [corner, *described]):
            yield "columns"
        yield _only(possible)
    elif not has_taxonomy:
        yield _only(possible)
        # "Sample" may as well label the header row. Samples are numbered, and most names of taxa or compounds are not.
        rows, columns = ([bool(re.search(r"\d", name)) for name in names] for names in (ids, headings))
        yield "rows" if all(rows) and 2 * sum(columns) <= len(columns) else None


def _only(axes: list[str]) -> str | None:
    return axes[0] if len(set(axes)) == 1 else None


def are_features(names: list[str]) -> bool:
    """Whether most are lineages, sequences or ids from a database of features."""
    return are_lineages(names) or 2 * sum(bool(_FEATURE_ID.fullmatch(name)) for name in names) > len(names)


def orientation_question(source: Source, ids: list[str], headings: list[str]) -> str:
    """What to tell the user when nothing settles the orientation."""
    either_way = " or ".join(option("samples_in", axis) for axis in ("rows", "columns"))
    question = f"Are the samples the rows ({listing(ids, 3)}) or the columns ({listing(headings, 3)})? "
    if not source.metadata:
        return question + f"Pass {option('metadata')}, or {either_way}."
    if all(source.metadata.known_ids(names).isdisjoint(names) for names in (ids, headings)):
        page = source.metadata.pages[-1]
        return question + (
            f"The metadata's ids ({listing(page.texts[page.own_ids], 3)}) match neither. Spell the ids alike, or name "
            f"their column with {option('id_column')}."
        )
    return question + f"The metadata's ids match both. Pass {either_way}."
