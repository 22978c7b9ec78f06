"""What a call asks, once its arguments have met the columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from scsign._design.columns import (
    Columns,
    exposure_codes,
    is_missing,
    is_number,
    label,
    levels_of,
    refuse_numbers_as_text,
)
from scsign._design.kinds import GROUPS, NUMBER
from scsign._messages import listing, named, option
from scsign._types import Flags, as_list


@dataclass(frozen=True)
class Question:
    """It holds no sample, so it can be put to permuted labels, or to a part of the study."""

    kind: str
    levels: tuple[str, ...] | None
    """Those that take part, the reference first. None for a number."""
    params: dict[str, Any]
    """The arguments that ask it again."""

    def concerns(self, columns: Columns) -> Flags:
        """Flag the samples that take part, and those that might but for a missing value."""
        if self.levels is None:
            return np.ones(len(columns.exposure), dtype=bool)
        return (exposure_codes(columns.exposure, self.levels) >= 0) | is_missing(columns.exposure)


def ask(columns: Columns, *, reference: object, groups: Sequence[object] | None) -> Question:
    """Check the arguments that say what is compared, and fill in their defaults."""
    levels = choose_levels(columns.exposure, reference, None if groups is None else as_list(groups))
    if levels is None:
        return Question(NUMBER, None, {"reference": None, "groups": None})
    return Question(GROUPS, levels, {"reference": levels[0], "groups": list(levels[1:])})


def choose_levels(exposure: pd.Series, reference: object, groups: Sequence[object] | None) -> tuple[str, ...] | None:
    """The reference and the levels compared with it, or None for a continuous exposure."""
    name = exposure.name
    if reference is None and groups is None:
        if is_number(exposure) and exposure.nunique() > 2:
            return None
        refuse_numbers_as_text(exposure)
    present = levels_of(exposure)
    wanted = [label(group) for group in groups or ()]
    for argument, level in [("reference", reference), *(("groups", group) for group in wanted)]:
        if level is not None and label(level) not in present:
            raise ValueError(
                f"{named(argument)}: {name!r} has no level {level!r}. Its levels are {listing(present, 20)}."
            )
    if len(present) < 2:
        raise ValueError(f"{name!r} has nothing to compare: its levels are {listing(present) or 'all missing'}.")
    if reference is None:
        others = [level for level in present if level not in wanted] or present
        if len(present) > 2 and (not wanted or len(others) > 1):
            raise ValueError(
                f"{name!r} has the levels {listing(present, 20)}. Name the baseline, as in "
                f"{option('reference', others[0])}."
            )
        reference = others[0]
    compared = [level for level in dict.fromkeys(present if groups is None else wanted) if level != label(reference)]
    if not compared:
        raise ValueError(
            f"{named('groups')} must name a level of {name!r} other than the reference {label(reference)!r}."
        )
    return label(reference), *compared
