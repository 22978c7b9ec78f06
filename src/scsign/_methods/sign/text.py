"""The sign test's part of a methods paragraph."""

from math import isfinite

from scsign._counts.scales import ABUNDANCES
from scsign._design.words import contrast_labels, is_directed, slope
from scsign._messages import counted, joined
from scsign._methods.base import Record
from scsign._methods.phrases import decision, depth_matching
from scsign._types import Entry

_FRAMES = {
    "stable": "chosen from the data as common features that move together",
    "rionorm2": "chosen by RioNorm2 (Ma, Luo and Jiang 2020, Bioinformatics 36:3959)",
    "given": "specified beforehand",
}
_UNITS = {
    "within": "compared within subjects",
    "changes": "reduced to each subject's change",
    "between": "averaged within subjects",
    "mixed": "compared within the subjects whose exposure varied and averaged within the others",
}


def sentences(record: Record) -> list[str]:
    """The frame, the model and the decision."""
    inverted = ["Fold changes and their 95% intervals were found by inverting those tests."] * record.has_fold_changes
    return [_frame(record), *_model(record.entry), *inverted, decision(record.entry)]


def _frame(record: Record) -> str:
    entry, params, rule = record.entry, record.entry["params"], str(record.frame_rule)
    if params["load"] is not None:
        return f"Each feature's share of the library was multiplied by the measured load ({params['load']})."
    if rule == "none":
        return "Values were compared as they are, without a reference frame."
    if rule == "total":
        return "Each feature was divided by the library size."
    if "curve_shift" in entry:
        common = counted(len(entry["frame"]["candidates"]), "common feature")
        return (
            f"Each feature was divided by a reference frame built from {common}. "
            "Results were averaged over the posterior of the unchanged features' shift along each polynomial, whose "
            f"prior standard deviation was {params['shift_sd']:g}."
        )
    if "shift" in entry:
        return _shift(entry)
    size = "features" if record.n_members is None else counted(record.n_members, "feature")
    level = "the median of " if params["published"] else ""
    own = "" if rule == "stable" and not params["published"] else "; its members were not tested"
    return f"Each feature was divided by {level}a reference frame of {size}, {_FRAMES[rule]}{own}."


def _shift(entry: Entry) -> str:
    shift = entry["shift"]
    found = [
        f"{median:.2f} ({low:.2f} to {high:.2f})" + f" for {group}" * (len(entry["groups"]) > 1)
        for group, median, low, high in zip(
            contrast_labels(entry), shift["median"], shift["low"], shift["high"], strict=True
        )
    ]
    step = f" per {shift['step']:.3g} units of the exposure" * (shift["step"] != 1)
    rivals = " The counts also allowed a second, clearly different shift." * any(map(isfinite, shift["rival"]))
    common = counted(len(entry["frame"]["candidates"]), "common feature")
    return (
        f"Each feature was divided by a reference frame built from {common}. The natural log shift of the unchanged "
        f"features against the library total{step} had a prior standard deviation of {entry['params']['shift_sd']:g}. "
        f"Results were averaged over its posterior, whose median (95% interval) was {joined(found)}.{rivals}"
    )


def _model(entry: Entry) -> list[str]:
    params = entry["params"]
    published, has_frame = params["published"], entry["frame"]["method"] != "none"
    if params["sign"] == "r":
        model = "a probabilistic index model (Thas et al. 2012, J R Stat Soc B 74:623)"
    elif params["sign"] == "presence":
        model = "a logistic regression of whether the feature was seen"
    else:
        model = "a logistic regression of whether a sample lies above the feature's median"
        model += ", with Firth's correction (Firth 1993, Biometrika 80:27)" * published
    estimator = {"ri": "regression imputation"}.get(params["estimator"], params["estimator"])
    scale = " ".join(filter(None, ["log odds", slope(entry)]))
    sentences = [f"Effects are {scale} from {model}, by the {estimator} estimator."]
    if not is_directed(entry):
        sentences = ["Effects are log odds between the highest and the lowest point of the fitted curve."]
    if params["interaction"] is not None and not has_frame and entry["scale"] not in ABUNDANCES:
        sentences.append("The values were taken to be logarithms, so that equal changes are equal differences.")
    if published:
        if has_frame and params["estimator"] != "marginal":
            sentences.append("Library size, where it varied, entered the model as a covariate.")
        bootstrap = f", with the variance from {params['n_bootstrap']} bootstrap samples" * bool(params["n_bootstrap"])
        return [*sentences, f"P-values come from two-sided Wald tests{bootstrap}."]
    if has_frame:
        sentences.append(depth_matching(entry))
    if repeated := [_UNITS[kind] for kind in dict.fromkeys(entry["units"]) if kind in _UNITS]:
        sentences.append(f"Repeated samples were {' or, depending on the contrast, '.join(repeated)}.")
    if most := max(entry["n_factors"]):
        factors = "up to " * (min(entry["n_factors"]) < most) + counted(most, "latent factor")
        sentences.append(f"Variation that the features share was removed with {factors}.")
    return [*sentences, f"P-values come from {'two-sided' if is_directed(entry) else 'joint'} score tests."]
