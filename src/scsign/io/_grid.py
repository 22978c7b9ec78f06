"""The cells under a header, as text or as numbers."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from itertools import chain, compress, count
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.lib import NumpyVersion

from scsign._text import MISSING, plain
from scsign.io._numbers import Dialect, is_number
from scsign.io._rows import JOINT, TOP, Row

# Before 3.1, pandas may be off in the last digit unless it is asked not to be.
_EXACT_DECIMALS: dict[str, Any] = {"float_precision": "round_trip"} if NumpyVersion(pd.__version__) < "3.1.0" else {}


@dataclass(frozen=True)
class Grid:
    """A header and the rows under it."""

    header: list[str]
    rows: Sequence[Row]
    dialect: Dialect
    above: Sequence[Row] = ()

    def __post_init__(self) -> None:
        if not self.rows:
            raise ValueError("There are no rows of data under the header.")
        for row in self.rows:
            if row.extent > len(self.header):
                raise ValueError(
                    f"Line {row.line} has {row.extent} cells, but the header names {len(self.header)}. "
                    "Name every column, and quote text that holds the separator."
                )
        if len(self.header) * len(self.rows) > 10**5 + 10 * sum(row.length for row in self.rows):
            raise ValueError(f"The header names {len(self.header)} columns, but most lines have far fewer cells.")

    @cached_property
    def _cells(self) -> np.ndarray:
        cells = np.empty((len(self.rows), len(self.header)), dtype=np.dtypes.StringDType())
        for target, row in zip(cells, self.rows, strict=True):
            target[: row.extent] = row.texts()
        return cells

    @cached_property
    def _ends(self) -> list[tuple[str, str]]:
        """The first and last cell of each column."""
        first, last = (row.texts() + [""] * (len(self.header) - row.extent) for row in (self.rows[0], self.rows[-1]))
        return list(zip(first, last, strict=True))

    def text(self, column: int) -> list[str]:
        """One column, without stray spaces."""
        # Ids and annotations are near the edges, where they can be had without splitting whole rows.
        if min(column, len(self.header) - column) < 20:
            return [row.cell(column) for row in self.rows]
        return self._cells[:, column].tolist()

    def ids(self, column: int) -> list[str]:
        """One column that must have no gaps."""
        ids = self.text(column)
        if "" in ids:
            raise ValueError(
                f"Line {self.rows[ids.index('')].line} has no id in column {column + 1}. "
                "If it holds units, totals or a second header, remove it."
            )
        return ids

    def find(self, *names: str) -> int | None:
        """The first column with one of these plain headings."""
        return next((column for column, heading in enumerate(self.header) if plain(heading) in names), None)

    def column(self, *names: str) -> int:
        """The same, for a column that the format must have."""
        if (found := self.find(*names)) is None:
            raise ValueError(f"The column {names[0]!r} is missing. Read the file as its tool wrote it.")
        return found

    def remark(self, pattern: str) -> str | None:
        """The group of a pattern, where the lines above the header first match it."""
        found = re.search(pattern, "\n".join(" ".join(row.texts()) for row in self.above))
        return found[found.lastindex or 0] if found else None

    def evident_decimal(self) -> str | None:
        """The mark that the first rows show in any column after the first."""
        return self.dialect.evident_decimal({text for row in self.rows[:TOP] for text in row.texts()[1:]})

    def holds_numbers(self, column: int) -> bool:
        """Whether a column is meant to be numeric, even if some cells are not."""
        if all(map(is_number, self._ends[column])):
            return True
        texts = [text.strip("<>%") for text in self.text(column) if text not in MISSING]
        if all(map(is_number, texts[:20])):
            return bool(texts)
        return 20 * sum(map(is_number, texts)) > len(texts)

    def frame(self, columns: Iterable[int], index: Sequence[Any]) -> pd.DataFrame:
        """Some columns as text."""
        texts = {self.header[column]: self.text(column) for column in columns}
        return pd.DataFrame(texts, index=pd.Index(index), dtype=object)

    def where(self, keep: Iterable[object]) -> Self:
        """Some of the rows."""
        return replace(self, rows=list(compress(self.rows, keep)))

    def check_named(self, columns: Sequence[int]) -> None:
        """Refuse columns without a heading."""
        for column in columns:
            if not self.header[column]:
                raise ValueError(f"Column {column + 1} has values but no name. The table needs one full header row.")

    def numbers(self, columns: Sequence[int], decimal: str | None) -> np.ndarray:
        """These columns as floats, with NaN for missing values."""
        if not columns:
            raise ValueError("No column holds numbers, so this is not a table of abundances.")
        last = max(columns)
        if short := next((row for row in self.rows if row.length <= last), None):
            raise ValueError(
                f"Line {short.line} has {short.length} of {len(self.header)} cells. "
                "The file is truncated, or the line is not part of the table."
            )
        values = None if self.dialect.typed else self._plain_numbers(columns)
        return self._spelled_numbers(columns, decimal) if values is None else values

    def _joined(self, columns: Sequence[int]) -> Iterator[str]:
        """Row by row, the cells of these columns."""
        width, adjacent = len(self.header), list(columns) == list(range(columns[0], columns[-1] + 1))
        for row in self.rows:
            joined = row.joined + JOINT * (width - row.extent)
            if adjacent:
                yield joined.split(JOINT, columns[0])[-1].rsplit(JOINT, width - 1 - columns[-1])[0]
            else:
                yield JOINT.join(map(joined.split(JOINT).__getitem__, columns))

    def _plain_numbers(self, columns: Sequence[int]) -> np.ndarray | None:
        """The fast way, for cells that are all missing or a finite number with at most a decimal point."""
        # As one long column, since pandas is slow on wide tables.
        text = "\n".join(["value", *self._joined(columns), ""]).replace(JOINT, "\n").encode()
        if self.dialect.separator in ("\t", ";") and _points_may_group(text):
            return None
        try:
            column = pd.read_csv(
                BytesIO(text),
                sep=JOINT,
                dtype=float,
                na_values=list(MISSING),
                keep_default_na=False,
                skip_blank_lines=False,
                quoting=csv.QUOTE_NONE,
                **(_EXACT_DECIMALS if b"." in text else {}),
            )
            values = column.to_numpy(copy=True).reshape(len(self.rows), len(columns))
        except ValueError:
            return None
        return None if np.isinf(values).any() else values

    def _spelled_numbers(self, columns: Sequence[int], decimal: str | None) -> np.ndarray:
        code_of: dict[str, int] = defaultdict(count().__next__)
        cells = chain.from_iterable(joined.split(JOINT) for joined in self._joined(columns))
        codes = np.fromiter(map(code_of.__getitem__, cells), dtype=np.int32)
        texts = [text.strip() for text in code_of]

        def place(text: str) -> str:
            row, column = divmod(int((codes == texts.index(text)).argmax()), len(columns))
            heading = self.header[columns[column]] or columns[column] + 1
            return f"Line {self.rows[row].line}, column {heading!r}"

        values = self.dialect.parse(texts, decimal, "\t;", place)
        for text, value in zip(texts, values, strict=True):
            if value is None and text not in MISSING:
                mark = " with the decimal mark of the others" * is_number(text)
                raise ValueError(
                    f"{place(text)}: {text!r} is not a number{mark}. "
                    "Correct it, or remove the row or column if it holds no abundances."
                )
        return np.array(values, dtype=float)[codes].reshape(len(self.rows), len(columns))


def _points_may_group(cells: bytes) -> bool:
    """Whether these lines could be counts in which 1.234 stands for 1234."""
    if b"." not in cells or re.search(rb"(?m)^ *(\d{4}|(?![+-]?[1-9]\d{0,2}\.\d{3} *$|\. *$).*\.)", cells):
        return False
    # Logs are often written with three decimals, whereas many counts always include some under 1000.
    return cells.count(b"\n") < 100 or bool(re.search(rb"(?m)^ *[+-]?[1-9]\d* *$", cells))
