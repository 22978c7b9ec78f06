"""Chosen comparisons among the levels of a column: pairs, and weighted sums."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import isfinite
from typing import Any

from scsign._design.columns import label
from scsign._messages import either, named

_ROUNDING = 0.011  # of the weights' sum, so that thirds may be typed as 0.33


@dataclass(frozen=True)
class Contrast:
    """A weighted sum of the levels' means. The weights sum to 0, and none is 0."""

    name: str
    weights: dict[str, float]

    @classmethod
    def of_pair(cls, group: str, reference: str) -> "Contrast":
        return cls(f"{group} vs {reference}", {reference: -1.0, group: 1.0})

    def side(self, sign: int) -> list[str]:
        """The levels whose weights have this sign."""
        return [level for level, weight in self.weights.items() if weight * sign > 0]

    @property
    def group(self) -> str:
        return " + ".join(self.side(1))

    @property
    def reference(self) -> str:
        return " + ".join(self.side(-1))

    @property
    def is_plain(self) -> bool:
        """Whether it is a pair without a name of its own."""
        return self == Contrast.of_pair(self.group, self.reference)

    @property
    def is_pair(self) -> bool:
        return sorted(self.weights.values()) == [-1, 1]


def read_contrasts(argument: Any) -> list[Contrast]:
    """From pairs, from weights by name, or from the rows of `as_rows`."""
    if isinstance(argument, Mapping):
        return _checked([_weighted(name, weights) for name, weights in argument.items()])
    rows = [list(row) if _is_list(row) else [] for row in argument] if _is_list(argument) else []
    if rows and all(len(row) == 2 for row in rows):
        if same := [group for group, reference in rows if label(group) == label(reference)]:
            raise ValueError(f"{named('contrasts')} compares {label(same[0])!r} with itself.")
        return _checked([Contrast.of_pair(label(group), label(reference)) for group, reference in rows])
    if not rows or not all(len(row) == 3 and isinstance(row[2], str) for row in rows):
        raise _malformed()
    weights: dict[str, dict[str, Any]] = {}
    for name, level, weight in rows:
        weights.setdefault(str(name), {})[level] = weight
    return read_contrasts(weights)


def as_rows(contrasts: Iterable[Contrast]) -> list[list[str]]:
    """Rows of a name, a level and its weight. A saved dict would lose its order, and could not hold a slash."""
    return [[own.name, level, repr(weight)] for own in contrasts for level, weight in own.weights.items()]


def _weighted(name: object, given: Any) -> Contrast:
    try:
        weights = {label(level): float(weight) for level, weight in given.items() if float(weight)}
    except (AttributeError, TypeError, ValueError):
        raise _malformed() from None
    higher, lower = (sum(sign * weight for weight in weights.values() if sign * weight > 0) for sign in (1, -1))
    if not (isfinite(higher + lower) and abs(higher - lower) < _ROUNDING * max(higher, lower)):
        raise ValueError(
            f"{named('contrasts')}: the weights of {label(name)!r} must sum to 0, and not all be 0, but those above 0 "
            f"sum to {higher:g} and those below it to {-lower:g}."
        )
    if abs(higher - lower) > 1e-12 * higher:
        total = max(higher, lower, key=lambda side: -abs(side - round(side)))
        weights = {level: weight * total / (higher if weight > 0 else lower) for level, weight in weights.items()}
    return Contrast(label(name), weights)


def _checked(contrasts: list[Contrast]) -> list[Contrast]:
    if not contrasts or not all(own.name.strip() for own in contrasts):
        raise _malformed()
    return list({own.name: own for own in contrasts}.values())


def _is_list(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping | set)


def _malformed() -> ValueError:
    return ValueError(
        either(
            "contrasts takes a list of (group, reference) pairs, such as [('a', 'b')], or weights by name, such as "
            "{'both': {'a': 0.5, 'b': 0.5, 'ctrl': -1}}.",
            "--contrasts takes a level and its reference, or a name and weights, as in both a=0.5 b=0.5 ctrl=-1. "
            "Repeat it for each contrast.",
        )
    )
