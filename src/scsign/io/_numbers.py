"""Numbers as people write them: with a decimal point or comma, and with thousands marked or not."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass

from scsign._messages import option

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
    value = float(re.sub(_THOUSANDS[decimal], "", text).replace(",", "."))
    return value if math.isfinite(value) else None


def is_number(text: str) -> bool:
    """Whether a text is a number under either decimal mark."""
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


@dataclass(frozen=True)
class Dialect:
    """How a file writes its numbers."""

    separator: str | None = ","
    """None for a workbook."""
    typed: frozenset[str] = frozenset()
    """The numbers that a workbook holds as text. Its true numbers always have a point."""

    def evident_decimal(self, texts: Collection[str]) -> str | None:
        """The decimal mark shown by those texts that can be read in only one way."""
        lead = sum(
            (parse_number(text, ".") is not None) - (parse_number(text, ",") is not None)
            for text in texts
            if self._hangs_on_mark(text)
        )
        return None if lead == 0 else "." if lead > 0 else ","

    def parse(
        self, texts: Collection[str], fallback: str | None, doubt_points_with: str, place: Callable[[str], str]
    ) -> list[float | None]:
        """Read texts that share a decimal mark, refusing to guess whether 1,234 is about one or about a thousand.

        1.234 is in doubt only in a workbook, or if the separator is among `doubt_points_with`.
        """
        mark = self.evident_decimal(texts) or fallback
        doubts_points = self.separator is None or self.separator in doubt_points_with
        for text in () if mark else filter(self._hangs_on_mark, texts):
            readings = parse_number(text, "."), parse_number(text, ",")
            if None not in readings and ("," in text or doubts_points):
                raise ValueError(
                    f"{place(text)}: {text!r} could mean {readings[0]:g} or {readings[1]:g}, and no other number "
                    f"settles it. Name the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}."
                )
        return [parse_number(text, mark if mark and self._hangs_on_mark(text) else ".") for text in texts]

    def _hangs_on_mark(self, text: str) -> bool:
        return text in self.typed if self.separator is None else "." in text or "," in text
