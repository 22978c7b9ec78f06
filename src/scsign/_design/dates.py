"""Dates that were read as text, as people write them."""

import re
from datetime import datetime
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from scsign._design.columns import is_number, is_numbered_levels, labels
from scsign._messages import listing

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_GAP = r"(?:[-/_]|\. ?)"
# A year of two digits needs slashes or padding, or the plot 1.2.10 would be a date.
_DATE = re.compile(
    rf"(?:[a-z]+day,? )?(\d{{4}}{_GAP}(?:\d\d?|{_MONTH}){_GAP}\d\d?|\d\d?{_GAP}\d\d?{_GAP}\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|\d\d?[-/. ]*{_MONTH}[-/., ]*\d\d(?:\d\d)?|{_MONTH}\.? \d\d?,? \d{{4}})"
    r"(?:[T ](\d\d?:\d\d.*))?",
    re.IGNORECASE,
)
_PACKED = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_LAYOUTS = ("%Y %m %d", "%Y %b %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %Y", "%d %b %y", "%b %d %Y")
_Reading = dict[str, pd.Timestamp]


def readings(column: pd.Series) -> list[_Reading]:
    """Each different way to read all the labels as dates."""
    return _readings(_matches(column))


def _readings(found: dict[str, Any]) -> list[_Reading]:
    if not found or None in found.values():
        return []
    ways: list[_Reading] = []
    for layout in _LAYOUTS:
        if (way := _read(found, layout)) and way not in ways:
            ways.append(way)
    # Most short dates could start with the year. That is a real rival only if it brings them closer together.
    if (way := _read(found, "%y %m %d")) and all(_span(way) < _span(other) for other in ways):
        ways.append(way)
    return ways


def _matches(column: pd.Series) -> dict[str, Any]:
    """By label. Of numbers, only those such as 20230314 are dates, and only if all are."""
    if is_number(column) and not (is_numeric_dtype(column) and column.dropna().between(19_000_000, 21_000_000).all()):
        return {}
    texts = labels(column).dropna().unique().tolist()
    if all(map(_PACKED.fullmatch, texts)):
        return {text: _DATE.fullmatch(_PACKED.sub(r"\1-\2-\3", text)) for text in texts}
    return {text: _DATE.fullmatch(text.strip()) for text in texts}


def _read(found: dict[str, Any], layout: str) -> _Reading | None:
    words = (" ".join(re.findall(r"\d+|(?<![A-Za-z])[A-Za-z]{3}", match[1])) for match in found.values())
    try:
        days = [datetime.strptime(own, layout) for own in words]
        times = [f"{day:%Y-%m-%d} {match[2] or ''}" for day, match in zip(days, found.values(), strict=True)]
        return dict(zip(found, pd.to_datetime(times, format="mixed", utc=True).tz_localize(None), strict=True))
    except ValueError:
        return None


def _span(way: _Reading) -> pd.Timedelta:
    return max(way.values()) - min(way.values())


def as_dates(column: pd.Series) -> pd.Series | None:
    """The column as a quantity, if it holds dates. Two dates are the same model as two levels, and stay so."""
    found = {} if is_numbered_levels(column) else _matches(column)
    texts, others = list(found), [text for text, match in found.items() if match is None]
    if len(texts) - len(others) <= max(2, len(others)):
        return None
    ways = _readings(found)
    if len(ways) == 1:
        return pd.to_datetime(labels(column).map(ways[0]))
    if others:
        problem = f"holds dates and also the text {listing(others)}. Make that missing, which leaves those samples out"
    elif not ways:
        problem = (
            f"holds dates such as {listing(texts, 3)}, which no one order of day, month and year fits. Correct them"
        )
    else:
        text = next(text for text in texts if ways[0][text] != ways[1][text])
        problem = (
            f"holds dates such as {text!r}, which could be {ways[0][text]:%d %B %Y} or {ways[1][text]:%d %B %Y}, and "
            f"no other settles it. Write them as {ways[0][text]:%Y-%m-%d}"
        )
    raise ValueError(f"{column.name!r} {problem}. Or, to make each date a batch, put a letter before each.")
