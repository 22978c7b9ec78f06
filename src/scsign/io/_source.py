"""A file, and what the caller knows that the file may leave open."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scsign._messages import either, listing, option
from scsign._text import plain
from scsign.io._grid import Grid
from scsign.io._header import grid_under
from scsign.io._matching import Annotations
from scsign.io._rows import Sheet

_APPLIES_TO = {
    "rank": "tables that list several ranks, such as MetaPhlAn's and Kraken's. Sum other tables with {aggregate}",
    "label": "mothur shared files",
    "strata": "HUMAnN's tables",
    "strand": "STAR's counts",
    "r_object": "R files that hold several objects",
    "long_columns": "tables with a row for each pair of sample and feature",
    "unlisted": "tables with a row for each pair of sample and feature",
    "measure": "files with several measures of each sample",
}


@dataclass(frozen=True)
class Source:
    """A reader takes the options that it understands, so that any other can be refused."""

    path: Path
    metadata: Annotations
    taxonomy: Annotations
    samples_in: str | None
    sheet: str | None
    decimal: str | None
    options: Mapping[str, Any]
    taken: set[str] = field(default_factory=set)

    @property
    def own_path(self) -> Path:
        """With its folder, which names the sample where a tool gives every sample's file the same name."""
        return self.path if self.path.parent.name else self.path.absolute()

    def take(self, name: str) -> Any:
        """An option, or None if it was not given."""
        self.taken.add(name)
        return self.options.get(name)

    def check_all_taken(self) -> None:
        """Refuse the options that meant nothing to this file."""
        for name in self.options.keys() - self.taken:
            aggregate = either("pp.aggregate_taxa", "--aggregate")
            raise ValueError(f"{option(name)} applies only to {_APPLIES_TO[name].format(aggregate=aggregate)}.")

    def measure(self, present: Collection[str], *defaults: str) -> str:
        """The measure that the caller asks for, or else the first of the defaults that is there."""
        spelled, asked = {plain(name): name for name in present}, self.take("measure")
        for name in defaults if asked is None else [asked]:
            if plain(name) in spelled:
                return spelled[plain(name)]
        raise ValueError(
            f"The file has the measures {listing(present, 12)}, which are not samples. "
            f"Choose the one to read, as in {option('measure', next(iter(present)))}."
        )


Signature = Callable[[Sheet], Grid | None]
"""Gives the table in a file, if the file has this format."""


def headed(*patterns: str) -> Signature:
    """The signature of a header with all these headings, in their plain spelling. `^` stands for the row's start."""
    wanted = [re.compile(rf"\b(?:{pattern})\b") for pattern in patterns]

    def find(sheet: Sheet) -> Grid | None:
        found = (i for i, start in enumerate(sheet.starts) if all(pattern.search(start) for pattern in wanted))
        return next((grid_under(sheet, index) for index in found if sheet.rows[index].extent > 1), None)

    return find
