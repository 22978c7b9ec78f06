"""What "higher" is relative to."""

import numpy as np

from scsign._counts.scales import INTENSITY
from scsign._data.container import in_memory
from scsign._design.words import step_of
from scsign._report.analysis import Analysis
from scsign._types import Floats

_MOST_ROWS, _MOST_MEMBERS = 60, 30
_SHARES = "Counts give only shares, so every change is relative to something. "
_FRAMES = {
    "none": "The values were compared as they are, without a reference frame.",
    "total": "The results are about shares of the library. If some features grow, all others' shares fall.",
    "stable": _SHARES + "Here that is the features that did not change. How their share of the library moved is the "
    "shift. It is estimated from the common features, and the results allow for its uncertainty.",
}
_OF_INTENSITIES = {
    "total": "The results are about shares of the total intensity. If some features grow, all others' shares fall.",
    "stable": "Samples differ in how much was loaded, so every change is relative to the features that did not change. "
    "How their share of the total intensity moved is the shift, and the results allow for its uncertainty.",
}


def frame_in_words(analysis: Analysis) -> str:
    """The methods paragraph has the details."""
    entry, rule = analysis.entry, analysis.entry.get("frame", {}).get("method")
    if (load := analysis.params.get("load")) is not None:
        return f"Shares were multiplied by each sample's measured load ({load}), so changes are in absolute abundance."
    if entry["scale"] == INTENSITY and rule in _OF_INTENSITIES:
        return _OF_INTENSITIES[rule]
    if rule is None and not isinstance(analysis.params.get("denominator"), list):
        return _SHARES + "This method compares each feature with the others, and so needs most of them to be unchanged."
    if rule in ("none", "total") or (rule == "stable" and not analysis.params["published"]):
        return _FRAMES[rule]
    var, column = in_memory(analysis.adata.var), f"{analysis.key}_frame"
    members = var.index[var[column]].tolist() if entry["written"]["frame"] and column in var else []
    more = f" and {len(members) - _MOST_MEMBERS:,} more" * (len(members) > _MOST_MEMBERS)
    named = f": {', '.join(analysis.names(members[:_MOST_MEMBERS]))}{more}" * bool(members)
    return f"{_SHARES}Here that is a frame of features that are taken not to have changed{named}."


def shifts(analysis: Analysis) -> list[tuple[str, Floats]]:
    """For each contrast, or each of its cohorts: the shift as a factor, and its 95% interval."""
    entry = analysis.entry
    if "cohorts" in entry:
        cohorts = entry["cohorts"]
        pairs = zip(cohorts["contrasts"], cohorts["names"], strict=True)
        names = [f"{analysis.contrast(index)}, in {name}" for index, name in pairs]
        logs = np.array([cohorts.get(f"shift_{part}", [np.nan] * len(names)) for part in ("median", "low", "high")]).T
    elif record := entry.get("shift") or entry.get("shifts"):
        shown = analysis.leading_contrasts(_MOST_ROWS)
        steps = {own: step_of(entry, own) for own in shown}
        names = [analysis.contrast(own) + f" (for {steps[own]:.3g} units)" * (steps[own] != 1) for own in shown]
        logs = np.array([record[part] for part in ("median", "low", "high")]).T[shown]
    else:
        return []
    return [(name, np.exp(own)) for name, own in zip(names, logs, strict=True) if np.isfinite(own).all()]
