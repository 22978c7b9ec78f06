"""Sentences that the methods' paragraphs share."""

from scsign._counts.scales import INTENSITY
from scsign._design.words import corrected_over, matched_across
from scsign._types import Entry

CORRECTIONS = {
    "benjamini-hochberg": "the Benjamini-Hochberg procedure (Benjamini and Hochberg 1995, J R Stat Soc B 57:289)",
    "benjamini-yekutieli": "the Benjamini-Yekutieli procedure (Benjamini and Yekutieli 2001, Ann Stat 29:1165)",
    "holm": "Holm's procedure (Holm 1979, Scand J Stat 6:65)",
    "bonferroni": "the Bonferroni correction",
}
_UNITS = {
    "within": "compared within subjects",
    "changes": "reduced to each subject's change",
    "between": "averaged within subjects",
    "mixed": "compared within the subjects whose exposure varied and averaged within the others",
}


def censoring(entry: Entry) -> str:
    """What became of the gaps among amounts that are no reads."""
    gaps = "Zeros" if entry["params"]["missing"] == "omit" else "Gaps"
    return (
        f"{gaps} were treated as censored under a detection limit that was learnt from all features, and nothing was "
        "imputed. Effects came from the observed values, with a correction for the missing ones (Heckman 1979, "
        "Econometrica 47:153), or from the shares of gaps where those were the stronger evidence, as for a feature "
        "that one group lacked."
    )


def intensities(entry: Entry) -> list[str]:
    """What the table was taken for, if for intensities."""
    if entry["scale"] != INTENSITY:
        return []
    logs = f", given as logarithms to base {entry['logarithm']['base']:.4g}" if entry["logarithm"] else ""
    reading = f"The values were taken as intensities{logs}, with zeros and missing values meaning not detected."
    omitted = "Each feature was tested in the samples in which it was detected."
    return [reading, omitted if entry["params"]["missing"] == "omit" else censoring(entry)]


def depth_matching(entry: Entry) -> str:
    """For the default form of any method."""
    if entry["scale"] == INTENSITY:
        return "No depth was matched."
    floor = entry["detection_floor"]
    censored = f", with counts below the table's detection limit of {floor} taken as zero" * (floor > 1)
    return f"Sequencing depth was matched {matched_across(entry)}{censored}."


def repeated_samples(entry: Entry) -> list[str]:
    """A sentence on the rows that subjects were reduced to, if there were any."""
    ways = [_UNITS[kind] for kind in dict.fromkeys(entry["units"]) if kind in _UNITS]
    return [f"Repeated samples were {' or, depending on the contrast, '.join(ways)}."] * bool(ways)


def inverted_tests(entry: Entry) -> bool:
    """Whether results were saved when they were averaged over the shift, and fold changes came from the tests."""
    return bool(entry["format_version"] < 7)


def mean_ratios(entry: Entry, reference: str = "") -> list[str]:
    """A sentence on the fold changes, if they are ratios of means."""
    kind = "ratios of winsorized means" if entry["scale"] != INTENSITY else "differences in mean log2"
    sentence = (
        f"Fold changes are {kind}{reference}, with 95% intervals from a sandwich variance. Those "
        "of significant features were cut at zero on the side of the test, and an interval was extended to zero if "
        "the test did not exclude that."
    )
    if entry["params"].get("min_log2fc"):
        sentence = sentence.replace("extended to zero", "extended to the threshold")
    if "log2fc_shrunk" in entry.get("columns", ()):
        sentence += (
            " Shrunken fold changes are posterior means under a normal mixture that was fitted to all features "
            "(Stephens 2017, Biostatistics 18:275)."
        )
    return [] if inverted_tests(entry) or entry["params"]["published"] else [sentence]


def fold_change_tests(entry: Entry, *, linear: bool = False) -> list[str]:
    """Sentences on what p-values asked of the fold changes. A `linear` test is one of the fold change already."""
    treat = "as in TREAT (McCarthy and Smyth 2009, Bioinformatics 25:765)"
    if entry["params"]["min_log2fc"]:
        also = "" if linear else ", and the larger of the two p-values was kept"
        return [f"The fold change was tested against that threshold {treat}{also}."]
    sentence = (
        "Where a contrast rested on more than two levels, its fold change was tested too, and the larger p-value kept."
    )
    return [sentence] * (any(entry.get("sums_differences", ())) and not linear)


def decision(entry: Entry, where: str = "", tested: str = "features") -> str:
    """The correction and the level."""
    params = entry["params"]
    scope = corrected_over(entry) + where
    return (
        f"P-values were adjusted over the tested {tested}{scope} by {CORRECTIONS[params['correction']]}, and "
        f"adjusted values below {params['alpha']:g} were called significant."
    )


def percent(share: float) -> str:
    """As in "5%"."""
    return f"{100 * share:g}%"
