"""The sign test in each cohort, pooled with random effects."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scsign._design.kinds import LINEAR
from scsign._design.words import contrast_name, slope
from scsign._many.base import Repeated, describe_each
from scsign._messages import counted, joined, named
from scsign._methods.base import Record, described
from scsign._methods.phrases import decision, inverted_tests, mean_ratios, repeated_samples
from scsign._methods.sign.text import model_name
from scsign._types import Entry

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

TWO_COHORTS = (
    "With two cohorts, a hit holds in these two together, and their difference is all that is known of heterogeneity. "
    "It does not show that the change will hold in a further population."
)


@dataclass(frozen=True)
class MetaAnalysis(Repeated):
    """See `tl.meta_analysis`."""

    name = "meta_analysis"
    designs = LINEAR
    fits_all_levels = False

    cohort: str = described("the column that names each sample's study (required)", metavar="COLUMN")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cohort is None:
            raise ValueError(f"{named('cohort')} must name the column that tells the studies apart.")

    @property
    def columns(self) -> dict[str, str]:
        return super().columns | {"cohort": self.cohort}

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._many.meta.fit import fit

        return fit(self, study)

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry, params, unadjusted = record.entry, record.entry["params"], record.entry["unadjusted"]
        pooled = [_pooled_cohorts(entry, index) for index in range(len(entry["groups"]))]
        scale = " ".join(filter(None, ["log odds", slope(entry)]))
        sentences = [
            *_where(entry, pooled),
            *describe_each(record, "cohort"),
            *(
                f"In {name}, {term} was missing, constant or a repeat of other covariates, and had no effect."
                for name, term in zip(unadjusted["cohorts"], unadjusted["covariates"], strict=True)
            ),
            *repeated_samples(entry),
            f"Each cohort's effect is the {scale} from {model_name(params)}, with the standard error of a score test.",
            "Features that could be tested in two or more cohorts were pooled with random effects and inverse-variance "
            "weights. The distribution of I² over the features was estimated from all of them by empirical Bayes, and "
            "each p-value and interval was averaged over the posterior of the feature's own.",
        ]
        if record.has_fold_changes and inverted_tests(entry):
            sentences.append("The pooled fold change is that which, undone in every cohort, leaves no pooled effect.")
        elif record.has_fold_changes:
            sentences += mean_ratios(entry, " in each cohort, pooled in the same way")
        return [*sentences, decision(entry), *[TWO_COHORTS] * any(len(own) == 2 for own in pooled)]


def _pooled_cohorts(entry: Entry, contrast: int) -> list[str]:
    """Those that add to any feature, with their samples."""
    blocks = zip(*(entry["cohorts"][name] for name in ("names", "contrasts", "n_samples", "n_pooled")), strict=True)
    return [f"{name} (n = {size})" for name, index, size, n_pooled in blocks if index == contrast and n_pooled]


def _where(entry: Entry, pooled: list[list[str]]) -> list[str]:
    sentences = [f"The test was run in each cohort ({entry['params']['cohort']}) alone."]
    for index, names in enumerate(pooled):
        place = f"For {contrast_name(entry, index)}, we" if pooled[1:] else "We"
        sentences.append(f"{place} pooled {counted(len(names), 'cohort')}{f': {joined(names)}' * bool(names)}.")
    return sentences
