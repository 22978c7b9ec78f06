"""Conventions of the text in users' tables."""

import re

MISSING = frozenset({"", ".", "NA", "na", "N/A", "n/a", "n.a.", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null"})


def plain(heading: object) -> str:
    """A heading without case, spaces or punctuation, so that `#Sample ID` equals `sample-id`."""
    return re.sub(r"[\W_]", "", str(heading)).casefold()
