"""Which levels of a column take part in each design, and in what order."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd
from pandas.api.types import is_bool_dtype

from scsign._design.columns import is_number, is_text, label, levels_of, refuse_numbers_as_text
from scsign._design.contrasts import Contrast, as_rows
from scsign._design.dates import readings
from scsign._design.kinds import CONTRASTS, CURVE, GROUPS, PAIRWISE, REST, TREND
from scsign._messages import either, listing, named, option

_Choice = tuple[tuple[str, ...] | None, dict[str, Any]]
"""The levels that take part, and the settled `reference` and `groups`."""
_EARLY = {"pre", "before", "baseline", "bl", "start", "initial", "first", "screening", "admission", "pretreatment"}
_EARLY |= {"enrolment", "enrollment"}
_IDLE = {"visit", "sample", "time", "treatment", "intervention"}
_NUMBERED = re.compile(r"(\D*?)(-?\d+(?:\.\d+)?)(\D*)")


class NoReferenceError(ValueError):
    """Of three or more levels, none was named as the baseline."""

    among_columns: str
    """The message if several columns are tested."""


def choose_levels(exposure: pd.Series, reference: object, groups: Sequence[object] | None) -> tuple[str, ...] | None:
    """The reference and the levels compared with it, or None for a continuous exposure."""
    name = exposure.name
    if reference is None and groups is None:
        if is_number(exposure) and exposure.nunique() > 2:
            return None
        refuse_numbers_as_text(exposure)
    present, wanted = _present(exposure, reference, groups), [label(group) for group in groups or ()]
    if reference is None:
        others = [level for level in present if level not in wanted] or present
        if len(present) > 2 and (not wanted or len(others) > 1):
            asked = f"{name!r} has the levels {listing(present, 20)}. Name the baseline, as in "
            error = NoReferenceError(f"{asked}{option('reference', others[0])}.")
            named_too = either(f"reference={ {name: others[0]} }", f"--reference {name}={others[0]}")
            error.among_columns = f"{asked}{named_too}."
            raise error
        reference = others[0]
    compared = [level for level in dict.fromkeys(present if groups is None else wanted) if level != label(reference)]
    if not compared:
        raise ValueError(
            f"{named('groups')} must name a level of {name!r} other than the reference {label(reference)!r}."
        )
    return label(reference), *compared


def _present(
    exposure: pd.Series, reference: object, groups: Sequence[object] | None, compared: Sequence[str] = ()
) -> list[str]:
    """The levels that occur, which must include those that are named."""
    name, present = exposure.name, levels_of(exposure)
    asked = {"reference": [reference], "groups": groups or (), CONTRASTS: compared}
    for argument, level in ((argument, level) for argument, levels in asked.items() for level in levels):
        if level is not None and label(level) not in present:
            shown = level if argument == "reference" else label(level)
            raise ValueError(
                f"{named(argument)}: {name!r} has no level {shown!r}. Its levels are {listing(present, 20)}."
            )
    if len(present) < 2:
        raise ValueError(f"{name!r} has nothing to compare: its levels are {listing(present) or 'all missing'}.")
    return present


def _against_first(levels: tuple[str, ...] | None) -> _Choice:
    return levels, {} if levels is None else {"reference": levels[0], "groups": list(levels[1:])}


def _groups(exposure: pd.Series, reference: object, groups: list[object] | None) -> _Choice:
    return _against_first(choose_levels(exposure, reference, groups))


def _pairwise(exposure: pd.Series, reference: object, groups: list[object] | None) -> _Choice:
    if reference is not None:
        raise ValueError(
            f"{option(PAIRWISE, True)} compares every pair of levels, so it takes no {option('reference')}."
        )
    present = _present(exposure, None, groups)
    levels = _at_least_two((_order(exposure, present) or present) if groups is None else groups, exposure)
    return levels, {"groups": list(levels)}


def _rest(exposure: pd.Series, reference: object, groups: list[object] | None) -> _Choice:
    """As in scanpy, the rest includes the levels that `groups` leaves out."""
    present = _present(exposure, None, groups)
    if groups == []:
        raise ValueError(f"{named('groups')} must name a level of {exposure.name!r}.")
    return tuple(present), {"reference": REST, "groups": list(dict.fromkeys(map(label, groups or present)))}


def _trend(exposure: pd.Series, reference: object, groups: list[object] | None) -> _Choice:
    present, first = _present(exposure, reference, groups), [] if reference is None else [label(reference)]
    if groups is not None:
        return _against_first(_at_least_two([*first, *groups], exposure))
    if is_number(exposure) and exposure.value_counts().min() == 1:
        raise ValueError(
            f"A trend needs levels with several samples each, and {exposure.name!r} has {len(present)} values. Leave "
            f"out {option(TREND, True)} to test it as a number."
        )
    order = _order(exposure, present)
    if order is None and len(present) == 2 and first:
        order = list(dict.fromkeys([*first, *present]))
    if order is None or order[: len(first)] != first:
        problem = "has no order" if order is None else f"starts at {order[0]!r}, not at the reference"
        raise ValueError(
            f"A trend follows ordered levels, but {exposure.name!r} {problem}. List {listing(present, 20)} from lowest "
            f"to highest in {option('groups')}{either(', or make the column an ordered Categorical', '')}."
        )
    return _against_first(tuple(order))


def _curve(exposure: pd.Series, reference: object, groups: list[object] | None) -> _Choice:
    refuse_numbers_as_text(exposure)
    if reference is not None or groups is not None or not is_number(exposure) or exposure.nunique() < 3:
        raise ValueError(
            f"{option(CURVE, True)} needs {exposure.name!r} to be a number with three or more values, and takes "
            f"neither {option('reference')} nor {option('groups')}. Levels get an omnibus test without it."
        )
    return None, {}


def choose_contrasts(
    exposure: pd.Series, reference: object, groups: list[object] | None, contrasts: list[Contrast]
) -> _Choice:
    """The levels that no contrast names take part too, unless `groups` leaves them out."""
    if reference is not None:
        raise ValueError(
            f"{option(CONTRASTS)} names each comparison's reference, so it takes no {option('reference')}."
        )
    compared = [level for own in contrasts for level in own.weights]
    present = _present(exposure, None, groups, compared)
    wanted = {*compared, *map(label, present if groups is None else groups)}
    levels = tuple(level for level in present if level in wanted)
    return levels, {"groups": list(levels), CONTRASTS: as_rows(contrasts)}


CHOOSERS = {GROUPS: _groups, PAIRWISE: _pairwise, REST: _rest, TREND: _trend, CURVE: _curve}


def _at_least_two(names: Sequence[object], exposure: pd.Series) -> tuple[str, ...]:
    levels = tuple(dict.fromkeys(map(label, names)))
    if len(levels) < 2:
        raise ValueError(f"{named('groups')} must name at least two levels of {exposure.name!r}.")
    return levels


def _order(column: pd.Series, present: list[str]) -> list[str] | None:
    """The levels in the order that the user gave them. Sorted categories say nothing, since saving text makes those."""
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if is_number(column) or is_bool_dtype(column) or (categorical and column.cat.ordered):
        return present
    if len(orders := {tuple(sorted(way, key=way.__getitem__)) for way in readings(column)}) == 1:
        return list(orders.pop())
    parts = [found.groups() for name in present if (found := _NUMBERED.fullmatch(name))]
    if len(parts) == len(present) and len({(before.rstrip(), after) for before, _, after in parts}) == 1:
        # In "T-1" and "T-2" the dash only joins, unlike in "Day -1" or beside "T0".
        joining = all(number[0] == "-" and before[-1:].isalpha() for before, number, _ in parts)
        values = [float(number) * (-1 if joining else 1) for _, number, _ in parts]
        return [name for _, name in sorted(zip(values, present, strict=True))]
    arranged = categorical and not is_text(column) and present != sorted(present)
    return present if arranged else None


def in_time_order(visit: pd.Series) -> tuple[list[str], bool]:
    """The levels, and whether more than the alphabet says which is first. By that, "post" would come before "pre"."""
    present = levels_of(visit)
    if order := _order(visit, present):
        return order, True
    words = {name: set(re.findall(r"[^\W\d_]+", name.lower())) for name in present}
    # Any other word may turn the meaning, as in "post_baseline" or "pre_discharge".
    idle = _IDLE.union(set.intersection(*words.values()) if words else ())
    early = [name for name, own in words.items() if own - idle and own - idle <= _EARLY]
    return list(dict.fromkeys([*early, *present])), len(early) == 1


def choose_visits(visit: pd.Series, baseline: object, *, followed: bool) -> tuple[str, ...] | None:
    """The levels of an interaction's column, the baseline first, or None if it is a number."""
    if baseline is None:
        if is_number(visit) and visit.nunique() > 2:
            return None
        refuse_numbers_as_text(visit)
    order, sure = in_time_order(visit)
    if len(order) < 2:
        raise ValueError(
            f"{named('interaction')}: {visit.name!r} does not vary. It holds {listing(order) or 'nothing'}."
        )
    first = (
        order[0] if baseline is None else label(pd.Timestamp(str(baseline)) if visit.dtype.kind == "M" else baseline)
    )
    if first not in order:
        raise ValueError(
            f"{named('baseline')}: {visit.name!r} has no level {baseline!r}. Its levels are {listing(order, 20)}."
        )
    if followed and baseline is None and not sure:
        raise ValueError(
            f"Nothing says which of {listing(order)} comes first in {visit.name!r}, and the wrong one would reverse "
            f"every sign. Name the first with {option('baseline')}."
        )
    return tuple(dict.fromkeys([first, *order]))
