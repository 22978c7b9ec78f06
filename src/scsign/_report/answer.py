"""The answer in words."""

from dataclasses import dataclass

from scsign._design.kinds import CURVE, TREND
from scsign._design.words import corrected_over, describe_design, is_screen
from scsign._messages import counted
from scsign._methods.phrases import percent
from scsign._report.analysis import Analysis
from scsign._types import Entry
from scsign.pl._contrasts import is_bare
from scsign.pl._italics import pieces

_MOST_CONTRASTS, _MOST_EXPOSURES, _MOST_NAMES = 12, 6, 5


@dataclass(frozen=True)
class Side:
    """The hits of one direction."""

    direction: str
    count: int
    words: str
    names: list[list[str]]
    """Each in pieces, every second of which is italic."""


@dataclass(frozen=True)
class Outcome:
    """Of one contrast."""

    contrast: str
    tested: int
    hits: int
    sides: list[Side]


def question(analysis: Analysis) -> str:
    """What was compared, in which samples, and how."""
    entry, name = analysis.entry, analysis.method.citation(analysis.params).partition(" (")[0]
    where = ""
    if "cohorts" in entry:
        where = f", run in each of {counted(len(set(entry['cohorts']['names'])), 'cohort')} and pooled"
    sentences = [*describe_design(entry), f"The method was {name}{where}."]
    if analysis.params.get("frame") == "total":
        sentences.append(
            f"Changes are in {'absolute abundance' if analysis.params['load'] else 'the share of the library'}."
        )
    return " ".join(sentences)


def outcomes(analysis: Analysis) -> list[Outcome]:
    """Of many contrasts, only those with the most hits."""
    hits, found = analysis.results[analysis.results["significant"]], []
    for index in analysis.leading_contrasts(_MOST_EXPOSURES if is_screen(analysis.entry) else _MOST_CONTRASTS):
        tally, own = analysis.tally.loc[index], hits[analysis.places(hits)[0] == index]
        falls = (own["estimate"] < 0) & bool(tally["down"])
        leaders = {"up": own["feature"][~falls], "down": own["feature"][falls]}
        sides = [
            Side(side, tally[side], words, list(map(pieces, analysis.names(leaders[side].tolist()[:_MOST_NAMES]))))
            for side, words in zip(leaders, directions(analysis.worded(index), index), strict=False)
        ]
        found.append(Outcome(analysis.contrast(index), tally["tested"], tally["hits"], sides))
    return found


def directions(entry: Entry, index: int) -> list[str]:
    """What a positive effect means, and a negative one. A curve has no sign."""
    name, group = entry["params"]["groupby"], entry["groups"][index]
    if entry["design"] == CURVE:
        return [f"varying with {name}"]
    words, place = ("higher", "lower"), f"in {level_name(name, group)}"
    if entry["continuous"] or entry["design"] == TREND:
        words, place = (
            ("rising", "falling"),
            f"as {name} rises" if entry["continuous"] else f"towards {level_name(name, group)}",
        )
    if entry["params"]["interaction"] is not None:
        words = "rising more (or falling less)", "rising less (or falling more)"
    elif entry["params"].get("sign") == "presence":
        words = "seen more often", "seen less often"
    return [f"{word} {place}" for word in words]


def level_name(column: str, level: str) -> str:
    """With its column, if it means nothing without."""
    return f"{column} {level}" if is_bare(level) else level


def meaning_of_a_hit(analysis: Analysis) -> str:
    """For a reader who does not know the method."""
    alpha, several = analysis.params["alpha"], analysis.n_contrasts > 1
    if not analysis.method.has_pvalues:
        return "A hit of ANCOM is a feature whose ratio to most other features differs. W counts those ratios."
    family = " of each comparison" if several and corrected_over(analysis.entry) == " of each contrast" else ""
    promise = f"false hits, on average, under {percent(alpha)} of the hits{family}"
    if analysis.params["correction"] in ("holm", "bonferroni"):
        promise = f"the chance that any hit{family} is false under {percent(alpha)}"
    least = analysis.params["min_log2fc"]
    size = f" A hit counts as false unless its true change is more than {2**least:.3g}-fold." if least else ""
    return f"A hit has q < {alpha:g}. That aims to keep {promise}.{size} A feature that is no hit may still differ."
