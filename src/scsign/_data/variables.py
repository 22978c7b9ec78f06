"""Several tested columns in one call: a test of each that is adjusted for the others, and one entry for them all."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from scsign._data.resolve import check_design, shared_params
from scsign._design.columns import label
from scsign._design.kinds import CONTRASTS, CURVE, INTERACTION, PAIRWISE, TREND, VARIABLES
from scsign._design.levels import NoReferenceError
from scsign._messages import NotEstimableError, either, listing, named, option
from scsign._methods.base import Method
from scsign._types import Entry, as_list

_BY_CONTRAST = ("groups", "references", "steps", "sums_differences", "units", "smallest_pvalue")
_UNIONS = ("curved_covariates", "as_levels", "log_shares", "columns")
_BY_VARIABLE = ("design", "continuous", "levels", "reference", "group_sizes")


def each_variable(method: Method, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    """The arguments of each test."""
    if isinstance(groupby := arguments["groupby"], str) or not isinstance(groupby, Iterable):
        return [arguments]
    check_design(method, {VARIABLES: f"several columns in {option('groupby')}"})
    if not (names := list(groupby)) or len(set(names)) < len(names):
        raise ValueError(f"{named('groupby')} must name at least one column, and each only once.")
    for name in "groups", CONTRASTS, INTERACTION, TREND, PAIRWISE, CURVE:
        if arguments[name] is not None and arguments[name] is not False:
            raise ValueError(
                f"{option(name)} applies to one tested column. Test that alone, with the others in "
                f"{option('covariates')}."
            )
    covariates, references = as_list(arguments["covariates"]), _references(names, arguments["reference"])
    return [
        arguments
        | {"groupby": name, "reference": reference, "covariates": [own for own in [*names, *covariates] if own != name]}
        for name, reference in zip(names, references, strict=True)
    ]


@contextmanager
def among_columns(name: str) -> Iterator[None]:
    """Word the refusals of one column's test for a call that named several."""
    try:
        yield
    except NoReferenceError as error:
        raise ValueError(error.among_columns) from None
    except NotEstimableError as error:
        error.args = (f"In the test of {name!r}, whose covariates include the other tested columns: {error}",)
        raise


def _references(names: list[str], reference: Any) -> list[Any]:
    """From a dict, or from the list that is stored, in which a blank stands for none."""
    if reference is None or isinstance(reference, Mapping):
        if unknown := [name for name in reference or {} if name not in names]:
            raise ValueError(f"{named('reference')} is given for {listing(unknown)}, which {option('groupby')} lacks.")
        return [(reference or {}).get(name) for name in names]
    if len(levels := as_list(reference)) != len(names):
        example = either(f"reference={{{names[0]!r}: ...}}", f"--reference {names[0]}=LEVEL")
        raise ValueError(f"With several tested columns, name each reference with its column, as in {example}.")
    return [None if level == "" else level for level in levels]


def joined_entry(entries: Sequence[Entry], arguments: Mapping[str, Any]) -> Entry:
    """`as_single` gives each test's own entry back."""
    first, names = entries[0], list(arguments["groupby"])
    settled = {own["params"]["groupby"]: own["params"]["reference"] for own in entries}
    references = [settled.get(*pair) for pair in zip(names, _references(names, arguments["reference"]), strict=True)]
    entry = {name: value for name, value in first.items() if name not in _BY_VARIABLE} | {
        "design": VARIABLES,
        "params": first["params"]
        | {"groupby": names, "reference": ["" if own is None else label(own) for own in references], "groups": None}
        | {"covariates": [own for own in shared_params(arguments)["covariates"] if own not in names]},
        VARIABLES: [own["params"]["groupby"] for own in entries for _ in own["groups"]],
        # By number, since a column's name may hold a slash.
        "questions": {
            str(index): {name: own[name] for name in _BY_VARIABLE}
            | {"params": {name: own["params"][name] for name in ("groupby", "reference", "groups", "covariates")}}
            for index, own in enumerate(entries)
        },
        "pooled": any(own["pooled"] for own in entries),
        "left_out": {sample: reason for own in entries for sample, reason in own["left_out"].items()},
        "frame": first["frame"] | {"candidates": _union(own["frame"]["candidates"] for own in entries)},
        **{name: [item for own in entries for item in own[name]] for name in _BY_CONTRAST if name in first},
        **{name: _union(own[name] for own in entries) for name in _UNIONS},
    }
    if "shift" in first:
        rows = [name for name in first["shift"] if name != "step"]
        entry["shift"] = {name: np.concatenate([own["shift"][name] for own in entries]) for name in rows}
    return entry


def _union(lists: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(item for own in lists for item in own))
