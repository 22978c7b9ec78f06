"""CoverM's tables of genomes or contigs, with any number of its methods."""

import re
from collections import defaultdict

import numpy as np

from scsign.io._grid import Grid
from scsign.io._names import plain
from scsign.io._source import Source
from scsign.io._table import Table, from_long, ids_only, profile

# In the order in which they are preferred.
_ABUNDANCES = ("Relative Abundance (%)", "Read Count", "Trimmed Mean", "Mean", "TPM", "RPKM", "Reads per base")
_METHODS = (*_ABUNDANCES, "Covered Fraction", "Covered Bases", "Variance", "Length")
_ANY = "|".join(map(plain, _METHODS))
WIDE, LONG = rf"^(genome|contig) \w+({_ANY})", rf"^sample (genome|contig) ({_ANY})"


def read_wide(grid: Grid, source: Source) -> Table:
    """Each heading is a sample's name and a method's."""
    columns: dict[str, list[tuple[str, int]]] = defaultdict(list)
    # R turns the spaces and brackets into dots.
    endings = {name: re.compile(r"(?i)[ ._]" + r"[\W_]*".join(re.findall(r"\w+", name)) + r"\W*$") for name in _METHODS}
    for column, heading in enumerate(grid.header):
        for method, ending in endings.items():
            if found := ending.search(heading):
                columns[method].append((heading[: found.start()], column))
                break
    method = source.measure(columns or _METHODS, *_ABUNDANCES)
    values = grid.numbers([column for _, column in columns[method]], source.decimal)
    ids, keep = np.array(grid.ids(0), dtype=object), _measured(grid.ids(0), values)
    return profile(values[keep], [name for name, _ in columns[method]], ids_only(ids[keep]), method=method)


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
