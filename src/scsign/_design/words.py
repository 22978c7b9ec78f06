"""A stored test's design in words."""

from scsign._messages import counted, joined
from scsign._types import Entry


def exposure_name(entry: Entry) -> str:
    """The tested column, in the form in which it entered."""
    name = entry["params"]["groupby"]
    return f"log2 share of {name}" if name in entry["log_shares"] else name


def describe_design(entry: Entry) -> list[str]:
    """The sentences of a methods paragraph that say what was compared, and in which samples."""
    params, sizes = entry["params"], entry["group_sizes"]
    if entry["continuous"]:
        name = "the " * (params["groupby"] in entry["log_shares"]) + exposure_name(entry)
        design = f"We tested {name} as a continuous exposure in {sum(sizes)} samples"
    else:
        groups = joined([f"{group} (n = {size})" for group, size in zip(entry["groups"], sizes[1:], strict=True)])
        design = f"Samples were grouped by {params['groupby']}, and we compared {groups}"
        design += f"{' each' if len(sizes) > 2 else ''} with {entry['reference']} (n = {sizes[0]})"
    if params["covariates"]:
        design += f", adjusting for {joined(params['covariates'])}"
    sentences = [design + "."]
    if entry["log_shares"]:
        names = joined(entry["log_shares"])
        sentences.append(f"We took {names} as a log2 share of the library, with zeros at half the smallest share.")
    if entry["curved_covariates"]:
        sentences.append(f"The adjustment for {joined(entry['curved_covariates'])} included a polynomial in its ranks.")
    if params["subject"] is not None:
        sentences.append(
            f"The samples came from {entry['n_subjects']} subjects ({params['subject']}), which were taken as the "
            "independent units."
        )
    if reasons := entry["left_out"]["reasons"]:
        counts = "; ".join(f"{reason}: {reasons.count(reason)}" for reason in dict.fromkeys(reasons))
        sentences.append(f"We left out {counted(len(reasons), 'further sample')} ({counts}).")
    if entry["continuous"] and not params["published"]:
        sentences.append("Any exposure beyond Tukey's outer fences was set to them.")
    return sentences
