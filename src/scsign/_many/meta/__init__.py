"""The sign test in each cohort, pooled with random effects."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from scsign._design.kinds import LINEAR
from scsign._design.words import slope
from scsign._many.base import Repeated, describe_each
from scsign._messages import joined, named
from scsign._methods.base import Record, described
from scsign._methods.phrases import decision, repeated_samples
from scsign._methods.sign.text import model_name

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

    def fit(self, study: "Study") -> "Result":
        from scsign._many.meta.fit import fit

        return fit(self, study)

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry, params, cohorts = record.entry, record.entry["params"], record.entry["cohorts"]
        names = list(dict.fromkeys(cohorts["names"]))
        scale = " ".join(filter(None, ["log odds", slope(entry)]))
        sentences = [
            f"The test was run in each of {len(names)} cohorts ({params['cohort']}: {joined(names)}).",
            *describe_each(record, "cohort"),
            *(
                f"In {name}, {term} was missing or constant, and not adjusted for."
                for name, term in _unadjusted(record)
            ),
            *repeated_samples(entry),
            f"Each cohort's effect is the {scale} from {model_name(params)}, with the standard error of a score test.",
            "Features that could be tested in two or more cohorts were pooled with random effects and inverse-variance "
            "weights. The distribution of I² over the features was estimated from all of them by empirical Bayes, and "
            "each p-value and interval was averaged over the posterior of the feature's own.",
        ]
        if record.has_fold_changes:
            sentences.append("The pooled fold change is that which, undone in every cohort, leaves no pooled effect.")
        return [*sentences, decision(entry), *[TWO_COHORTS] * (len(names) == 2)]


def _unadjusted(record: Record) -> list[tuple[str, str]]:
    found = record.entry["unadjusted"]
    return list(zip(found["cohorts"], found["covariates"], strict=True))
