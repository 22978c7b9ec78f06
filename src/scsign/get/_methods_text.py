"""A stored test in words, for a paper."""

import pandas as pd
from anndata import AnnData

from scsign._counts.scales import INTENSITY
from scsign._data.container import modality
from scsign._data.default_key import chosen_key
from scsign._data.storage import holder, load_entry
from scsign._data.stored import frame_of_test, tested_modalities
from scsign._data.tables import load_results, untested_contrasts
from scsign._design.kinds import VARIABLES
from scsign._design.words import contrast_labels, describe_design, is_screen
from scsign._infer.result import TESTED
from scsign._many import ANALYSES
from scsign._messages import counted, joined
from scsign._methods.base import FEATURES, Record
from scsign._methods.phrases import intensities, percent
from scsign._types import Container, Entry, Modalities

_LENGTHS = (
    "Estimated reads were corrected for each feature's effective length in each sample, as length-scaled TPM "
    "(Soneson, Love and Robinson 2015, F1000Research 4:1521)."
)


def methods_text(data: Container, key: str | None = None, *, mod: Modalities = None) -> str:
    """A paragraph for a paper's methods section, written from the stored parameters and with citations.

    It covers the test and any null check. Add what came before, such as filtering or summing to a rank.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    mod
        The modality of a MuData, or several. By default, each modality that holds `key` gets a paragraph.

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
    key = chosen_key(data, key, mod)
    return "\n\n".join(
        _paragraph(holder(modality(data, name), key), key, name) for name in tested_modalities(data, key, mod)
    )


def _paragraph(adata: AnnData, key: str, mod: str | None) -> str:
    entry, results = load_entry(adata, key), load_results(adata, key)
    method, params, whole = ANALYSES[entry["method"]], entry["params"], adata.n_vars == entry["n_vars"]
    frame = frame_of_test(adata, key) if "frame" in entry and entry["written"]["frame"] else None
    whole &= method.tested == FEATURES
    record = Record(
        entry,
        has_fold_changes=bool(results["log2fc"].notna().any()),
        frame_rule=entry.get("frame", {}).get("method") if frame is None else frame.method,
        n_members=int(frame.members.sum()) if frame is not None and whole else None,
    )
    version = f"scsign {entry['version']}"
    form = f"as {'modified' if method.tested == FEATURES else 'implemented'} in {version}"
    if params["published"]:
        form = f"in its published form, as implemented in {version}"
    untested = [own["contrast"] for own in untested_contrasts(adata, key)]
    place = f" in the {mod} data" if mod else ""
    sentences = [
        f"{method.subject}{place} was tested with {method.citation(params)}, {form}.",
        *describe_design(entry),
        *([f"There were too few samples to test {joined(untested)}."] if untested else []),
        *[_LENGTHS] * bool(entry["effective_lengths"]),
        *[_features(entry, results if whole else None, method.exclusions(params))] * (method.tested == FEATURES),
        *intensities(entry),
        *method.describe(record),
    ]
    combined = params["interaction"] is not None or not method.fits_all_levels or entry["scale"] == INTENSITY
    if combined and "omnibus_pvalue" in results:
        sentences.append("The omnibus test combined the contrasts by Simes's rule (Simes 1986, Biometrika 73:751).")
    if "null_check" in entry:
        sentences.append(_null_check(entry))
    return " ".join(sentences)


def _features(entry: Entry, results: pd.DataFrame | None, rules: list[str]) -> str:
    """Without `results`: the rows that are left after subsetting no longer tell how many were tested."""
    if least := entry["params"]["min_prevalence"]:
        scaled = entry["format_version"] >= 8 and not entry["params"]["published"]
        cap = " (counted as at most ten times the smallest group)" * scaled
        rules = [f"seen in fewer than {percent(least)} of the compared samples{cap}", *rules]
    excluded = f"Features that were {' or '.join(rules or ['never seen'])} were excluded"
    if results is None:
        return f"{excluded} from the {entry['n_vars']:,} in the table."
    if is_screen(entry):
        return f"{excluded}, and {(results['status'] == TESTED).sum():,} of {len(results):,} pairs were tested."
    counts = (results["status"] == TESTED).groupby(results["contrast"]).sum()
    tested = f"{counts.min():,}" + (f" to {counts.max():,}" if counts.max() > counts.min() else "")
    return f"{excluded}, and {tested} of {entry['n_vars']:,} were tested{' per contrast' * (len(counts) > 1)}."


def _null_check(entry: Entry) -> str:
    check = entry["null_check"]
    runs = [str(sum(map(bool, hits))) for hits in zip(*check["hits"], strict=True)]
    if len(runs) > 1:
        runs = [f"{count} ({group})" for count, group in zip(runs, contrast_labels(entry), strict=True)]
    permuted = (
        "each exposure" if is_screen(entry) else "each variable" if VARIABLES in entry else entry["params"]["groupby"]
    )
    return (
        f"As a check, the analysis was repeated {counted(check['n_permutations'], 'time')} with "
        f"{permuted} permuted {check['scheme']}; {joined(runs)} of these runs had any significant feature."
    )
