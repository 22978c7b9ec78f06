"""The one reader of tables that differ only in where they put ids, descriptions and values."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from scsign._taxonomy.lineage import rank_headings
from scsign._text import MISSING, plain
from scsign.io._columns import descriptions
from scsign.io._grid import Grid
from scsign.io._names import NO_NAME, are_row_numbers, numbered_alike
from scsign.io._sample_names import without_ending
from scsign.io._source import Source
from scsign.io._table import Table, ids_only, pivoted

Samples = dict[int, str]
"""Their names, by column. One without a name is called after the file."""
_RENAMED = {"row m/z": "mz", "row retention time": "rt", "MS/MS count": "MS_MS count"}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The facts of one format. Headings match in any case and punctuation."""

    ids: Sequence[str] = ()
    """The first of these columns that is there names the features, or else the first of all."""
    texts: Sequence[str] = ()
    numbers: Sequence[str] = ()
    """With `texts`, the columns for `var`. If none is listed, it gets what stands beside named samples."""
    ignored: Sequence[str] = ()
    features: Callable[[Grid], tuple[pd.DataFrame, str | None]] | None = None
    """Gives `var` and the rank, where columns cannot just be copied."""
    measures: Sequence[str] = ()
    """Headings, with {} for the sample if they name one. If none is there, each other column of numbers is a sample."""
    defaults: Sequence[str] = ()
    no_samples: Sequence[str] = ()
    """What stands in the place of a sample in a heading that has none."""
    sample_column: str | None = None
    """In a table with a row for each pair of sample and feature."""
    ending: str | None = None
    """What the tool adds to a sample's name, as a pattern."""
    lengths: Sequence[str] = ()
    """Effective lengths. They belong to the default measure, since the others are divided by them already."""
    no_features: Mapping[str, str] = field(default_factory=dict)
    """Patterns of ids, and the column of `obs` that those rows go to."""
    stated: Mapping[str, str] = field(default_factory=dict)
    """What files must agree in, and the pattern that finds it above the header."""
    basis: Mapping[str, str] = field(default_factory=dict)
    """The same, where the format alone tells it."""
    decimal: str | None = None
    lists_found_only: bool = True
    stacked: bool = False

    def __call__(self, grid: Grid, source: Source) -> Table:
        """Read one measure."""
        measure, samples = self.samples(grid, source)
        if not self.features and any(self.id_column(grid) in own for own in self.columns(grid.header).values()):
            raise ValueError(f"The first column, {grid.header[0]!r}, holds values. Put a column of ids first.")
        decimal = source.decimal or (grid.evident_decimal() if measure else None) or self.decimal
        values = grid.numbers(list(samples), decimal).T
        var, rank = self.features(grid) if self.features else (self._var(grid, samples, decimal), None)
        basis = {what: grid.remark(pattern) for what, pattern in self.stated.items()}
        basis |= {"rank": rank or basis.get("rank"), "measure": measure if self.measures[1:] else None}
        if not measure and not self.stacked and np.nan_to_num(values).any():
            basis["unit"] = "fractions" if np.nansum(values, axis=1).max() < 1.01 else "counts"
        if self.sample_column is None:
            names = [name or str(source.own_path) for name in samples.values()]
        else:
            axes = pd.Index(grid.ids(grid.column(self.sample_column))), var.index
            rows, columns = (pd.Categorical.from_codes(*pd.factorize(ids)) for ids in axes)
            values = pivoted(values[0], rows, columns, "Keep one run of each sample.")
            names, var = rows.categories.tolist(), var[~var.index.duplicated()]
        length = grid.find(*self.lengths) if measure in self.defaults else None
        table = Table(
            values,
            ids_only([without_ending(name, self.ending) if self.ending else name for name in names]),
            var,
            named_after_files=True,
            lists_found_only=self.lists_found_only,
            stacked=self.stacked,
            basis={**self.basis, **{what: value for what, value in basis.items() if value}},
            lengths=None if length is None else grid.numbers([length], decimal).T,
        )
        table = table.under([grid.header[column] for column in samples]) if all(samples.values()) else table
        rests = [(re.compile(pattern), name) for pattern, name in self.no_features.items()]
        ids = var.index.tolist() if rests else []
        return table.moving_to_obs([next((name for own, name in rests if own.fullmatch(id_)), None) for id_ in ids])

    def samples(self, grid: Grid, source: Source) -> tuple[str, Samples]:
        """The measure to read, if the headings name any, and its columns."""
        if measures := self.columns(grid.header):
            measure = source.measure(measures, *self.defaults) if self.measures[1:] else next(iter(measures))
            return measure, measures[measure]
        others = [i for i in self._others(grid) if not rank_headings([grid.header[i]])]
        if len(others) == 1 and NO_NAME.fullmatch(grid.header[others[0]]):
            return "", {others[0]: ""}
        grid.check_named(others)
        names = {i: grid.header[i] for i in others}
        numeric = {i for i in others if grid.holds_numbers(i) or MISSING.issuperset(grid.text(i))}
        return "", {i: name for i, name in names.items() if i in numeric or numbered_alike(name, names.values())}

    def columns(self, header: Sequence[str]) -> dict[str, Samples]:
        """The samples of each measure."""
        found: dict[str, Samples] = defaultdict(dict)
        bare = {plain(measure): measure for measure in self.measures if "{}" not in measure}
        for column, heading in enumerate(header):
            matches = ((measure, match) for measure, own in self._patterns if (match := own.fullmatch(heading)))
            if plain(heading) in bare:
                found.setdefault(bare[plain(heading)], {column: ""})
            elif (first := next(matches, None)) and first[1][1].casefold() not in self.no_samples:
                found[first[0]][column] = first[1][1].strip()
        return found

    def id_column(self, grid: Grid) -> int:
        """Where the features are named."""
        return next((column for name in self.ids if (column := grid.find(plain(name))) is not None), 0)

    @cached_property
    def _patterns(self) -> list[tuple[str, re.Pattern[str]]]:
        """Longest first, since "S1 Total Intensity" also ends in "Intensity". R and others replace the punctuation."""
        patterns = []
        for gap in "[ .:/]", "_", "[ ._]":
            for heading in sorted((own for own in self.measures if "{}" in own), key=len, reverse=True):
                # R's janitor also splits words at their capitals, as in max_lfq.
                pattern = re.sub("(?<=[a-z])(?=[A-Z])", f"{gap}?", re.sub("[ :/]", gap, heading.removesuffix(" (%)")))
                pattern = pattern.format("(.+)") + r"(?:\W*|_percent)" * heading.endswith("%)")
                patterns.append((re.sub(r"(\w+:)?\W?{}\W?", "", heading), re.compile(pattern, re.IGNORECASE)))
        return patterns

    def _others(self, grid: Grid) -> list[int]:
        """The columns that no fact accounts for."""
        known = {*map(plain, (*self.ids, *self.texts, *self.numbers, *self.ignored))}
        others = (i for i, name in enumerate(grid.header) if plain(name) not in known and (name or any(grid.text(i))))
        taken = {self.id_column(grid), *[0] * (not grid.header[0] or are_row_numbers(grid.text(0)))}
        return [i for i in others if i not in taken]

    def _var(self, grid: Grid, samples: Samples, decimal: str | None) -> pd.DataFrame:
        """Under the tool's own headings, however the file spells them."""
        own = self.id_column(grid)
        columns = {_RENAMED.get(name, name): grid.find(plain(name)) for name in (*self.texts, *self.numbers)}
        if not columns and all(samples.values()):
            measured = {i for found in self.columns(grid.header).values() for i in found} | samples.keys()
            columns = {grid.header[i]: i for i in self._others(grid) if i not in measured and grid.header[i]}
        numeric = {_RENAMED.get(name, name) for name in self.numbers}
        texts = {name: grid.text(i) for name, i in columns.items() if i is not None and (i != own or name in numeric)}
        return descriptions(texts, grid.ids(own), self.texts, decimal or ".", grid.dialect)
