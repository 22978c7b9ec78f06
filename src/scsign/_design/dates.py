"""Dates that were read as text, as people write them."""

import re
from datetime import datetime

import pandas as pd

from scsign._design.columns import is_number, labels
from scsign._messages import listing

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
# A year of two digits needs slashes or padding, or the plot 1.2.10 would be a date.
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    rf"|\d\d?[-/. ]*{_MONTH}[-/., ]*\d\d(?:\d\d)?|{_MONTH}\.? \d\d?,? \d{{4}})(?:[T ](\d\d?:\d\d.*))?",
    re.IGNORECASE,
)
_LAYOUTS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%d %b %Y", "%d %b %y", "%b %d %Y")


def readings(column: pd.Series) -> list[dict[str, pd.Timestamp]]:
    """Each different way to read all the labels as dates."""
    texts = [] if is_number(column) else labels(column).dropna().unique().tolist()
    found = [match for text in texts if (match := _DATE.fullmatch(text.strip()))]
    if not found or len(found) < len(texts):
        return []
    words = [" ".join(re.findall(r"\d+|(?<![A-Za-z])[A-Za-z]{3}", match[1])) for match in found]
    ways: list[dict[str, pd.Timestamp]] = []
    for layout in [*_LAYOUTS, *["%y %m %d"] * ("-" in found[0][1])]:
        try:
            days = [
                f"{datetime.strptime(own, layout):%Y-%m-%d} {match[2] or ''}"
                for own, match in zip(words, found, strict=True)
            ]
            times = pd.to_datetime(days, format="mixed", utc=True).tz_localize(None)
        except ValueError:
            continue
        if (way := dict(zip(texts, times, strict=True))) not in ways:
            ways.append(way)
    return ways


def as_dates(column: pd.Series) -> pd.Series | None:
    """The column as a quantity, if it holds dates. Two dates are the same model as two levels, and stay so."""
    texts = [] if is_number(column) else labels(column).dropna().unique().tolist()
    others = [text for text in texts if not _DATE.fullmatch(text.strip())]
    if len(texts) - len(others) <= max(2, len(others)):
        return None
    ways = readings(column)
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
