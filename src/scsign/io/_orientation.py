"""Whether a plain table has its samples in rows or in columns."""

import re

import pandas as pd

from scsign._messages import listing, option
from scsign.io._annotations import Annotations
from scsign.io._lineage import LINEAGE_HEADINGS, are_lineages, rank_headings
from scsign.io._names import FEATURE_HEADING, SAMPLE_HEADING, SEQUENCE, plain

_FEATURE_ID = re.compile(r"(z?otu|asv|taxon|gene|feature)[ _.-]?\d+|ENS[A-Z]+\d{11}(\.\d+)?", re.IGNORECASE)


def axis_named_by(annotations: Annotations | None, **axes: list[str]) -> str | None:
    """The one axis whose ids the annotations hold."""
    if annotations is None:
        return None
    found = {axis: (set(ids), annotations.known_ids(ids)) for axis, ids in axes.items()}
    # Numeric ids can match on both axes, so the closest kind of match decides.
    for matching in (
        [axis for axis, (ids, known) in found.items() if ids == known],
        [axis for axis, (ids, known) in found.items() if 2 * len(ids & known) > min(len(ids), len(known))],
        [axis for axis, (ids, known) in found.items() if ids & known],
    ):
        if matching:
            return matching[0] if len(matching) == 1 else None
    return None


def orientation_by_content(corner: str, ids: list[str], headings: list[str], described: pd.DataFrame) -> str | None:
    """The axis of the samples, if the names in the table show it."""
    for samples_in, features in (("columns", ids), ("rows", headings)):
        if are_lineages(features) or all(SEQUENCE.fullmatch(name) or _FEATURE_ID.fullmatch(name) for name in features):
            return samples_in
    has_taxonomy = len(rank_headings(described)) > 1 or any(plain(name) in LINEAGE_HEADINGS for name in described)
    if SAMPLE_HEADING.fullmatch(plain(corner)):
        return "rows" if not has_taxonomy and _corner_heads_rows(corner, ids, headings) else None
    names_features = any(FEATURE_HEADING.fullmatch(plain(name)) for name in [corner, *described])
    return "columns" if has_taxonomy or names_features else None


def _corner_heads_rows(corner: str, ids: list[str], headings: list[str]) -> bool:
    """A corner that says "sample" may as well label the header row. Samples are numbered, and names of taxa are not."""
    rows, columns = (all(re.search(r"\d", name) for name in names) for names in (ids, headings))
    return rows and (not columns or plain(corner) not in ("sample", "samples"))


def orientation_question(ids: list[str], headings: list[str], metadata: Annotations | None) -> str:
    """What to tell the user when nothing settles the orientation."""
    either_way = " or ".join(option("samples_in", axis) for axis in ("rows", "columns"))
    question = f"Are the samples the rows ({listing(ids, 3)}) or the columns ({listing(headings, 3)})? "
    if metadata is None:
        return question + f"Pass {option('metadata')}, or {either_way}."
    known = metadata.known_ids([*ids, *headings])
    if known.isdisjoint([*ids, *headings]):
        return question + f"The metadata's ids ({listing(sorted(known), 3)}) match neither. Spell the ids alike."
    return question + f"The metadata's ids match both. Pass {either_way}."
