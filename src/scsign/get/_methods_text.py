"""A stored test in words, for a paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from scsign._data.container import modality
from scsign._data.storage import exposure_name, load_entry, load_results
from scsign._data.stored import frame_of_test, tested_modalities
from scsign._infer.result import TESTED
from scsign._methods.ancom.ratios import DEFAULT_CUTOFF
from scsign._types import Container

Entry = dict[str, Any]

_METHODS = {
    "sign_test": "the {sign}-sign test (Kodalci and Thas 2023, PLoS ONE 18:e0292055)",
    "aldex2": "ALDEx2 (Fernandes et al. 2014, Microbiome 2:15)",
    "ancom": "ANCOM (Mandal et al. 2015, Microb Ecol Health Dis 26:27663)",
    "ancombc": "ANCOM-BC (Lin and Peddada 2020, Nat Commun 11:3514)",
}
_CORRECTIONS = {
    "benjamini-hochberg": "the Benjamini-Hochberg procedure (Benjamini and Hochberg 1995, J R Stat Soc B 57:289)",
    "benjamini-yekutieli": "the Benjamini-Yekutieli procedure (Benjamini and Yekutieli 2001, Ann Stat 29:1165)",
    "holm": "Holm's procedure (Holm 1979, Scand J Stat 6:65)",
    "bonferroni": "the Bonferroni correction",
}
_FRAMES = {
    "stable": "chosen from the data as common features that move together",
    "rionorm2": "chosen by RioNorm2 (Ma, Luo and Jiang 2020, Bioinformatics 36:3959)",
    "given": "specified beforehand",
}
_DENOMINATORS = {
    "unchanged": "the common features that appeared unchanged",
    "all": "all retained features (the centred log ratio)",
    "iqlr": "the features whose variance lies in the interquartile range",
    "lvha": "the features of low variance and high abundance",
    "zero": "the features seen in the sample's group",
}
_UNITS = {
    "within": "compared within subjects",
    "between": "averaged within subjects",
    "mixed": "compared within the subjects whose exposure varied and averaged within the others",
}


def methods_text(data: Container, key: str = "sign_test", *, mod: str | None = None) -> str:
    """A paragraph for a paper's methods section, written from the stored parameters and with citations.

    It covers the test and any null check. Add what came before, such as filtering or summing to a rank.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`.
    mod
        The modality of a MuData. By default, each modality that holds `key` gets a paragraph.

    Returns
    -------
    str
        Plain text.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", covariates=["age", "sex"])
    >>> ss.get.methods_text(adata).startswith("Differential abundance was tested with the R-sign test")
    True
    """
    return "\n\n".join(_paragraph(modality(data, name), key, name) for name in tested_modalities(data, key, mod))


def _paragraph(adata: AnnData, key: str, mod: str | None) -> str:
    entry = load_entry(adata, key)
    method, params = entry["method"], entry["params"]
    name = _METHODS[method].format(sign=params.get("sign", "").upper())
    version = f"scsign {entry['version']}"
    form = f"in its published form, as implemented in {version}" if params["published"] else f"as modified in {version}"
    sentences = [f"Differential abundance{f' in the {mod} data' if mod else ''} was tested with {name}, {form}."]
    sentences += _samples(entry)
    sentences.append(_features(adata, key, entry))
    if method == "sign_test":
        sentences += [_frame(adata, key, entry), *_sign_test(entry)]
        if load_results(adata, key)["log2fc"].notna().any():
            sentences.append("Fold changes and their 95% intervals were found by inverting those tests.")
    else:
        sentences += {"aldex2": _aldex2, "ancom": _ancom, "ancombc": _ancombc}[method](entry)
    if method != "ancom":
        sentences.append(_decision(entry))
    if "null_check" in entry:
        sentences.append(_null_check(entry))
    return " ".join(sentences)


def _samples(entry: Entry) -> list[str]:
    params, sizes = entry["params"], entry["group_sizes"]
    if entry["continuous"]:
        name = "the " * (params["groupby"] in entry["log_shares"]) + exposure_name(entry)
        design = f"We tested {name} as a continuous exposure in {sum(sizes)} samples"
    else:
        groups = _joined([f"{group} (n = {size})" for group, size in zip(entry["groups"], sizes[1:], strict=True)])
        design = f"Samples were grouped by {params['groupby']}, and we compared {groups}"
        design += f"{' each' if len(sizes) > 2 else ''} with {entry['reference']} (n = {sizes[0]})"
    if params["covariates"]:
        design += f", adjusting for {_joined(params['covariates'])}"
    sentences = [design + "."]
    if entry["log_shares"]:
        names = _joined(entry["log_shares"])
        sentences.append(f"We took {names} as a log2 share of the library, with zeros at half the smallest share.")
    if entry["curved_covariates"]:
        sentences.append(
            f"The adjustment for {_joined(entry['curved_covariates'])} included a polynomial in its ranks."
        )
    if params["subject"] is not None:
        sentences.append(
            f"The samples came from {entry['n_subjects']} subjects ({params['subject']}), which were taken as the "
            "independent units."
        )
    if reasons := entry["left_out"]["reasons"]:
        counts = "; ".join(f"{reason}: {reasons.count(reason)}" for reason in dict.fromkeys(reasons))
        sentences.append(f"We left out {_count(len(reasons), 'further sample')} ({counts}).")
    if entry["continuous"] and not params["published"]:
        sentences.append("Any exposure beyond Tukey's outer fences was set to them.")
    return sentences


def _features(adata: AnnData, key: str, entry: Entry) -> str:
    results, params = load_results(adata, key), entry["params"]
    rules = []
    if params["min_prevalence"]:
        rules.append(f"seen in fewer than {_percent(params['min_prevalence'])} of the compared samples")
    if params.get("zero_cut", 1) < 1:
        rules.append(f"zero in at least {_percent(params['zero_cut'])} of samples")
    excluded = f"Features that were {' or '.join(rules or ['never seen'])} were excluded"
    if adata.n_vars != entry["n_vars"]:  # the rows that are left no longer tell how many were tested
        return f"{excluded} from the {entry['n_vars']:,} in the table."
    counts = (results["status"] == TESTED).groupby(results["group"]).sum()
    tested = f"{counts.min():,}" + (f" to {counts.max():,}" if counts.max() > counts.min() else "")
    return f"{excluded}, and {tested} of {entry['n_vars']:,} were tested{' per contrast' * (len(counts) > 1)}."


def _frame(adata: AnnData, key: str, entry: Entry) -> str:
    params, frame = entry["params"], frame_of_test(adata, key)
    if params["load"] is not None:
        return f"Each feature's share of the library was multiplied by the measured load ({params['load']})."
    if frame.method == "none":
        return "Values were compared as they are, without a reference frame."
    if frame.method == "total":
        return "Each feature was divided by the library size."
    if "shift" in entry:
        return _shift(entry)
    size = _count(frame.members.sum(), "feature") if adata.n_vars == entry["n_vars"] else "features"
    level = "the median of " if params["published"] else ""
    own = "" if frame.method == "stable" and not params["published"] else "; its members were not tested"
    return f"Each feature was divided by {level}a reference frame of {size}, {_FRAMES[frame.method]}{own}."


def _shift(entry: Entry) -> str:
    shift = entry["shift"]
    found = [
        f"{median:.2f} ({low:.2f} to {high:.2f})" + f" for {group}" * (len(entry["groups"]) > 1)
        for group, median, low, high in zip(entry["groups"], shift["median"], shift["low"], shift["high"], strict=True)
    ]
    step = f" per {shift['step']:.3g} units of the exposure" * entry["continuous"]
    rivals = " The counts also allowed a second, clearly different shift." * bool(np.isfinite(shift["rival"]).any())
    common = _count(len(entry["frame"]["candidates"]), "common feature")
    return (
        f"Each feature was divided by a reference frame built from {common}. The natural log shift of the unchanged "
        f"features against the library total{step} had a prior standard deviation of {entry['params']['shift_sd']:g}. "
        f"Results were averaged over its posterior, whose median (95% interval) was {_joined(found)}.{rivals}"
    )


def _sign_test(entry: Entry) -> list[str]:
    params = entry["params"]
    published, has_frame = params["published"], entry["frame"]["method"] != "none"
    if params["sign"] == "r":
        model = "a probabilistic index model (Thas et al. 2012, J R Stat Soc B 74:623)"
    else:
        model = "a logistic regression of whether a sample lies above the feature's median"
        model += ", with Firth's correction (Firth 1993, Biometrika 80:27)" * published
    estimator = {"ri": "regression imputation"}.get(params["estimator"], params["estimator"])
    scale = f"log odds per unit of {params['groupby']}" if entry["continuous"] else "log odds"
    sentences = [f"Effects are {scale} from {model}, by the {estimator} estimator."]
    if published:
        if has_frame and params["estimator"] != "marginal":
            sentences.append("Library size, where it varied, entered the model as a covariate.")
        bootstrap = f", with the variance from {params['n_bootstrap']} bootstrap samples" * bool(params["n_bootstrap"])
        return [*sentences, f"P-values come from two-sided Wald tests{bootstrap}."]
    if has_frame:
        sentences.append(_depth_matching(entry))
    if repeated := [_UNITS[kind] for kind in dict.fromkeys(entry["units"]) if kind in _UNITS]:
        sentences.append(f"Repeated samples were {' or, depending on the contrast, '.join(repeated)}.")
    if most := max(entry["n_factors"]):
        factors = "up to " * (min(entry["n_factors"]) < most) + _count(most, "latent factor")
        sentences.append(f"Variation that the features share was removed with {factors}.")
    return [*sentences, "P-values come from two-sided score tests."]


def _aldex2(entry: Entry) -> list[str]:
    params = entry["params"]
    rule = params["denominator"]
    denominator = _DENOMINATORS[rule] if isinstance(rule, str) else _count(len(rule), "specified feature")
    sentences = [
        f"We drew {params['n_instances']} Dirichlet Monte Carlo instances of the counts and took log2 ratios to the "
        f"geometric mean of {denominator}."
    ]
    if params["gamma"]:
        sentences.append(f"Uncertainty in total abundance was modelled with gamma = {params['gamma']:g}.")
    if not params["published"]:
        sentences.append(_depth_matching(entry))
        test = "a linear model with a robust small-sample variance"
    elif not params["covariates"] and not entry["continuous"]:
        test = "Welch's t-test" if params["subject"] is None else "a paired t-test"
    else:
        test = "a linear model"
    legacy = ", as in ALDEx2 1.28" * params["legacy"]
    return [*sentences, f"Each instance was tested with {test}, and the results were averaged over instances{legacy}."]


def _ancom(entry: Entry) -> list[str]:
    params = entry["params"]
    correction = f"{_CORRECTIONS[params['correction']]} at a level of {params['alpha']:g}"
    if params["published"]:
        sentences, test = [], f"one-way ANOVA, corrected within each feature's ratios by {correction}"
    else:
        sentences = [_depth_matching(entry)]
        test = f"a t-test that allows unequal variances, corrected for the number of features by {correction}"
    if params["published"] and params["cutoff"] is None:
        rule = "the original's adaptive cutoff"
    else:
        rule = f"{_percent(params['cutoff'] or DEFAULT_CUTOFF)} of the other features"
    cutoffs = _joined([f"{cutoff:.6g}" for cutoff in dict.fromkeys(entry["cutoff"])])
    return [
        *sentences,
        f"The log ratio of every pair of features, with 1 added to each count, was tested with {test}.",
        f"A feature was called significant if W, the number of its ratios that differed, reached {rule} ({cutoffs}).",
    ]


def _ancombc(entry: Entry) -> list[str]:
    params = entry["params"]
    test = "Wald tests" if params["published"] else "t-tests with a robust small-sample variance"
    sentences = [] if params["published"] else [_depth_matching(entry)]
    sentences += [
        "Natural log fold changes were estimated by linear regression of ln(count + 1), and corrected for the bias "
        "of unequal sampling fractions.",
        f"P-values come from two-sided {test}{', allowing for the uncertainty of that bias' * params['conserve']}.",
    ]
    if params["published"] and params["structural_zeros"] is not None:
        rule = "it was never seen" if params["structural_zeros"] == "absent" else "its prevalence could be zero"
        sentences.append(f"A feature was declared different if {rule} in just one of the groups (a structural zero).")
    return sentences


def _depth_matching(entry: Entry) -> str:
    across = f"along {entry['params']['groupby']}" if entry["continuous"] else "between the groups"
    floor = entry["detection_floor"]
    censored = f", with counts below the table's detection limit of {floor} taken as zero" * (floor > 1)
    return f"Sequencing depth was matched {across}{censored}."


def _decision(entry: Entry) -> str:
    params = entry["params"]
    scope = " of each contrast" * (len(entry["groups"]) > 1) + " in each instance" * (entry["method"] == "aldex2")
    return (
        f"P-values were adjusted over the tested features{scope} by {_CORRECTIONS[params['correction']]}, and "
        f"adjusted values below {params['alpha']:g} were called significant."
    )


def _null_check(entry: Entry) -> str:
    check = entry["null_check"]
    runs = [str(sum(map(bool, hits))) for hits in zip(*check["hits"], strict=True)]
    if len(runs) > 1:
        runs = [f"{count} ({group})" for count, group in zip(runs, entry["groups"], strict=True)]
    return (
        f"As a check, the analysis was repeated {check['n_permutations']} times with {entry['params']['groupby']} "
        f"permuted {check['scheme']}; {_joined(runs)} of these runs had any significant feature."
    )


def _joined(words: Sequence[str]) -> str:
    return " and ".join([", ".join(words[:-1]), words[-1]] if len(words) > 1 else words)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * int(number != 1)}"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
