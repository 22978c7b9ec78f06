"""CoverM's tables of genomes or contigs, with any number of its methods."""

import re
from collections import defaultdict

import numpy as np

from scsign._text import plain
from scsign.io._grid import Grid
from scsign.io._rows import Sheet
from scsign.io._source import Source, headed
from scsign.io._table import Table, from_long, ids_only, profile

# In the order in which they are preferred.
_ABUNDANCES = ("Relative Abundance (%)", "Read Count", "Trimmed Mean", "Mean", "TPM", "RPKM", "Reads per base")
_METHODS = (*_ABUNDANCES, "Covered Fraction", "Covered Bases", "Variance", "Length")
_ANY = "|".join(map(plain, _METHODS))
find_long = headed(rf"^sample (genome|contig) ({_ANY})")
# R turns the spaces and brackets into dots.
_ENDINGS = {name: re.compile(r"(?i)[ ._]" + r"[\W_]*".join(re.findall(r"\w+", name)) + r"\W*$") for name in _METHODS}


def find_wide(sheet: Sheet) -> Grid | None:
    """Every column of numbers is headed by a sample's name and a method's."""
    if (grid := headed(rf"^(genome|contig) \w+({_ANY})")(sheet)) is None:
        return None
    others = [column for column in range(1, len(grid.header)) if _split(grid.header[column]) is None]
    return None if any(map(grid.holds_numbers, others)) else grid


def read_wide(grid: Grid, source: Source) -> Table:
    """Read one method's columns. Any of text describe the genomes."""
    columns: dict[str, dict[int, str]] = defaultdict(dict)
    for column, heading in enumerate(grid.header):
        if parts := _split(heading):
            columns[parts[1]][column] = parts[0]
    method = source.measure(columns or _METHODS, *_ABUNDANCES)
    values = grid.numbers(list(columns[method]), source.decimal)
    keep = _measured(grid.ids(0), values)
    described = [i for i, heading in enumerate(grid.header) if i and heading and not _split(heading)]
    table = profile(
        values[keep], list(columns[method].values()), grid.frame(described, grid.ids(0))[keep], method=method
    )
    return table.under([grid.header[column] for column in columns[method]])


def _split(heading: str) -> tuple[str, str] | None:
    """The sample and the method."""
    found = ((ending.search(heading), method) for method, ending in _ENDINGS.items())
    return next(((heading[: match.start()], method) for match, method in found if match), None)


def read_long(grid: Grid, source: Source) -> Table:
    """The form of --output-format sparse."""
    method = source.measure(grid.header[2:], *_ABUNDANCES)
    values = grid.numbers([grid.header.index(method)], source.decimal)
    keep = _measured(grid.ids(1), values)
    grid = grid.where(keep)
    return from_long(values[keep], grid.ids(0), ids_only(grid.ids(1)), method=method)


def _measured(ids: list[str], values: np.ndarray) -> np.ndarray:
    """The unmapped reads have a relative abundance only."""
    return (np.array(ids, dtype=object) != "unmapped") | ~np.isnan(values).all(axis=1)
