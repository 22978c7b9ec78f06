"""Tables with one header row and one column of ids: plain ones, classic BIOM and DADA2's."""

from collections import defaultdict
from dataclasses import replace
from itertools import takewhile

from scsign._messages import listing, option, warn
from scsign._taxonomy.lineage import STRAIN_HEADINGS, are_lineages, prefix_rank, rank_headings
from scsign._text import MISSING, plain
from scsign.io._columns import infer_types
from scsign.io._grid import Grid
from scsign.io._names import (
    MEASURE,
    SAMPLE_VARIABLE,
    TOTAL,
    are_row_numbers,
    check_unique,
    describes_features,
    names_ids,
    numbered_alike,
)
from scsign.io._non_features import without_sample_variables
from scsign.io._numbers import is_number
from scsign.io._orientation import orientation, orientation_question
from scsign.io._rows import JOINT, Row
from scsign.io._sample_names import is_alignment_file
from scsign.io._source import Source
from scsign.io._table import Table, ids_only

# What is left of a mothur shared file after editing.
_SAMPLE_ANNOTATIONS = ("label", "numotus", "numasvs")
_OTHER_ID_HEADINGS = ("name", "names", "index", "rowname", "rownames", "x", "group")


def read_plain(grid: Grid, source: Source) -> Table:
    """Read a table in either orientation. Columns of text describe the rows."""
    grid = _with_lineages_as_ids(grid)
    id_column, ignored = _id_column(grid)
    grid = grid.where([not name.startswith("#q2:") for name in grid.text(0)])
    rest = [i for i, name in enumerate(grid.header) if i not in (id_column, ignored) and (name or any(grid.text(i)))]
    grid.check_named(rest)
    corner, ids = grid.header[id_column], grid.ids(id_column)
    numeric = [column for column in rest if grid.holds_numbers(column) and not TOTAL.fullmatch(grid.header[column])]
    if not numeric:
        raise ValueError("No column holds numbers, so this is not a table of abundances.")
    headings = [grid.header[column] for column in numeric]
    _check_has_header(corner, headings, source)
    valued = not heads_ids(corner) and grid.holds_numbers(id_column)
    if valued and (numbered_alike(corner, headings) or corner in source.metadata.known_ids([corner, *headings])):
        raise ValueError(f"The first column, {corner!r}, holds values like the others. Put a column of ids first.")
    check_unique([grid.header[column] for column in rest], "column names")
    texts = [grid.header[column] for column in sorted(set(rest).difference(numeric))]
    repeated = 2 * len(set(ids)) <= len(ids) and len(rest) > 1 and (texts or len(rest) == 2)
    keys = [name for name in texts if not describes_features(name)]
    if repeated or (not corner and not numeric[1:] and keys[1:] and all(map(str.isdecimal, ids))):
        example = option("long_columns", ["SAMPLE", "FEATURE", "VALUE"])
        problem = f"ids occur more than once in {corner!r}" if repeated else "first column only numbers the rows"
        raise ValueError(
            f"The {problem}. If the table has a row for each pair of sample and feature, choose three of its columns "
            f"{listing(filter(None, grid.header), 12)}, as in {example}."
        )

    samples_in, names = orientation(source, corner, ids, headings, texts), dict(zip(numeric, headings, strict=True))
    if samples_in == "columns":
        names = _sample_columns(names, source)
    elif corner == "index" and _is_taxon(headings[0]):
        # The download from a QIIME 2 bar plot ends with the metadata.
        samples_in, names = "rows", {i: name for i, name in names.items() if _is_taxon(name)}
    else:
        names = {i: name for i, name in names.items() if plain(name) not in _SAMPLE_ANNOTATIONS}
    values = grid.numbers(list(names), source.decimal)
    if samples_in is None:
        raise ValueError(orientation_question(source, ids, headings))
    described = grid.frame([column for column in rest if column not in names], ids)
    if empty := [name for name in described if described[name].isin(MISSING).all() and not describes_features(name)]:
        warn(f"Left out columns that have no values: {listing(empty)}.")
    rows = infer_types(described.drop(columns=empty), decimal=source.decimal or ".", dialect=grid.dialect)
    table = Table(values, rows, ids_only(list(names.values())))
    table = without_sample_variables(table if samples_in == "rows" else table.transposed())
    files = all(is_alignment_file(name) or name == str(source.path) for name in table.obs.index)
    return replace(table, named_after_files=files)


def heads_ids(text: str) -> bool:
    """Whether a first cell is a heading, and so not an id."""
    name = plain(text)
    known = names_ids(text) or name in _OTHER_ID_HEADINGS or SAMPLE_VARIABLE.fullmatch(name)
    return bool(not text or text.startswith("#") or known or describes_features(text))


def _sample_columns(headings: dict[int, str], source: Source) -> dict[int, str]:
    """The samples among the numeric columns, by position. What the metadata lists is always one."""
    listed = source.metadata.known_ids(list(headings.values()))
    headings = {i: name for i, name in headings.items() if name in listed or not describes_features(name)}
    measures: dict[str, dict[int, str]] = defaultdict(dict)
    for column, heading in headings.items():
        if heading not in listed and (found := MEASURE.fullmatch(heading)):
            measures[found[2].lower()][column] = found[1] or str(source.path)
    if len(measures) > 1 and 2 * sum(map(len, measures.values())) >= len(headings):
        return measures[source.measure(measures)]
    bare = {i: name for own in measures.values() for i, name in own.items() if name == str(source.path)}
    return {i: name for i, name in headings.items() if i not in bare} or bare


def _is_taxon(heading: str) -> bool:
    return bool(prefix_rank(heading)) or heading.startswith("Unassigned") or are_lineages([heading])


def _with_lineages_as_ids(grid: Grid) -> Grid:
    """Give ids to a table that starts with its rank columns."""
    ranks = list(takewhile(lambda name: rank_headings([name]) or plain(name) in STRAIN_HEADINGS, grid.header))
    if len(ranks) < 2 or any(map(names_ids, grid.header)):
        return grid
    levels = [grid.text(column) for column in range(len(ranks))]
    if not rank_headings(ranks[-1:]) and len(set(zip(*levels[:-1], strict=True))) == len(grid.rows):
        levels.pop()  # a strain is part of the id only where it tells rows apart
    lineages = map(";".join, zip(*levels, strict=True))
    rows = [
        Row(row.line, lineage + JOINT + row.joined, row.extent + 1, row.length + 1)
        for lineage, row in zip(lineages, grid.rows, strict=True)
    ]
    return replace(grid, header=["feature", *grid.header], rows=rows)


def _id_column(grid: Grid) -> tuple[int, int | None]:
    """The column of ids, and one that only numbers the rows."""
    if names_ids(grid.header[0]):
        return 0, None
    if (group := grid.find("group")) is not None and grid.find("numotus", "numasvs") is not None:
        return group, None
    first = grid.text(0)
    named = next((column for column, heading in enumerate(grid.header) if names_ids(heading)), None)
    if are_row_numbers(first):
        second = grid.text(1) if len(grid.header) > 1 else first
        if named == 1 or (not grid.header[0] and len(set(second)) == len(second) and not any(map(is_number, second))):
            # Rank or lineage columns describe ids that really are 1, 2, 3.
            return (1, 0) if named == 1 or not describes_features(grid.header[1]) else (0, None)
    ids_last = named == len(grid.header) - 1 and grid.header[0] and grid.holds_numbers(0)
    if named is not None and (ids_last or len(set(first)) < len(first) or rank_headings(grid.header[:1])):
        return named, None
    return 0, None


def _check_has_header(corner: str, headings: list[str], source: Source) -> None:
    """Numbers pass for names only beside a known heading, or if the metadata or the taxonomy lists them."""
    if heads_ids(corner) or not all(is_number(heading) or heading in MISSING for heading in headings):
        return
    for known in source.metadata, source.taxonomy:
        listed = known.known_ids(headings).intersection(headings)
        if 2 * len(listed) > len(headings) and corner not in known.known_ids([corner]):
            return
    raise ValueError(
        f"The first row, which starts with {corner!r}, holds values. Add a header with the names. "
        "If those numbers are the names, write 'id' in the first cell."
    )
