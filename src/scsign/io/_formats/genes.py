"""Counts of genes: featureCounts, htseq-count and STAR."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from scsign._messages import joined, option
from scsign._text import MISSING
from scsign.io._columns import infer_types
from scsign.io._formats.plain import heads_ids
from scsign.io._grid import Grid
from scsign.io._header import grid_from, grid_under, header_index
from scsign.io._names import numbered_alike
from scsign.io._non_features import unassigned_name
from scsign.io._numbers import is_number
from scsign.io._rows import TOP, Sheet
from scsign.io._sample_names import is_alignment_file, without_ending
from scsign.io._source import Source, headed
from scsign.io._table import Table, ids_only

STRANDS = ("unstranded", "forward", "reverse")
_STRAND_HEADINGS = (["unstranded"], ["forward", "strandedfirst"], ["reverse", "strandedsecond"])
OUTPUTS = r"quant(\.genes)?\.sf|abundance\.tsv|(genes|isoforms)\.results|ReadsPerGene\.out\.tab"


def read_featurecounts(grid: Grid, source: Source) -> Table:
    """Read the counts, with gene lengths and the columns of --extraAttributes in `var`."""
    rest = range(6, len(grid.header))
    grid.check_named(rest)
    # An attribute can be numeric too, so the alignment files decide where they are still named.
    files = [column for column in rest if is_alignment_file(grid.header[column])]
    named = files and len(files) == rest.stop - files[0] and not any("/" in name for name in grid.header[6 : files[0]])
    samples = files if named else list(filter(grid.holds_numbers, rest))
    values = grid.numbers(samples, source.decimal).T
    texts = grid.frame([5, *sorted(set(rest).difference(samples))], grid.ids(0))
    var = infer_types(texts.rename(columns={grid.header[5]: "length"}), decimal=".")
    return Table(values, ids_only([grid.header[i] for i in samples]), var, named_after_files=True)


def find_htseq(sheet: Sheet) -> Grid | None:
    """Known by the counters that htseq-count or STAR puts at one end of the genes. A header is optional."""
    ends = [*sheet.rows[:TOP], *sheet.rows[-TOP:]]
    if not any(row.first in ("__no_feature", "no_feature", "N_noFeature") for row in ends):
        return None
    if numbered_alike(sheet.rows[0].first, [row.first for row in sheet.rows[1:TOP]]):
        return grid_from(sheet, 0)
    index = header_index(sheet)
    first, last = sheet.rows[index], sheet.rows[index].texts()[-1]
    one_short = first.extent < sheet.rows[-1].extent
    if heads_ids(first.first) or one_short or not (is_number(last) or last in MISSING):
        return grid_under(sheet, index)
    return grid_from(sheet, index)


def read_htseq(grid: Grid, source: Source) -> Table:
    """Read the counts, with any attributes in `var`."""
    columns = _count_columns(grid)
    samples = [grid.header[column] for column in columns]
    if not all(samples):
        stem = source.path.name.partition(".")[0]
        samples = (
            [f"{stem}_{i + 1}" for i in range(len(columns))] if columns[1:] else _one_sample(source).index.tolist()
        )
    var = _attributes(grid, [column for column in range(1, len(grid.header)) if column not in columns])
    return Table(grid.numbers(columns, source.decimal).T, ids_only(samples), var, named_after_files=True)


def find_star(sheet: Sheet) -> Grid | None:
    """STAR counts a sample in three ways, which share its unmapped reads. Three samples would not."""
    if (grid := headed(*map("|".join, _STRAND_HEADINGS))(sheet)) is not None:
        return grid
    if not any(row.first == "N_noFeature" for row in sheet.rows[:TOP]) or (grid := find_htseq(sheet)) is None:
        return None
    columns = _count_columns(grid)
    shared = [row for row in grid.rows[:TOP] if row.first in ("N_unmapped", "N_multimapping")]
    thrice = shared and all(
        row.cell(columns[i]) == row.cell(columns[i - i % 3]) for row in shared for i in range(len(columns))
    )
    return (
        grid if columns and len(columns) % 3 == 0 and (thrice or (len(columns) == 3 and not any(grid.header))) else None
    )


def read_star(grid: Grid, source: Source) -> Table:
    """Read the column that fits the library's strand."""
    named = [grid.find(*headings) for headings in _STRAND_HEADINGS]
    columns = _count_columns(grid) if None in named else [column or 0 for column in named]
    if 0 in columns:
        raise ValueError("The first column holds counts. Put the genes' ids first.")
    if len(columns) > 3:
        raise ValueError("This joins all three of STAR's columns for each sample. Pass STAR's own files as a list.")
    values, ids = grid.numbers(columns, source.decimal), grid.ids(0)
    if (strand := source.take("strand")) is None:
        reads = np.nansum(values[[not unassigned_name(name) for name in ids]], axis=0)
        counted = joined([f"{total:,.0f} as {name!r}" for name, total in zip(STRANDS, reads, strict=True)])
        raise ValueError(
            f"STAR counts one sample in three ways, and its genes have {counted}. Name the library's strand, as in "
            f"{option('strand', 'reverse')}. In an unstranded library, forward and reverse are about equal."
        )
    var = _attributes(grid, range(1, min(columns)))
    return Table(values[:, [STRANDS.index(strand)]].T, _one_sample(source), var, named_after_files=True)


def _count_columns(grid: Grid) -> list[int]:
    """Attributes, even numeric ones, are blank in the counters' rows."""
    counters = grid.where(map(unassigned_name, grid.text(0)))
    return [column for column in range(1, len(grid.header)) if any(map(is_number, counters.text(column)))]


def _attributes(grid: Grid, columns: Iterable[int]) -> pd.DataFrame:
    texts = {grid.header[i] or f"attribute_{i}": own for i in columns if any(own := grid.text(i))}
    return infer_types(pd.DataFrame(texts, index=pd.Index(grid.ids(0)), dtype=object), decimal=".")


def _one_sample(source: Source) -> pd.DataFrame:
    return ids_only([without_ending(str(source.own_path), OUTPUTS)])
