"""The columns that a call names, and how they are read: as levels or as numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from natsort import natsorted
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from scsign._design.linear import distinct_rows
from scsign._messages import NotEstimableError, either, listing, named, option, warn
from scsign._types import Flags, Floats, Ints

_COMBINED = "combined levels"
_NUMBER = re.compile(r"((?:(?<![^\s:_])-)?\d+(?:\.\d+)?)")  # the dash is a sign in "Day -1", but not in "T-1"


@dataclass(frozen=True)
class Columns:
    """Each has one value a sample."""

    exposure: pd.Series
    terms: dict[str, list[pd.Series]]
    """Each covariate's column, or the columns of its interaction."""
    subjects: list[pd.Series]
    """Outermost first."""
    visit: pd.Series | None
    """The column of an interaction."""
    extra: dict[str, pd.Series]
    """Those that a method's own options name, by option."""
    depth: Floats | None = None
    """The number of reads, once the table is open and if it holds any."""

    @property
    def modelled(self) -> list[pd.Series]:
        visits = [] if self.visit is None else [self.visit]
        return [self.exposure, *visits, *(column for columns in self.terms.values() for column in columns)]

    def __iter__(self) -> Iterator[pd.Series]:
        return iter([*self.modelled, *self.subjects, *self.extra.values()])

    def take(self, samples: Flags | Ints) -> "Columns":
        return Columns(
            self.exposure.iloc[samples],
            {term: [column.iloc[samples] for column in columns] for term, columns in self.terms.items()},
            [column.iloc[samples] for column in self.subjects],
            None if self.visit is None else self.visit.iloc[samples],
            {name: column.iloc[samples] for name, column in self.extra.items()},
            None if self.depth is None else self.depth[samples],
        )


def label(value: object) -> str:
    """A level as text; 1.0 and 1 are the same level."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def labels(column: pd.Series) -> pd.Series:
    """A column as text. Missing and blank values are None."""
    codes, found = pd.factorize(column)
    values = found.to_numpy() if found.dtype.kind == "f" else found.tolist()  # a float32 prints as it was typed
    names = pd.array([label(value) if str(value).strip() else None for value in values] + [None], dtype=object)
    return pd.Series(names[codes], index=column.index, name=column.name, dtype=object)


def is_number(column: pd.Series) -> bool:
    """Whether a column is a quantity, as opposed to a set of levels."""
    timed = is_datetime64_any_dtype(column) or is_timedelta64_dtype(column)
    return timed or (is_numeric_dtype(column) and not is_bool_dtype(column))


def is_numbered_levels(column: pd.Series) -> bool:
    """Whether numbers were made categorical, which says that they are only labels."""
    return isinstance(column.dtype, pd.CategoricalDtype) and is_numeric_dtype(column.cat.categories)


def is_missing(column: pd.Series) -> np.ndarray:
    """Flag NaN and blank values."""
    return (column if is_number(column) else labels(column)).isna().to_numpy()


def exposure_codes(exposure: pd.Series, levels: tuple[str, ...]) -> Ints:
    """Each sample's position in `levels`, or -1."""
    return pd.Index(levels, dtype=object).get_indexer(labels(exposure))


def subject_codes(subjects: list[pd.Series]) -> list[Ints]:
    """Codes from 0 for each level of nesting. An inner name need be unique only within the units around it."""
    nested: list[Ints] = []
    for depth, column in enumerate(subjects):
        codes = pd.factorize(labels(column), sort=True)[0]
        if nested:
            n_names, codes = codes.max() + 1, np.unique(nested[-1] * len(codes) + codes, return_inverse=True)[1]
            if codes.max() == nested[-1].max() and 1 < n_names <= codes.max():
                names = [str(own.name) for own in subjects]
                names[depth - 1 : depth + 1] = names[depth], names[depth - 1]
                raise NotEstimableError(
                    f"{named('subject')} lists the outermost units first, but each {names[depth]!r} lies within one "
                    f"{names[depth - 1]!r}. Write {option('subject', names)}."
                )
        nested.append(codes)
    return nested


def halves(exposure: pd.Series) -> Ints:
    """Split a continuous exposure at its median, for summaries and plots."""
    values = numbers(exposure)
    median = np.median(values)
    return (values > median if median < values.max() else values == median).astype(int)


def levels_of(column: pd.Series) -> list[str]:
    """The levels that occur, in the order of the categories, or else sorted with "day2" before "day12"."""
    values = column.dropna().drop_duplicates()
    if is_text(column):
        present = set(labels(values).dropna())
        return [level for level in column.attrs.get(_COMBINED) or sorted(present, key=_by_numbers) if level in present]
    return list(dict.fromkeys(labels(values.sort_values()).dropna()))


def _by_numbers(level: str) -> tuple[list[str | float], str]:
    return [float(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(level))], level


def is_text(column: pd.Series) -> bool:
    """Whether a column's type gives its levels no order but the alphabet's."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories
        if column.cat.ordered or categories.inferred_type != "string":
            return False
        return categories.is_monotonic_increasing or list(categories) == natsorted(categories)  # as anndata saves text
    return column.dtype == object or isinstance(column.dtype, pd.StringDtype)


def combined(columns: list[pd.Series], name: str) -> pd.Series:
    """The combinations of several columns' levels, which keep the order of each."""
    column = labels(columns[0]).str.cat([labels(other) for other in columns[1:]], sep=":").rename(name)
    order = np.lexsort([exposure_codes(own, tuple(levels_of(own))) for own in reversed(columns)])
    column.attrs = {_COMBINED: tuple(column.iloc[order].dropna().unique())}
    return column


def numbers(column: pd.Series) -> Floats:
    if not is_numeric_dtype(column):
        column = (column - column.min()) / pd.Timedelta(days=1)
    values = column.to_numpy(dtype=float)
    if not np.isfinite(values).all():
        raise NotEstimableError(
            f"{column.name!r} is infinite for the samples {listing(column.index[~np.isfinite(values)])}. "
            "Correct those values, or set them to NaN to leave the samples out."
        )
    return values


def winsorized(exposure: pd.Series, units: Ints) -> Floats:
    """Pull far outliers in to Tukey's outer fences. A few samples would otherwise hold all of a test's leverage.

    Outliers are lone and few. A planned dose is neither: several `units` share it, or a tenth of the samples reach it.
    """
    values = numbers(exposure)
    low, high = np.quantile(values, [0.25, 0.75])
    if low == high:  # mostly one value, such as zero
        low, high = np.quantile(np.append(values[values != low], [low]), [0.25, 0.75])
        low, high = min(low, np.median(values)), max(high, np.median(values))
    fences, ordered = [low - 3 * (high - low), high + 3 * (high - low)], np.sort(values)
    if fences[0] <= ordered[0] and ordered[-1] <= fences[1]:
        return values
    held, holders = np.unique(distinct_rows(np.column_stack([values, units]))[0][:, 0], return_counts=True)
    tenth = max(1, len(values) // 10 - 1)
    usual = [*fences, ordered[tenth] - (high - low), ordered[-1 - tenth] + (high - low), *held[holders > 1]]
    pulled = np.clip(values, min(usual), max(usual))
    if (moved := pulled != values).any():
        warn(
            f"{exposure.name!r} has far outliers, in the samples {listing(exposure.index[moved])}. They were pulled in "
            f"to the range {pulled.min():.4g} to {pulled.max():.4g}. If it is skewed, test its logarithm."
        )
    return pulled


def refuse_numbers_as_text(column: pd.Series) -> None:
    """Catch a quantity that was read as text, which would otherwise get a dummy for each of its values."""
    if is_number(column) or is_numbered_levels(column):
        return
    values = pd.Series(labels(column).dropna().unique(), dtype=object)
    parsed = pd.to_numeric(values.str.replace(",", "."), errors="coerce")
    numeric = parsed.notna()
    words = values[~numeric]
    code = f"obs[{column.name!r}] = pandas.to_numeric(obs[{column.name!r}], errors='coerce')"
    remedy = either(f"with {code}", "in the metadata")
    levels = either("do so and add .astype('category')", f"name it in {option('categorical')}")
    if len(words) and numeric.sum() > max(4, 2 * len(words)):
        raise ValueError(
            f"{column.name!r} holds numbers and also the text {listing(words)}. Make that missing {remedy}, "
            "which leaves those samples out."
        )
    if not len(words) and (twins := values[parsed == parsed[parsed.duplicated()].max()]).size:
        raise ValueError(
            f"{column.name!r} holds {listing(twins)}. If they are one number, spell it alike. If they are different "
            "levels, put a letter before each."
        )
    if not len(words) and len(values) > max(3, min(max(10, len(column) / 10), len(column) / 3)):
        raise NotEstimableError(
            f"{column.name!r} holds {len(values)} different numbers stored as text, such as "
            f"{listing(values, 3)}. Convert it {remedy}, or, if they are levels, {levels}."
        )
