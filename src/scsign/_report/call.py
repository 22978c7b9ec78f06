"""The Python call that repeats a stored test."""

import inspect
from collections.abc import Callable
from typing import Any

from scsign import tl
from scsign._report.analysis import Analysis
from scsign._types import Entry

_WIDTH = 88


def python_call(analysis: Analysis) -> str:
    """It leaves out the arguments that have their defaults."""
    name, place = "adata" if analysis.mod is None else "mdata", {"mod": analysis.mod}
    lines = [_call(getattr(tl, analysis.entry["method"]), name, analysis.params | place | {"key_added": analysis.key})]
    if (check := analysis.entry.get("null_check")) is not None:
        lines.append(_call(tl.null_check, name, check | place | {"key": analysis.key}))
    return "\n".join(["import scsign as ss", "", *lines])


def _call(function: Callable[..., Any], data: str, values: Entry) -> str:
    words = [data] + [
        f"{name}={values[name]!r}"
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
