"""The sign test's part of a methods paragraph."""

from collections.abc import Mapping
from typing import Any

from scsign._counts.scales import AMOUNTS
from scsign._design.words import is_directed, slope
from scsign._messages import counted
from scsign._methods.base import FEATURES, Record
from scsign._methods.framed import describe_frame
from scsign._methods.phrases import decision, depth_matching, fold_change_tests, mean_ratios, repeated_samples
from scsign._types import Entry


def sentences(record: Record, tested: str = FEATURES) -> list[str]:
    """The frame, the model and the decision."""
    entry = record.entry
    changes = mean_ratios(entry) or ["Fold changes and their 95% intervals were found by inverting those tests."]
    return [
        describe_frame(record),
        *_model(entry),
        *changes * record.has_fold_changes,
        *fold_change_tests(entry),
        decision(entry, tested=tested),
    ]


def model_name(params: Mapping[str, Any]) -> str:
    """What the log odds are from."""
    if params["sign"] == "r":
        return "a probabilistic index model (Thas et al. 2012, J R Stat Soc B 74:623)"
    if params["sign"] == "presence":
        return "a logistic regression of whether the feature was seen"
    firth = ", with Firth's correction (Firth 1993, Biometrika 80:27)" * params["published"]
    return f"a logistic regression of whether a sample lies above the feature's median{firth}"


def _model(entry: Entry) -> list[str]:
    params, model = entry["params"], model_name(entry["params"])
    published, has_frame = params["published"], entry["frame"]["method"] != "none"
    estimator = {"ri": "regression imputation"}.get(params["estimator"], params["estimator"])
    scale = " ".join(filter(None, ["log odds", slope(entry)]))
    sentences = [f"Effects are {scale} from {model}, by the {estimator} estimator."]
    if not is_directed(entry):
        sentences = ["Effects are log odds between the highest and the lowest point of the fitted curve."]
    if params["interaction"] is not None and not has_frame and entry["scale"] not in AMOUNTS:
        sentences.append("The values were taken to be logarithms, so that equal changes are equal differences.")
    if published:
        if has_frame and params["estimator"] != "marginal":
            sentences.append("Library size, where it varied, entered the model as a covariate.")
        bootstrap = f", with the variance from {params['n_bootstrap']} bootstrap samples" * bool(params["n_bootstrap"])
        return [*sentences, f"P-values come from two-sided Wald tests{bootstrap}."]
    if has_frame:
        sentences.append(depth_matching(entry))
    sentences += repeated_samples(entry)
    if most := max(entry.get("n_factors", [0])):  # up to format version 6
        factors = "up to " * (min(entry["n_factors"]) < most) + counted(most, "latent factor")
        sentences.append(f"Variation that the features share was removed with {factors}.")
    return [*sentences, f"P-values come from {'two-sided' if is_directed(entry) else 'joint'} score tests."]
