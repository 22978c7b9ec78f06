"""A design as it is stored, and in words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from scsign._design.contrasts import Contrast, read_contrasts
from scsign._design.kinds import CONTRASTS, CURVE, GROUPS, NUMBER, PAIRWISE, REST, SCREEN, TREND, VARIABLES
from scsign._messages import counted, joined
from scsign._types import Entry, as_list

if TYPE_CHECKING:
    from scsign._design.plan import Plan

LOG_SHARE = "log2 share"
MOST_NAMED = 8


def record_design(plan: "Plan") -> Entry:
    """The part of a stored entry that the other functions here read."""
    question, references = plan.question, [own.reference for own in plan.contrasts]
    return {
        "design": question.kind,
        "continuous": question.levels is None,
        "levels": question.levels and list(question.levels),
        "reference": None if question.kind in (PAIRWISE, CONTRASTS) else references[0],
        "groups": [own.group for own in plan.contrasts],
        "references": references,
        "steps": [own.design.span for own in plan.contrasts],
        "sums_differences": [own.sums_differences for own in plan.contrasts],
        "pooled": plan.pooled,
        "visits": question.visits and list(question.visits),
        "followed_to": question.visits and [own.visit for own in plan.contrasts],
    }


def record_screen(plans: Sequence["Plan"]) -> Entry:
    """The same for a screen, with one plan an exposure."""
    contrasts = [(plan, own) for plan in plans for own in plan.contrasts]
    return {
        "design": SCREEN,
        "exposures": [str(plan.columns.exposure.name) for plan, _ in contrasts],
        "numeric": [plan.question.levels is None for plan, _ in contrasts],
        "steps": [own.design.span for _, own in contrasts],
        "groups": [own.group for _, own in contrasts],
        "references": [own.reference for _, own in contrasts],
        "visits": None,
    }


def is_screen(entry: Entry) -> bool:
    """Also once `as_single` has narrowed it."""
    return "exposures" in entry


def has_several_columns(entry: Entry) -> bool:
    """Whether its contrasts may belong to different tested columns."""
    return is_screen(entry) or VARIABLES in entry


def as_single(entry: Entry, index: int) -> Entry:
    """The entry of several tested columns as if it had only that of this contrast, which keeps its index."""
    if entry["design"] == VARIABLES:
        own = next(own for own in entry["questions"].values() if own["params"]["groupby"] == entry[VARIABLES][index])
        return entry | own | {"params": entry["params"] | own["params"]}
    if entry["design"] != SCREEN:
        return entry
    numeric = entry["numeric"][index]
    return entry | {
        "params": entry["params"] | {"groupby": entry["exposures"][index]},
        "design": NUMBER if numeric else GROUPS,
        "continuous": numeric,
        "levels": None if numeric else [entry["references"][index], entry["groups"][index]],
    }


def tested_columns(entry: Entry) -> list[str]:
    """Of several: that of each contrast. Otherwise none."""
    return list(entry.get("exposures") or entry.get(VARIABLES) or [])


def first_contrasts(entry: Entry) -> list[int]:
    """Of each tested column."""
    names = tested_columns(entry) or [""]
    return [names.index(name) for name in dict.fromkeys(names)]


def chosen_contrast(entry: Entry, index: int) -> Contrast | None:
    """With its name and weights, if the contrasts were chosen."""
    if entry["design"] != CONTRASTS:
        return None
    return read_contrasts(entry["params"][CONTRASTS])[index // (len(entry["visits"]) - 1 if entry["visits"] else 1)]


def step_of(entry: Entry, index: int) -> float:
    """How many of an effect's units a contrast's shift is for."""
    return float(entry["steps"][index] if entry.get("steps") else entry["shift"]["step"])


def exposure_name(entry: Entry, argument: str = "groupby") -> str:
    """The tested column, or that of an interaction, in the form in which it entered."""
    name = entry["params"][argument]
    return f"{LOG_SHARE} of {name}" if name in entry["log_shares"] else name


def slope(entry: Entry) -> str:
    """What the effect of a tested column is per, unless it lies between two groups."""
    name = exposure_name(entry)
    return {NUMBER: f"per unit of {name}", TREND: f"per step of {name}", CURVE: f"curve over {name}"}.get(
        entry["design"], ""
    )


def effect_units(entry: Entry) -> list[str]:
    """What an effect is per: the tested column, that of an interaction, both or neither."""
    units = [slope(entry)] * is_directed(entry)
    if entry["params"]["interaction"] is not None and entry["visits"] is None:
        units.append(f"per unit of {exposure_name(entry, 'interaction')}")
    return list(filter(None, units))


def change(entry: Entry, index: int) -> str:
    """The change that a contrast of an interaction compares; empty for any other."""
    if entry["params"]["interaction"] is None:
        return ""
    name = exposure_name(entry, "interaction")
    if entry["visits"] is None:
        return f"change per unit of {name}"
    return f"change over {name} from {entry['visits'][0]} to {entry['followed_to'][index]}"


def contrast_name(entry: Entry, index: int) -> str:
    """What was compared."""
    entry = as_single(entry, index)
    column, chosen = f"{entry['params']['groupby']}: " * has_several_columns(entry), chosen_contrast(entry, index)
    pair = f"{column}{entry['groups'][index]} vs {entry['references'][index]}"
    compared = slope(entry) or (chosen.name if chosen else pair)
    compared += f" ({' < '.join(entry['levels'])})" if entry["design"] == TREND else ""
    return ", ".join(filter(None, [compared, change(entry, index)]))


def contrast_labels(entry: Entry) -> list[str]:
    """A few words for each contrast, which tell it from the others."""
    labels, references = entry["groups"], entry["references"]
    if entry["design"] == CONTRASTS or VARIABLES in entry:
        return [contrast_name(entry, index).removeprefix("per unit of ") for index in range(len(labels))]
    if len(set(references)) > 1:
        labels = [f"{group} vs {reference}" for group, reference in zip(labels, references, strict=True)]
    if entry["visits"] is not None and len(entry["visits"]) > 2:
        labels = [f"{label} at {visit}" for label, visit in zip(labels, entry["followed_to"], strict=True)]
    return list(labels)


def is_directed(entry: Entry) -> bool:
    """Whether an effect has a sign."""
    return bool(entry["design"] != CURVE)


def higher_in(entry: Entry, index: int) -> dict[int, str]:
    """The level that each sign of an effect points to."""
    return {1: entry["groups"][index], -1: entry["references"][index]} if is_directed(entry) else {}


def matched_across(entry: Entry) -> str:
    """Where depth was made equal."""
    params = entry["params"]
    if entry["design"] == VARIABLES:
        return "for each variable on its own"
    if params["interaction"] is not None:
        return f"across {params['groupby']} and {params['interaction']}"
    return f"along {params['groupby']}" if entry["continuous"] else "between the groups"


def corrected_over(entry: Entry) -> str:
    """What follows "the tested features"."""
    if len(entry["groups"]) == 1:
        return ""
    if entry["design"] == SCREEN:
        return " of all exposures together"
    return " of all contrasts together" if entry["design"] == PAIRWISE else " of each contrast"


def describe_design(entry: Entry) -> list[str]:
    """The sentences of a methods paragraph that say what was compared, and in which samples."""
    params, subjects = entry["params"], as_list(entry["params"]["subject"])
    adjusted = f", adjusting for {joined(params['covariates'])}" if params["covariates"] else ""
    tests = [as_single(entry, index) for index in first_contrasts(entry)] if VARIABLES in entry else [entry]
    sentences = [f"{_comparison(own)}{adjusted * (own is entry)}." for own in tests] + _interaction(entry)
    if VARIABLES in entry:
        others = ["the others"] * bool(params["groupby"][1:]) + params["covariates"]
        sentences += [f"Each variable was adjusted for {joined(others)}."] * bool(others)
    if least := params["min_log2fc"]:
        sentences.append(f"The null hypothesis was an absolute log2 fold change of at most {least:g}.")
    if names := entry["log_shares"]:
        names = joined(names) if len(names) <= MOST_NAMED else f"{len(names):,} features"
        sentences.append(f"We took {names} as a log2 share of the library, with zeros at half the smallest share.")
    if names := entry["as_levels"]:
        sentences.append(f"Each value of {joined(names)} was adjusted for as a level of its own.")
    if entry["curved_covariates"]:
        sentences.append(f"The adjustment for {joined(entry['curved_covariates'])} included a polynomial in its ranks.")
    if subjects:
        nested = f", with {joined(subjects[1:])} nested in them" * bool(subjects[1:])
        sentences.append(
            f"The samples came from {entry['n_subjects']} subjects ({subjects[0]}), which were taken as the "
            f"independent units{nested}."
        )
    if reasons := entry["left_out"]["reasons"]:
        counts = "; ".join(f"{reason}: {reasons.count(reason)}" for reason in dict.fromkeys(reasons))
        sentences.append(f"We left out {counted(len(reasons), 'further sample')} ({counts}).")
    if (any(own["design"] == NUMBER for own in tests) or any(entry.get("numeric", ()))) and not params["published"]:
        sentences.append(f"{_outliers(entry, 'exposure')}.")
    return sentences


def _outliers(entry: Entry, name: str) -> str:
    if entry["format_version"] < 8:
        return f"Any {name} beyond Tukey's outer fences was set to them"
    return f"Any {name} beyond both Tukey's outer fences and the outer deciles was winsorized, unless it was shared"


def _comparison(entry: Entry) -> str:
    if entry["design"] == SCREEN:
        return _screened(entry)
    design, name, sizes = entry["design"], entry["params"]["groupby"], entry["group_sizes"]
    if entry["continuous"]:
        form = "as a continuous exposure" if design == NUMBER else "as a cubic polynomial in its ranks"
        return (
            f"We tested {'the ' * (name in entry['log_shares'])}{exposure_name(entry)} {form} in {sum(sizes)} samples"
        )
    levels = [f"{level} (n = {size})" for level, size in zip(entry["levels"], sizes, strict=True)]
    if design == CONTRASTS:
        tested = joined([_in_full(own) for own in read_contrasts(entry["params"][CONTRASTS])])
        return f"Samples were grouped by {name} into {joined(levels)}, and we tested {tested}"
    chosen = [own for own, level in zip(levels, entry["levels"], strict=True) if level in entry["groups"]]
    compared = {
        GROUPS: f"compared {joined(levels[1:])}{' each' * bool(levels[2:])} with {levels[0]}",
        PAIRWISE: f"compared every pair of {joined(levels)}",
        REST: f"compared {joined(chosen)}{' each' * bool(chosen[1:])} with all others of the {sum(sizes)} samples",
        TREND: f"tested for a trend in equal steps over {joined(levels)}",
    }
    return f"Samples were grouped by {name}, and we {compared[design]}"


def _in_full(contrast: Contrast) -> str:
    if contrast.is_plain:
        return contrast.name
    terms = [f"{'+' if weight > 0 else '−'} {abs(weight):.3g} × {level}" for level, weight in contrast.weights.items()]
    return f"{contrast.name} ({' '.join(terms).removeprefix('+ ')})"


def _screened(entry: Entry) -> str:
    names, asked = list(dict.fromkeys(entry["exposures"])), entry["params"]["exposures"]
    source = joined(names) if len(names) <= MOST_NAMED else f"the features of {asked}" * isinstance(asked, str)
    return (
        f"We tested each feature against {counted(len(names), 'exposure')}{f' ({source})' * bool(source)}, one at a "
        f"time and in those of the {entry['n_samples']} samples that had it"
    )


def _interaction(entry: Entry) -> list[str]:
    if (name := entry["params"]["interaction"]) is None:
        return []
    visits = entry["visits"]
    over = f"per unit of {name}" if visits is None else f"over {name} from {visits[0]} to {joined(visits[1:])}"
    sentences = [
        f"What we compared was the fold change {over}, that is, the interaction. Each feature's two main effects were "
        "first undone, so that they could not pass for one."
    ]
    if entry["params"]["covariates"]:
        sentences.append("Each covariate was allowed to alter that change.")
    if visits is None and not entry["params"]["subject"]:
        sentences.append(f"{_outliers(entry, name)}.")
    return sentences
