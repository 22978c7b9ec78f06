"""What the page shows of a test of the community, of clades or of sets."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from scsign import get, pl
from scsign._data.container import in_memory
from scsign._design.words import contrast_name, describe_design
from scsign._infer.result import TESTED
from scsign._many.clades import CladeTest
from scsign._many.community import COMPOSITION, DISPERSION, RICHNESS, SHANNON, CommunityTest
from scsign._messages import holding_warnings
from scsign._report import answer
from scsign._report.analysis import Analysis
from scsign._report.call import python_call
from scsign._report.doubts import doubts
from scsign._report.figures import Picture, picture
from scsign._taxonomy.taxa import shown_taxonomy
from scsign._types import Container
from scsign.pl._community import Community, evidence_of
from scsign.pl._composition import draw_composition

_MOST_CONTRASTS, _MOST_PICTURES = 12, 3
_ROWS = {RICHNESS: "Richness", SHANNON: "Shannon diversity", DISPERSION: "The spread of the samples (dispersion)"}


@dataclass(frozen=True)
class Finding:
    """Of one contrast in the community. Each of `lines` has a direction, which is empty unless it is a hit."""

    headline: str
    lines: list[tuple[str, str]]


@dataclass(frozen=True)
class Overview:
    """For `page/overview.html`. The community has `findings`, and clades and sets have `outcomes`."""

    analysis: Analysis
    title: str
    question: str
    findings: list[Finding]
    outcomes: list[answer.Outcome]
    doubts: list[str]
    pictures: list[Picture]
    methods: str
    call: str


def overview(analysis: Analysis) -> Overview:
    """It has no table, which is left to `get.results`."""
    test, place = (analysis.data, analysis.key), {"mod": analysis.mod}
    with holding_warnings():
        words = {"methods": get.methods_text(*test, **place), "call": python_call(analysis)}
        if analysis.method is CommunityTest:
            return _community(analysis, Community.find(*test, **place), words)
    title, plot = ("Taxa at every rank", pl.clades) if analysis.method is CladeTest else ("Sets of features", pl.forest)
    leading = analysis.leading_contrasts(_MOST_PICTURES)
    drawn = [index for index in leading if analysis.tally["hits"][index]] or leading[:1]
    names = [contrast_name(analysis.entry, index) for index in drawn]
    pictures = [picture(f"{title}: {name}", plot, *test, **place, group=name) for name in names]
    question, outcomes = answer.question(analysis), answer.outcomes(analysis)
    return Overview(analysis, title, question, [], outcomes, doubts(analysis, None), pictures, **words)


def tested_composition(data: Container, key: str, *, mod: str | None) -> Any:
    """`pl.composition` of the samples and groups of a test of the community."""
    test = Community.find(data, key, mod)
    return draw_composition(test.adata, test.grouping, test.entry["params"]["layer"], test.entry["scale"])


def _community(analysis: Analysis, test: Community, words: dict[str, str]) -> Overview:
    is_of_taxa = shown_taxonomy(in_memory(test.adata.var)) is not None
    plots = [
        *[("The most abundant taxa in each sample", tested_composition)] * is_of_taxa,
        ("The samples on two principal coordinates", pl.ordination),
        ("Richness and Shannon diversity", pl.diversity),
    ]
    pictures = [picture(text, plot, analysis.data, analysis.key, mod=analysis.mod) for text, plot in plots]
    shown = analysis.leading_contrasts(_MOST_CONTRASTS)
    findings = [_finding(analysis, index, test.contrasts[index].results) for index in shown]
    spread = [
        f"In {analysis.contrast(index)}, the samples also differ in their spread. That may be part or all of the "
        "difference in composition."
        for index in shown
        if test.contrasts[index].results["significant"][[COMPOSITION, DISPERSION]].all()
    ]
    question = " ".join(describe_design(analysis.entry))
    if len(shown) < analysis.n_contrasts:
        question += f" Of the {analysis.n_contrasts} comparisons, these differ in the most respects."
    return Overview(
        analysis, "The community", question, findings, [], spread + doubts(analysis, None), pictures, **words
    )


def _finding(analysis: Analysis, index: int, results: pd.DataFrame) -> Finding:
    entry, whole = analysis.entry, results.loc[COMPOSITION]
    verdict = "differs" if whole["significant"] else "does not clearly differ"
    size = (
        f"This comparison explains {whole['r2']:.1%} of the variation between its samples (PERMANOVA's R², with "
        f"p = {whole['permanova_pvalue']:.2g})."
    )
    lines, plain = [("", size)], "unadjusted " * bool(entry["params"]["covariates"])
    for row, name in _ROWS.items():
        own = results.loc[row]
        if own["status"] != TESTED:
            lines.append(("", f"{name} could not be tested ({own['status']})."))
            continue
        side = int(own["estimate"] < 0)
        change = f"is {answer.directions(analysis.worded(index), index)[side]}"
        means = f"{plain}means of {own['mean_group']:.4g} and {own['mean_reference']:.4g}, "
        means *= row != DISPERSION and not entry["continuous"] and entry["params"]["interaction"] is None
        text = (
            f"{name} {change if own['significant'] else 'does not clearly differ'} ({means}{evidence_of(own, entry)})."
        )
        lines.append((("up", "down")[side] if own["significant"] else "", text))
    return Finding(f"{analysis.contrast(index)}: the composition {verdict} ({evidence_of(whole, entry)})", lines)
