"""Which column of the metadata, or of the taxonomy, holds a table's ids."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from scsign._messages import listing, option, warn
from scsign._text import plain
from scsign.io._files import naming_file
from scsign.io._names import SAMPLE_HEADING, are_row_numbers, are_short_numbers, check_unique, names_ids
from scsign.io._numbers import is_number
from scsign.io._rows import as_text


@dataclass(frozen=True)
class Page:
    """One table of annotations. A file's rows are labelled by line, and its cells are still text."""

    source: str
    frame: pd.DataFrame
    convert: Callable[[pd.DataFrame], pd.DataFrame]
    index_column: str | None = None
    """What the caller had indexed a data frame by."""
    chosen: str | None = None
    """The column that the caller named."""

    @cached_property
    def texts(self) -> dict[str, list[str]]:
        """Each column as ids would be spelled."""
        return {
            name: [as_text(value).strip() for value in column.astype(object).where(column.notna(), "")]
            for name, column in self.frame.items()
        }

    @cached_property
    def own_ids(self) -> str:
        """The column that names the rows, whatever table they belong to."""
        if self.chosen is not None:
            return self.chosen
        first, headed = next(iter(self.texts)), max(self.texts, key=self._standing)
        unique = [name for name, texts in self.texts.items() if len(set(texts)) == len(texts)]
        words = [name for name in unique if not all(map(is_number, self.texts[name]))]
        if self._standing(headed):
            # An SRA run table starts with its runs, several of which may share a sample's name.
            return first if headed not in unique and first in words else headed
        return words[0] if words and are_row_numbers(self.texts[first]) else next(iter(unique), first)

    @cached_property
    def transposed(self) -> "Page":
        """As if its samples were in columns, under a first column of names."""
        names = pd.Index(next(iter(self.texts.values())))
        check_unique(names[keep := names != ""], f"rows of {self.source}")
        frame = self.frame.iloc[keep, 1:].set_axis(names[keep]).T.infer_objects()
        frame.insert(0, corner := "" if (first := self.frame.columns[0]) in frame else first, frame.index)
        return Page(self.source, frame.reset_index(drop=True), self.convert, chosen=corner)

    def matching(self, ids: Collection[str]) -> list[str]:
        """The columns that could be meant to name these ids, best first."""
        wanted = set(ids)
        hits = {name: len(wanted.intersection(self.texts[name])) for name in self.texts if self.chosen in (None, name)}
        hits[self.own_ids] += len(self.misspelled(self.own_ids, ids))
        short = are_short_numbers(ids)
        allowed = [name for name in hits if not short or name == self.own_ids or self._standing(name) > 1]
        most = max(hits[name] for name in allowed)
        able = [name for name in allowed if 2 * hits[name] > most]
        standing = max(map(self._standing, able), default=0)
        best = sorted((name for name in able if self._standing(name) == standing), key=lambda name: -hits[name])
        # A column that may match by chance is never joined, but it casts doubt on one without a heading for ids.
        return best + [
            name for name in hits if best and not standing and name not in allowed and 2 * hits[name] > hits[best[0]]
        ]

    def id_column(self, ids: Collection[str]) -> str:
        """The column that names these ids, unless another would pair them with other rows."""
        best, *rivals = self.matching(ids)
        rows = pd.Series(range(len(self.frame)), index=self.texts[best]).loc[lambda own: own.index.isin(ids)].to_dict()
        for rival in rivals:
            texts = self.texts[rival]
            if len(set(texts)) == len(texts) and any(rows.get(text, row) != row for row, text in enumerate(texts)):
                raise ValueError(
                    f"{self.source}: The columns {listing([best, rival])} both hold the table's ids, in different "
                    f"orders. Name the right one with {option('id_column')}, or give it the heading 'id'."
                )
        if best != self.own_ids and self.chosen is None and self._contradicts(best, ids):
            raise ValueError(
                f"{self.source}: The table's ids match the column {best!r}, but are also part of those in "
                f"{self.own_ids!r}, in other rows. Spell them alike there, or pass {option('id_column', best)}."
            )
        return best

    def misspelled(self, column: str, ids: Collection[str]) -> dict[str, str]:
        """The ids that a column lacks, but has with other zeros, case or punctuation, or with R's X before them."""
        if not (lacking := set(ids).difference(self.texts[column])):
            return {}
        spare = {_loosely(text): text for text in set(self.texts[column]).difference(ids)}
        return {name: spare[key] for name in ids if name in lacking and (key := _loosely(name)) and key in spare}

    def indexed_by(self, column: str, keep: Collection[str] | None = None) -> pd.DataFrame:
        """The other columns, with their types, for all ids or only some."""
        ids = pd.Index(self.texts[column], name=column or None)
        with naming_file(self.source):
            if keep is None and "" in ids:
                raise ValueError(
                    f"Line {self.frame.index[ids == ''][0]} has no id in column {column!r}. "
                    "If it holds units, totals or a second header, remove it."
                )
            frame = self.frame.drop(columns=column).rename(columns={"": "row"}).set_axis(ids)
            frame = frame if keep is None else frame[ids.isin(keep)]
            check_unique(frame.index, f"ids in column {column!r}")
            check_unique(frame.columns, "column names")
            return self.convert(frame)

    def _contradicts(self, column: str, ids: Collection[str]) -> bool:
        """Whether the rows' own ids start or end with other ids of the table, as A1_stool may lie in the well B1."""
        wanted, agreed = set(map(_loosely, ids)), []
        for own, text in zip(self.texts[self.own_ids], self.texts[column], strict=True):
            words = _loosely(own).split()[:20]
            ends = {" ".join(part) for cut in range(1, len(words)) for part in (words[:cut], words[cut:])} & wanted
            agreed += [_loosely(text) in ends] * bool(ends)
        return 2 * agreed.count(False) >= len(ids) and 2 * sum(agreed) <= len(agreed)

    def _standing(self, heading: str) -> int:
        """How plainly a column says that it holds ids."""
        if heading in (self.index_column, self.chosen):
            return 3
        return 2 if SAMPLE_HEADING.fullmatch(plain(heading)) else int(names_ids(heading))


@dataclass(frozen=True)
class Annotations:
    """The metadata or the taxonomy: no page if there is none, and one for each sheet of a workbook."""

    pages: Sequence[Page] = ()
    unreadable: Sequence[ValueError] = ()
    """Of the other sheets."""

    def __bool__(self) -> bool:
        return bool(self.pages)

    def facing(self, *axes: Collection[str]) -> "Annotations":
        """Transposed, if no column names one of these axes and a header holds most of one."""
        headed = [own for own in self.pages for ids in axes if 2 * len(own.texts.keys() & set(ids)) > len(ids)]
        if not headed or any(page.matching(ids) for page in self.pages for ids in axes):
            return self
        return Annotations([headed[0].transposed])

    def texts_of(self, ids: list[str]) -> pd.DataFrame | None:
        """The rows of these ids, as text. What is wrong with them is reported when they are joined."""
        for page in self.facing(ids).pages:
            for column in page.matching(ids):
                frame = pd.DataFrame(page.texts, index=page.texts[column], dtype=object)
                return frame[~frame.index.duplicated()].reindex(ids, fill_value="")
        return None

    def known_ids(self, ids: Collection[str]) -> set[str]:
        """Everything in the column that names these ids, if one does."""
        for page in self.facing(ids).pages:
            for column in page.matching(ids):
                return set(page.texts[column]) - {""}
        return set()

    def n_known(self, ids: Collection[str]) -> int:
        """How many of these ids are named."""
        return len(self.known_ids(ids).intersection(ids))

    def page_of(self, ids: Collection[str], what: str) -> Page:
        """The one that names these ids."""
        holders = [page for page in self.facing(ids).pages if page.matching(ids)]
        if not holders:
            raise next(iter(self.unreadable), ValueError(self.mismatch(ids, what)))
        if holders[1:]:
            remedy = f"pass {option('metadata_sheet')}" if what == "sample" else "save it as a file of its own"
            warn(f"Read {holders[0].source}. To read {holders[1].source} instead, {remedy}.")
        return holders[0]

    def mismatch(self, ids: Collection[str], what: str) -> str:
        """Why no column names these ids."""
        page, wanted = self.pages[0], set(ids)
        text = (
            f"No {what} id of the table ({listing(ids, 3)}) is among the ids of {page.source}, in its column "
            f"{page.own_ids!r} ({listing(page.texts[page.own_ids], 3)}) or any other that could hold ids"
            f"{', nor on another sheet' * bool(self.pages[1:])}. Spell the ids alike in both."
        )
        if by_chance := [name for name, texts in page.texts.items() if 2 * len(wanted.intersection(texts)) > len(ids)]:
            text += f" The numbers in {by_chance[0]!r} match, but may do so by chance. If they are the ids, "
            text += f"pass {option('id_column', by_chance[0])}." if what == "sample" else "put that column first."
        return text


def _loosely(name: str) -> str:
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^X(?=\d)", "", name).casefold())
    return " ".join(part.lstrip("0") or "0" for part in parts)
