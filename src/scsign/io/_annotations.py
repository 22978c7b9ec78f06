"""Read the tables that describe samples or features."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from scsign._messages import check_choice, listing
from scsign._taxonomy.lineage import are_lineages
from scsign._text import MISSING, plain
from scsign.io._columns import infer_types, warn_of_near_levels
from scsign.io._files import ZIP_SIGNATURE, FilePath, as_path, naming_file, read_bytes
from scsign.io._grid import Grid
from scsign.io._header import grid_from, grid_under, header_index
from scsign.io._matching import Annotations, Page
from scsign.io._names import check_unique, names_ids
from scsign.io._numbers import is_number
from scsign.io._r.serialization import R_SIGNATURE
from scsign.io._r.studies import r_frame, r_frames
from scsign.io._rows import TOP, Sheet, read_sheet, table_sheets

_QIIME_ID_HEADINGS = ("id", "sampleid", "samplename", "featureid", "otuid")
_INSDC_MISSING = ("not applicable", "missing", "not collected", "not provided", "restricted access")


def read_metadata(
    path: FilePath, *, id_column: str | None = None, sheet: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Read a table of sample metadata from CSV, TSV, xlsx or an R file.

    Ids stay text, so `001` and `NA` are ids like any other. A column becomes numeric if all its values are numbers, and
    categorical otherwise, or if that would make one number of labels such as `1.1` and `1.10`.
    QIIME 2's comments and its `#q2:types` and `#q2:missing` rows are followed.

    Parameters
    ----------
    path
        The file, which may be compressed.
    id_column
        The column of sample ids. By default one with a heading such as `sample-id`, or else the first without repeats.
    sheet
        The sheet of a workbook, by default the first that holds a table, or the data frame of an R workspace.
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
    file = as_path(path, "path")
    with naming_file(file.name):
        if R_SIGNATURE.match(content := read_bytes(file)):
            page = _from_frame(r_frame(content, sheet, "sheet"), file.name)
        else:
            page = _page(read_sheet(content, file.name, sheet), "metadata", decimal)
        page = _with_choice(page, id_column)
    frame = page.indexed_by(page.own_ids)
    warn_of_near_levels(frame)
    return frame


def load_annotations(
    source: FilePath | pd.DataFrame | None,
    argument: str,
    table: tuple[Path, str | None],
    *,
    sheet: str | None = None,
    id_column: str | None = None,
    decimal: str | None = None,
) -> Annotations:
    """Open the `metadata` or `taxonomy` argument. `table` is the file and the sheet of the abundances."""
    if source is None:
        return Annotations()
    if isinstance(source, pd.DataFrame):
        return Annotations([_with_choice(_from_frame(source, argument), id_column)])
    path, pages, unreadable = as_path(source, argument), [], []
    with naming_file(path.name):
        content = read_bytes(path)
        names: Sequence[str | None] = [sheet]
        frames = r_frames(content, sheet, "metadata_sheet") if R_SIGNATURE.match(content) else {}
        if frames or (sheet is None and content.startswith(ZIP_SIGNATURE)):
            names = list(frames) or table_sheets(content)
            if path.samefile(table[0]):
                names = [name for name in names if name != (table[1] or (None if frames else names[0]))] or names
    for name in names:
        label = f"{path.name}, {'object' if frames else 'sheet'} {name!r}" if name else path.name
        try:
            with naming_file(label):
                if name in frames:
                    page = _from_frame(frames[name], label)
                else:
                    page = _page(read_sheet(content, label, name, "metadata_sheet"), argument, decimal)
                pages.append(_with_choice(page, id_column))
        except ValueError as error:  # which matters only if no other sheet has the ids
            unreadable.append(error)
    if not pages:
        raise unreadable[-1]
    return Annotations(pages, unreadable)


def _with_choice(page: Page, id_column: str | None) -> Page:
    if id_column is not None:
        check_choice("id_column", id_column, list(page.frame.columns))
    return replace(page, chosen=id_column)


def _from_frame(frame: pd.DataFrame, argument: str) -> Page:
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
    return Page(argument, frame.reset_index(drop=True), lambda typed: typed, name if chosen else None)


def _page(sheet: Sheet, argument: str, decimal: str | None) -> Page:
    grid = _grid(sheet, argument)
    columns = [column for column, heading in enumerate(grid.header) if heading or any(grid.text(column))]
    if any(text.startswith("#q2:") for row in grid.rows[:TOP] for text in row.texts()[1:]):
        raise ValueError("QIIME 2's #q2: rows must start in the first column. Put the ids first.")
    grid.check_named(columns[1:])
    _check_has_header(grid, columns)
    check_unique([grid.header[column] for column in columns], "column names")
    frame = grid.frame(columns, [row.line for row in grid.rows])
    declared = _directive(frame, "#q2:types", ("categorical", "numeric"))
    for name, scheme in _directive(frame, "#q2:missing", ("blank", "no-missing", "insdc:missing")).items():
        if scheme == "insdc:missing":
            frame[name] = frame[name].mask(frame[name].isin(_INSDC_MISSING), "")
    frame = frame[~frame.iloc[:, 0].str.startswith("#q2:")]
    if len(frame) == 0:
        raise ValueError("There are no rows of data under the header. Lines that start with # are comments.")
    return Page(sheet.name, frame, partial(infer_types, declared=declared, decimal=decimal, dialect=grid.dialect))


def _grid(sheet: Sheet, argument: str) -> Grid:
    index = header_index(sheet)
    first = sheet.rows[index]
    # Greengenes, SILVA and mothur's classify.seqs write no header.
    if (
        argument == "taxonomy"
        and not names_ids(first.first)
        and (";" in first.cell(1) or are_lineages([first.cell(1)]))
    ):
        grid = grid_from(sheet, index)
        return replace(grid, header=["id", "taxonomy", *(f"column {i + 1}" for i in range(2, len(grid.header)))])
    if plain(first.first) in _QIIME_ID_HEADINGS:
        body = (row for row in sheet.rows[index + 1 :] if row.first[:1] != "#" or row.first.startswith("#q2:"))
        sheet = replace(sheet, rows=[*sheet.rows[: index + 1], *body])
    return grid_under(sheet, index)


def _check_has_header(grid: Grid, columns: list[int]) -> None:
    """Without a heading for the ids, a first row that repeats a value or continues a column of numbers is data."""
    if not grid.header[0] or grid.header[0].startswith("#") or any(map(names_ids, grid.header)):
        return
    if not re.search(r"\d", grid.header[0]) and all(re.search(r"\d", name) for name in grid.text(0)):
        return  # a word above numbered ids
    for column in columns:
        heading = grid.header[column]
        if heading not in MISSING and (heading in grid.text(column) or is_number(heading)):
            raise ValueError(no_header(grid.header[0], heading))


def no_header(first: str, value: str) -> str:
    """The refusal of annotations that start with their first row of data."""
    return (
        f"The header row is missing: the first line, which starts with {first!r}, holds the value {value!r}. Add a "
        "row with the columns' names. If it has one, write 'id' above the ids."
    )


def _directive(frame: pd.DataFrame, name: str, choices: Sequence[str]) -> dict[str, str]:
    """What a QIIME 2 directive row says of each column."""
    rows = frame[frame.iloc[:, 0].str.lower() == name]
    stated = {column: text.lower() for column, text in rows.iloc[0, 1:].items() if text} if len(rows) else {}
    if unknown := sorted(set(stated.values()).difference(choices)):
        raise ValueError(f"The {name} row holds {listing(unknown)}. Choose from {listing(choices)}.")
    return stated
