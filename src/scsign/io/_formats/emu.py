"""EMU's abundances of long 16S reads."""

import re

import numpy as np
import pandas as pd

from scsign._taxonomy.lineage import RANKS, rank_headings
from scsign._text import plain
from scsign.io._grid import Grid
from scsign.io._header import to_grid
from scsign.io._rows import Sheet
from scsign.io._sample_names import without_ending
from scsign.io._source import Source, headed
from scsign.io._table import NAME, Table, profile, unit_of

_UPWARDS = "|".join(" ".join(reversed(RANKS[1:lowest])) for lowest in range(2, len(RANKS) + 1))
_OTHER_LEVELS = ("taxid", "lineage", "clade", "subspecies", "speciessubgroup", "speciesgroup")


def read_single(grid: Grid, source: Source) -> Table:
    """Read the estimated reads if they were kept, and otherwise the fractions."""
    measures = [heading for heading in grid.header if plain(heading) in ("abundance", "estimatedcounts")]
    measure = source.measure(measures, "estimatedcounts", "abundance")
    values = grid.numbers([grid.header.index(measure)], source.decimal or grid.evident_decimal())
    sample = without_ending(str(source.path), r"rel-abundance(-threshold-[\d.e-]*\d)?")
    return profile(values, [sample], _taxa(grid), measure=plain(measure))


def find_combined(sheet: Sheet) -> Grid | None:
    """The ranks run upwards to the superkingdom. With --split-tables only the file's name tells."""
    if re.match(r"emu-combined-(?!taxonomy)", sheet.name):
        return to_grid(sheet)
    return headed(rf"^(taxid )?({_UPWARDS}) (clade )?superkingdom")(sheet)


def read_combined(grid: Grid, source: Source) -> Table:
    """Read the table of combine-outputs, in which an absent taxon has an empty cell."""
    columns = [
        i for i, name in enumerate(grid.header) if not rank_headings([name]) and plain(name) not in _OTHER_LEVELS
    ]
    grid.check_named(columns)
    values = np.nan_to_num(grid.numbers(columns, source.decimal))
    samples = [grid.header[column] for column in columns]
    return profile(values, samples, _taxa(grid), rank=plain(grid.header[0]), unit=unit_of(values))


def _taxa(grid: Grid) -> pd.DataFrame:
    """Each row is called by its lowest name. Newer versions sum the reads without a taxon in a row without any."""
    headings = rank_headings(grid.header)
    ranks = {rank: grid.text(grid.header.index(str(headings[rank]))) for rank in RANKS if rank in headings}
    if not ranks and (column := grid.find("lineage")) is not None:
        ranks = {"lineage": grid.text(column)}
    paths = list(zip(*ranks.values(), strict=True)) or [()] * len(grid.rows)
    taxid = grid.find("taxid")
    keys = [";".join(filter(None, path)) for path in paths] if taxid is None else grid.text(taxid)
    keys = [key or "unassigned" for key in keys]
    names = [_name(path) or key for path, key in zip(paths, keys, strict=True)]
    first = {"taxonomy_id" if taxid is not None else "taxon_path": keys}
    return pd.DataFrame({**first, NAME: names, **ranks}, index=pd.Index(keys), dtype=object)


def _name(path: tuple[str, ...]) -> str | None:
    named = [name for name in path if name]
    return None if not named else named[-1] if path[-1] else f"unclassified {named[-1]}"
