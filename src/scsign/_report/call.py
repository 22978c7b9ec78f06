"""The Python call that repeats a stored test."""

import inspect
from collections.abc import Callable
from typing import Any

from scsign import tl
from scsign._design.contrasts import read_contrasts
from scsign._report.analysis import Analysis
from scsign._types import Entry

_WIDTH = 88


def python_call(analysis: Analysis) -> str:
    """It leaves out the arguments that have their defaults."""
    name, place = "adata" if analysis.mod is None else "mdata", {"mod": analysis.mod}
    arguments = _as_typed(analysis.params) | place | {"key_added": analysis.key}
    lines = [_call(getattr(tl, analysis.entry["method"]), name, arguments)]
    if (check := analysis.entry.get("null_check")) is not None:
        lines.append(_call(tl.null_check, name, check | place | {"key": analysis.key}))
    return "\n".join(["import scsign as ss", "", *lines])


def _as_typed(params: Entry) -> Entry:
    """With dicts again, where lists were stored."""
    if isinstance(params.get("groupby"), list):
        named = {name: level for name, level in zip(params["groupby"], params["reference"], strict=True) if level}
        return params | {"reference": named or None}
    if params.get("contrasts") is None:
        return params
    return params | {"contrasts": {own.name: own.weights for own in read_contrasts(params["contrasts"])}}


def _call(function: Callable[..., Any], data: str, values: Entry) -> str:
    """A table that was passed is not stored, so its argument's name stands for it."""
    words = [data] + [
        f"{name}={name if values[name] is None and parameter.default is parameter.empty else repr(values[name])}"
        for name, parameter in inspect.signature(function).parameters.items()
        if name in values
        and values[name] != (list(parameter.default) if parameter.default == () else parameter.default)
    ]
    line = f"ss.tl.{function.__name__}({', '.join(words)})"
    return (
        line
        if len(line) <= _WIDTH
        else "\n    ".join([f"ss.tl.{function.__name__}(", *(f"{own}," for own in words)]) + "\n)"
    )
