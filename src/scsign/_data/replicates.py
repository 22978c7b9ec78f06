"""Catching rows that a test would count as replicates although they come from one donor."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory, is_mudata
from scsign._data.summed_cells import SummedCells
from scsign._design.columns import is_number, subject_codes
from scsign._design.linear import lies_within
from scsign._design.plan import Plan
from scsign._messages import either, listing, option, use_default, warn
from scsign._types import Container, Ints

_UNITS = "donor|subject|patient|participant|individual|person|volunteer|animal|mouse|cage|litter|sample|orig.ident"
_UNITS += "|replicate|(^|[^a-z])(ind|indiv|pid)"
_NOT_UNITS = "batch|cluster|leiden|louvain|type|group|stage|score|date|day|time|dose|(^|[^a-z])age"
_NOT_UNITS += "|diagnosis|disease|condition|status"
_NAMED_AS_UNITS = re.compile(rf"({_UNITS})s?[\W_]*(id|uuid|no|nr|num|number|name|label|code)?$", re.IGNORECASE)
_NAMED_OTHERWISE = re.compile(rf"({_NOT_UNITS})s?([^a-z]|$)", re.IGNORECASE)
_AS_MANY_AS_CELLS = 100
_GLANCE = 2000  # rows that are enough to rule out most columns


def check_replicates(
    data: Container, adata: AnnData, plan: Plan, rows: Ints, *, published: bool = False, screen: bool = False
) -> None:
    """Refuse what is known to be counted twice, and warn of what seems to be. `rows` are those that take part."""
    obs, record = in_memory(adata.obs), SummedCells.of(adata)
    units = next(iter(subject_codes(plan.columns.subjects[:1])), np.arange(len(rows)))
    message = None if record is None else _recorded_repeats(record, obs.iloc[rows], plan, units)
    if message is None:
        shared = [data.obs.reindex(adata.obs_names)] if is_mudata(data) and data.obs_names.is_unique else []
        message = (_named_repeats if screen else _apparent_repeats)([obs, *shared], rows, plan, units)
    if message is not None:
        warn(message + f" The published forms mostly take no subjects. {use_default()}" * published)


def _unused_as_subjects(frames: list[pd.DataFrame], plan: Plan) -> Iterator[tuple[Hashable, pd.Series]]:
    """A subject's name need be unique only within its cohort, or the units around it."""
    used = [column.name for column in plan.columns.subjects]
    return ((name, column) for frame in frames for name, column in frame.items() if name not in used)


def _recorded_repeats(record: SummedCells, obs: pd.DataFrame, plan: Plan, units: Ints) -> str | None:
    keys = [*record.sample, *filter(None, [record.split_by])]
    if not set(keys) <= set(obs.columns):
        return None
    groups = _codes(plan.columns.exposure)
    tested = {column.name for column in (plan.columns.exposure, plan.columns.visit) if column is not None}
    codes = {key: _codes(obs[key]) for key in record.sample}
    # Of several columns that name a sample, the donor is one named so, or else one that lies within the groups.
    donors = [key for key in codes if key not in tested and codes[key].max() > 0]
    donors = [key for key in donors if _NAMED_AS_UNITS.search(key)] or donors
    donors.sort(key=lambda key: not lies_within(codes[key], groups))
    subject = option("subject", (donors or record.sample)[0])

    if record.cell_type in obs.columns:
        samples = obs.groupby([obs[key] for key in keys], observed=True, dropna=False).ngroup().to_numpy()
        if not lies_within(samples, _codes(obs[record.cell_type])) and not lies_within(samples, units):
            raise ValueError(
                f"Each sample has a row for each {record.cell_type!r}, and these are not independent replicates. Test "
                f"one cell type's rows at a time, as pp.pseudobulk arranges with split=True, or pass {subject}."
            )
    blocks = [_codes(own[0]) for own in plan.columns.terms.values() if len(own) == 1 and not is_number(own[0])]
    if len(keys) == 1 or not donors or any(lies_within(codes[key], units) for key in donors):
        return None
    if any(lies_within(codes[donors[0]], block) and lies_within(block, codes[donors[0]]) for block in blocks):
        return None  # a covariate pairs them
    if record.split_by is not None and len(record.sample) == 1:
        return (
            f"pp.{record.function} split each {donors[0]!r} by {record.split_by!r}, so these samples are paired, but "
            f"the test takes them as independent. Pass {subject}."
        )
    return (
        f"pp.{record.function} made samples by {listing(keys)}, so each {donors[0]!r} may have several, which the test "
        f"takes as independent. If they are paired or come from one donor, pass {subject}."
    )


def _apparent_repeats(frames: list[pd.DataFrame], rows: Ints, plan: Plan, units: Ints) -> str | None:
    suspects = list(_suspects(frames, rows, plan, units))
    if not suspects:
        return None
    return _shared_labels(plan, units, f"the test of {plan.columns.exposure.name!r}", *min(suspects)[1:])


def _named_repeats(frames: list[pd.DataFrame], rows: Ints, plan: Plan, units: Ints) -> str | None:
    """Among many exposures some will follow the donor, so a name that says donor is sign enough."""
    for name, column in _unused_as_subjects(frames, plan):
        if _NAMED_AS_UNITS.search(str(name)):
            codes = _codes(column.iloc[rows])
            known = codes >= 0
            if not lies_within(codes[known], units[known]) and (n_labels := len(np.unique(codes[known]))) > 1:
                return _shared_labels(plan, units, "the screen", n_labels, str(name))
    return None


def _shared_labels(plan: Plan, units: Ints, test: str, n_labels: int, name: str) -> str:
    subjects = [str(column.name) for column in plan.columns.subjects]
    return (
        f"The {units.max() + 1} {'subjects' if subjects else 'samples'} share {n_labels} values of {name!r}, but "
        f"{test} takes them as independent, which can give many false hits. If "
        f"{name!r} names donors, cages or the like, pass {option('subject', [name, *subjects] if subjects else name)}. "
        f"If the rows are single cells, first sum them with {either('', 'scsign.')}pp.pseudobulk."
    )


def _suspects(frames: list[pd.DataFrame], rows: Ints, plan: Plan, units: Ints) -> Iterator[tuple[bool, int, str]]:
    """The columns with two of three signs of donors: such a name, nesting in the groups, and labels as large as cells'.

    No one sign will do: a finer coding of the groups nests in them too. The likeliest and outermost sorts first.
    """
    groups, glance = _codes(plan.columns.exposure), slice(None, None, len(rows) // _GLANCE + 1)
    for name, column in _unused_as_subjects(frames, plan):
        if name == plan.columns.exposure.name or column.dtype.kind in "mMc":
            continue
        named = bool(_NAMED_AS_UNITS.search(str(name)))
        with suppress(TypeError):  # such as a column of lists
            if not named and (_NAMED_OTHERWISE.search(str(name)) or not _may_nest(column, rows, groups, glance)):
                continue
            codes = _codes(column.iloc[rows])
            known = codes >= 0
            labels, own_groups = codes[known], groups[known]
            if lies_within(labels, units[known]):
                continue
            sizes = np.bincount(pd.unique(labels * len(rows) + units[known]) // len(rows))
            large = np.median(sizes[sizes > 0]) >= _AS_MANY_AS_CELLS
            nested = lies_within(labels, own_groups) and (
                plan.question.levels is None or pd.Series(labels).groupby(own_groups).nunique().min() > 1
            )
            if named + int(large) + int(nested) > 1 and (n_labels := np.count_nonzero(sizes)) > 1:
                yield not named, int(n_labels), str(name)


def _may_nest(column: pd.Series, rows: Ints, groups: Ints, glance: slice) -> bool:
    few = column.iloc[rows[glance]]
    if few.dtype.kind == "f" and (few != few.round())[few.notna()].any():
        return False
    codes = _codes(few)
    return lies_within(codes[codes >= 0], groups[glance][codes >= 0])


def _codes(column: pd.Series) -> Ints:
    """From 0, with -1 for missing and empty labels."""
    codes, found = pd.factorize(column)
    return np.where(np.append(np.asarray(found, dtype=object) == "", True)[codes], -1, codes)
