"""What should make a reader doubt an answer."""

from scipy.stats import binom

from scsign._design.words import contrast_name, is_screen
from scsign._messages import counted, listing
from scsign._methods.phrases import percent
from scsign._report.analysis import Analysis
from scsign._report.depth import Depth

_UNEQUAL_DEPTH = 2
_UNLIKELY = 0.05


def doubts(analysis: Analysis, depth: Depth | None) -> list[str]:
    """The test's own warnings, and what its stored results show besides."""
    entry, scarce = analysis.entry, analysis.too_few_cells
    unrecorded = "These results were saved without their warnings. Run the test again to see if there are any."
    published = (
        "The method ran in its published form, without scsign's guards against small groups, unequal depth and "
        "one-sided change. It may find more false hits than its level allows."
    )
    return [
        *([unrecorded] if entry["warnings"] is None else entry["warnings"]),
        *analysis.changes,
        *[f"Before the test, {counted(len(scarce), 'sample')} had too few cells: {listing(scarce, 10)}."]
        * bool(scarce),
        *[published] * analysis.params["published"],
        *_unequal_depth(analysis, depth),
        *_failed_null_checks(analysis),
    ]


def null_runs(analysis: Analysis) -> list[tuple[str, int]]:
    """Each family of tests, and in how many permutations it had a hit."""
    entry = analysis.entry
    runs = [sum(map(bool, hits)) for hits in zip(*entry.get("null_check", {}).get("hits", ()), strict=True)]
    return [
        ("all exposures" if is_screen(entry) else contrast_name(entry, index), own) for index, own in enumerate(runs)
    ]


def _unequal_depth(analysis: Analysis, depth: Depth | None) -> list[str]:
    if depth is None or depth.ratio < _UNEQUAL_DEPTH:
        return []
    consequence = "The test allowed for that, but it may mean that they were processed in different batches."
    if analysis.params["published"] or analysis.params.get("frame") == "none":
        consequence = "The test did not match depth, so a hit may only reflect that."
    return [f"The median depth differs {depth.ratio:.1f}-fold between {depth.extremes}. {consequence}"]


def _failed_null_checks(analysis: Analysis) -> list[str]:
    families, alpha = null_runs(analysis), analysis.params["alpha"]
    total = analysis.entry["null_check"]["n_permutations"] if families else 0
    return [
        f"With the labels shuffled, {runs} of {total} runs of {name} still had a hit, where about {percent(alpha)} "
        "should. The test finds too much in these data."
        for name, runs in families
        if binom.sf(runs - 1, total, alpha) < _UNLIKELY / len(families)
    ]
