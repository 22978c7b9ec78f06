"""Numbers as people write them: with a decimal point or comma, and with thousands marked or not."""

import re
import unicodedata
from collections.abc import Collection

from scsign._messages import option

MISSING = frozenset({"", ".", "NA", "na", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"})

_THOUSANDS = {".": "[, '’]", ",": "[. '’]"}
_NUMBER = {
    mark: re.compile(rf"[+-]?(([1-9]\d{{0,2}}({group}\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?")
    for mark, group in _THOUSANDS.items()
}


def parse_number(text: str, decimal: str) -> float | None:
    """The value of a text under one decimal mark, or None if it is no number."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-").strip()
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(re.sub(_THOUSANDS[decimal], "", text).replace(",", "."))


def is_number(text: str) -> bool:
    """Whether a text is a number under either decimal mark."""
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def evident_decimal(texts: Collection[str]) -> str | None:
    """The decimal mark shown by those texts that can be read in only one way."""
    lead = sum(
        (parse_number(text, ".") is not None) - (parse_number(text, ",") is not None)
        for text in texts
        if "." in text or "," in text
    )
    return None if lead == 0 else "." if lead > 0 else ","


def choose_decimal(
    texts: Collection[str], fallback: str | None, separator: str | None, *, doubt_points_with: Collection[str]
) -> str:
    """The decimal mark of these texts, refusing to guess whether 1,234 is about one or about a thousand.

    1.234 is in doubt only if the file's separator is among `doubt_points_with`. A workbook, which has no separator,
    gives its true numbers with a point.
    """
    if separator is None and any("." in text and parse_number(text, ".") is not None for text in texts):
        return "."
    if mark := evident_decimal(texts) or fallback:
        return mark
    for text in texts:
        if "," in text or (separator in doubt_points_with and "." in text):
            readings = parse_number(text, "."), parse_number(text, ",")
            if None not in readings:
                raise ValueError(
                    f"{text!r} could mean {readings[0]:g} or {readings[1]:g}, and no other number settles it. "
                    f"Name the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}."
                )
    return "."
