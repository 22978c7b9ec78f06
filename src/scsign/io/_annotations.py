"""Tables that describe samples or features, and how they are matched to ids."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from scsign._messages import check_choice, either, listing, warn
from scsign.io._columns import infer_types, warn_of_near_levels
from scsign.io._files import FilePath, as_path, naming_file, read_bytes
from scsign.io._grid import Grid, split_header, to_grid
from scsign.io._lineage import are_lineages
from scsign.io._names import SAMPLE_HEADING, TOTAL, check_unique, names_ids, plain
from scsign.io._rows import Sheet, as_text, read_sheet

_QIIME_ID_HEADINGS = ("id", "sampleid", "samplename", "featureid", "otuid")
_INSDC_MISSING = ("not applicable", "missing", "not collected", "not provided", "restricted access")


@dataclass(frozen=True)
class Annotations:
    """A table whose id column is not chosen yet. A file's rows are labelled by line and its cells are still text."""

    source: Path
    frame: pd.DataFrame
    convert: Callable[[pd.DataFrame], pd.DataFrame]
    index_column: str | None = None  # what the caller had indexed a data frame by

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        return {
            name: [as_text(value).strip() for value in column.astype(object).where(column.notna(), "")]
            for name, column in self.frame.items()
        }

    def _candidates(self, ids: Collection[str]) -> list[str]:
        """The columns that may name these ids, best first."""
        wanted = set(ids)
        hits = {name: len(wanted.intersection(texts)) for name, texts in self._texts.items()}
        best = max(hits.values())
        # Ages or row numbers can match numeric ids by chance, so a heading such as sample-id goes first.
        weights = {name: self._weight(name) for name in hits if 2 * hits[name] > best}
        heaviest = [name for name in weights if weights[name] == max(weights.values())]
        return sorted(heaviest, key=lambda name: -hits[name]) or [self.default_id_column()]

    def _weight(self, heading: str) -> int:
        if heading == self.index_column:
            return 3
        return 2 if SAMPLE_HEADING.fullmatch(plain(heading)) else int(names_ids(heading))

    def known_ids(self, ids: Collection[str]) -> set[str]:
        """Everything in the column that matches these ids best."""
        return set(self._texts[self._candidates(ids)[0]]) - {""}

    def id_column(self, ids: Collection[str]) -> str:
        """The column that names these ids, unless another would pair them with other rows."""
        best, *rivals = self._candidates(ids)
        wanted = set(ids)
        rows = {text: row for row, text in enumerate(self._texts[best]) if text in wanted}
        for rival in rivals:
            texts = self._texts[rival]
            if len(set(texts)) == len(texts) and any(rows.get(text, row) != row for row, text in enumerate(texts)):
                raise ValueError(
                    f"{self.source.name}: The columns {listing([best, rival])} both hold the table's ids, in different "
                    "orders. Give the right one the heading 'sample-id'"
                    + either(", or pass a data frame that is indexed by it.", ".")
                )
        return best

    def default_id_column(self) -> str:
        """The id column when there are no ids to match."""

        def merit(name: str) -> tuple[int, bool, bool]:
            texts = self._texts[name]
            numbering = texts in ([str(i + start) for i in range(len(texts))] for start in (0, 1))
            return self._weight(name), len(set(texts)) == len(texts), not numbering

        return max(self._texts, key=merit)

    def indexed_by(self, column: str, keep: Collection[str] | None = None) -> pd.DataFrame:
        """The other columns, with their types, for all ids or only some."""
        ids = pd.Index(self._texts[column], name=column or None)
        with naming_file(self.source):
            if keep is None and "" in ids:
                raise ValueError(
                    f"Line {self.frame.index[ids == ''][0]} has no id in column {column!r}. "
                    "If it holds units, totals or a second header, remove it."
                )
            frame = self.frame.drop(columns=column).rename(columns={"": "row"}).set_axis(ids)
            frame = frame if keep is None else frame[ids.isin(keep)]
            check_unique(frame.index, f"ids in column {column!r}")
            return self.convert(frame)


def read_metadata(
    path: FilePath, *, id_column: str | None = None, sheet: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Read a table of sample metadata from CSV, TSV or xlsx.

    Ids stay text, so `001` and `NA` are ids like any other. A column becomes numeric if all its values are numbers, and
    categorical otherwise. QIIME 2's comments and its `#q2:types` and `#q2:missing` rows are followed.

    Parameters
    ----------
    path
        The file, which may be gzipped.
    id_column
        The column of sample ids. By default one with a heading such as `sample-id`, or else the first without repeats.
    sheet
        The sheet of a workbook. By default the first that holds a table.
    decimal
        `"."` or `","`. Needed only if numbers such as `1,234` could be read both ways.

    Returns
    -------
    One row for each sample, indexed by id.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import scsign as ss
    >>> file = pathlib.Path(tempfile.mkdtemp(), "samples.csv")
    >>> _ = file.write_text('''sample;group;weight
    ... 001;case;70,5
    ... 002;control;64''')
    >>> ss.io.read_metadata(file)["weight"].to_dict()
    {'001': 70.5, '002': 64.0}
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    annotations = load_annotations(as_path(path, "path"), "metadata", sheet=sheet, decimal=decimal)
    if id_column is None:
        id_column = annotations.default_id_column()
    check_choice("id_column", id_column, list(annotations.frame.columns))
    frame = annotations.indexed_by(id_column)
    if TOTAL.fullmatch(frame.index[-1]):
        warn(f"Left out the last row, {frame.index[-1]!r}, which is not a sample.")
        frame = annotations.indexed_by(id_column, frame.index[:-1])
    warn_of_near_levels(frame)
    return frame


def load_annotations(
    source: FilePath | pd.DataFrame, argument: str, *, sheet: str | None = None, decimal: str | None = None
) -> Annotations:
    """Open the `metadata` or `taxonomy` argument."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, argument)
    path = as_path(source, argument)
    with naming_file(path):
        rows = read_sheet(read_bytes(path), sheet)
        return _from_grid(_taxonomy_grid(rows) if argument == "taxonomy" else to_grid(rows), path, decimal)


def _from_frame(frame: pd.DataFrame, argument: str) -> Annotations:
    if frame.shape[0] == 0:
        raise ValueError(f"{argument} has no rows.")
    frame = frame.rename(columns=str)
    check_unique(frame.columns, f"columns of {argument}")
    # Row numbers that pandas made up would match ids such as 1, 2, 3 one row off.
    numbered = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    name = "" if str(frame.index.name) in frame else str(frame.index.name or "")
    if not numbered or frame.shape[1] == 0:
        frame.insert(0, name, frame.index.to_flat_index())
    chosen = frame.index.name is not None or frame.index.dtype.kind != "i"
    return Annotations(Path(argument), frame.reset_index(drop=True), lambda typed: typed, name if chosen else None)


def _taxonomy_grid(sheet: Sheet) -> Grid:
    header, body = split_header(sheet)
    # Greengenes, SILVA and mothur's classify.seqs write no header.
    if not names_ids(header.first) and any(are_lineages([text]) or ";" in text for text in header.texts()[1:2]):
        rows = [header, *body]
        more = [f"column {column + 1}" for column in range(2, max(row.extent for row in rows))]
        return Grid(["id", "taxonomy", *more], rows, sheet.separator)
    return to_grid(sheet)


def _from_grid(grid: Grid, path: Path, decimal: str | None) -> Annotations:
    columns = [column for column, heading in enumerate(grid.header) if heading or any(grid.text(column))]
    grid.check_named(columns[1:])
    names = [grid.header[column] for column in columns]
    check_unique(names, "column names")
    lines = [row.line for row in grid.rows]
    frame = pd.DataFrame(dict(zip(names, map(grid.text, columns), strict=True)), index=lines, dtype=object)
    first = frame[names[0]]
    declared = _directive(frame, "#q2:types", ("categorical", "numeric"))
    for name, scheme in _directive(frame, "#q2:missing", ("blank", "no-missing", "insdc:missing")).items():
        if scheme == "insdc:missing":
            frame[name] = frame[name].mask(frame[name].isin(_INSDC_MISSING), "")
    frame = frame[~first.str.startswith("#" if plain(names[0]) in _QIIME_ID_HEADINGS else "#q2:")]
    if len(frame) == 0:
        raise ValueError("There are no rows of data under the header. Lines that start with # are comments.")
    return Annotations(path, frame, partial(infer_types, declared=declared, decimal=decimal, separator=grid.separator))


def _directive(frame: pd.DataFrame, name: str, choices: Sequence[str]) -> dict[str, str]:
    """What a QIIME 2 directive row says of each column."""
    rows = frame[frame.iloc[:, 0].str.lower() == name]
    stated = {column: text.lower() for column, text in rows.iloc[0, 1:].items() if text} if len(rows) else {}
    if unknown := sorted(set(stated.values()).difference(choices)):
        raise ValueError(f"The {name} row holds {listing(unknown)}. Choose from {listing(choices)}.")
    return stated
