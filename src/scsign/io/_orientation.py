"""Where a table has its samples: in its rows, in its columns, or in one column of a long table."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from scsign._messages import listing, option
from scsign._taxonomy.lineage import LINEAGE_HEADINGS, are_lineages, rank_headings
from scsign._text import plain
from scsign.io._names import FEATURE_HEADING, SAMPLE_HEADING, SEQUENCE, are_short_numbers, describes_features, names_ids
from scsign.io._numbers import is_number
from scsign.io._source import Source

KEY = re.compile(rf"name|variable|key|var\d|{SAMPLE_HEADING.pattern}")  # as pivot_longer, melt and gather call it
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
    yield _only(["columns"] * _are_features(ids) + ["rows"] * _are_features(headings))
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


def _are_features(names: list[str]) -> bool:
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


def names_axis(heading: str) -> bool:
    """Whether a long table's column is headed as its samples or its features are."""
    return bool(KEY.fullmatch(plain(heading)) or FEATURE_HEADING.fullmatch(plain(heading)))


def long_axes(labels: Mapping[str, pd.Categorical], source: Source, *, valued: bool, lone: bool) -> list[str]:
    """A long table's columns of samples and of features, or none if it is wide.

    One must show what it is, and the other is what tells its rows apart. `valued` says that a heading announces
    values, and `lone` that only one column holds numbers.
    """
    ids, n = {name: own.categories.tolist() for name, own in labels.items()}, len(next(iter(labels.values())))
    worded = [name for name in labels if len(labels) == 2 or names_axis(name) or not all(map(is_number, ids[name]))]

    def as_sample(name: str) -> tuple[bool, ...]:
        listed = not describes_features(name) and 2 * source.metadata.n_known(ids[name]) > len(ids[name])
        return bool(SAMPLE_HEADING.fullmatch(plain(name))), listed

    def as_feature(name: str) -> tuple[bool, ...]:
        listed = not describes_features(name) and bool(source.taxonomy) and source.taxonomy.n_known(ids[name]) > 0
        return (
            bool(FEATURE_HEADING.fullmatch(plain(name))),
            listed or _are_features(ids[name]),
            describes_features(name),
        )

    samples, features = ({name: signs(name) for name in worded} for signs in (as_sample, as_feature))
    signs, other_signs = (samples, features) if any(map(any, samples.values())) else (features, samples)
    if (known := max(worded, key=lambda name: (signs[name], len(ids[name])), default=None)) is None:
        return []
    rest = [name for name in worded if name != known and (signs is samples or not describes_features(name))]
    if not rest or not any(signs[known]):
        return []

    def fit(name: str) -> tuple[Any, ...]:
        pairs = rest[1:] and len(pd.unique(labels[known].codes.astype(np.int64) * len(ids[name]) + labels[name].codes))
        return len(ids[name]) < n, pairs, other_signs[name], names_axis(name)

    other = max(rest, key=fit if ids[known][1:] else lambda name: fit(name)[1:])
    sample, feature = (known, other) if signs is samples else (other, known)
    headed = samples[sample][0] and (features[feature][0] or bool(rank_headings([feature])))
    if headed and lone:
        return [sample, feature] if len(ids[sample]) < n else []
    # A column without repeats could be the ids of a wide table, and so could one with a few, by mistake.
    could_be_ids = any(len(ids[name]) == n for name in labels if name in worded or names_ids(name))
    repeated = 2 * max(len(ids[sample]), len(ids[feature])) <= n or (headed and valued and 2 * len(ids[sample]) <= n)
    return [sample, feature] if repeated and (headed or valued) and not could_be_ids else []
