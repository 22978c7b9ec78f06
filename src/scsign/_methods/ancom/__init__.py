"""ANCOM."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

from scsign._design.words import corrected_over
from scsign._messages import joined, named, option, use_default, use_method
from scsign._methods.base import Method, Record, described
from scsign._methods.phrases import CORRECTIONS, depth_matching, mean_ratios, percent

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

DEFAULT_CUTOFF = 0.7
MOST_FEATURES = 50_000


@dataclass(frozen=True)
class Ancom(Method):
    """See `tl.ancom`."""

    name = "ancom"
    effect = "natural log fold change"
    has_pvalues = False

    cutoff: float | None = described("the share of other features that W must reach (default: 0.7)", type=float)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cutoff is not None and not (isinstance(self.cutoff, Real) and 0 < self.cutoff <= 1):
            raise ValueError(
                f"{named('cutoff')} is a share of the other features, above 0 and at most 1, not {self.cutoff!r}."
            )

    def validated(self, study: "Study") -> Self:
        if self.published and (study.columns.terms or study.columns.subjects):
            raise ValueError(f"The published ANCOM takes neither covariates nor subject. {use_default()}")
        if self.published and study.question.levels is None:
            raise ValueError(
                f"The published ANCOM compares groups, and {study.columns.exposure.name!r} is a number. {use_default()}"
            )
        if (tested := int(study.whole.testable().sum())) > MOST_FEATURES:
            raise ValueError(
                f"ancom tests every pair of features, so it takes at most {MOST_FEATURES:,}, and {tested:,} pass "
                f"{option('min_prevalence', study.min_prevalence)}. Raise that, sum the features to taxa, or use "
                f"{use_method('sign_test')} or {use_method('ancombc')}."
            )
        return super().validated(study)

    def original_correction(self, study: "Study") -> str:
        return "holm"

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._methods.ancom.fit import fit

        return fit(self, study, effects=effects)

    @classmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        return "ANCOM (Mandal et al. 2015, Microb Ecol Health Dis 26:27663)"

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry, params = record.entry, record.entry["params"]
        correction = f"{CORRECTIONS[params['correction']]} at a level of {params['alpha']:g}"
        if params["published"]:
            sentences, test = [], f"one-way ANOVA, corrected within each feature's ratios by {correction}"
        else:
            sentences = [depth_matching(entry)]
            test = (
                f"a t-test that allows unequal variances, corrected for the number of features{corrected_over(entry)} "
            )
            test += f"by {correction}"
        if params["published"] and params["cutoff"] is None:
            rule = "the original's adaptive cutoff"
        else:
            rule = f"{percent(params['cutoff'] or DEFAULT_CUTOFF)} of the other features"
        cutoffs = joined([f"{cutoff:.6g}" for cutoff in dict.fromkeys(entry["cutoff"])])
        return [
            *sentences,
            f"The log ratio of every pair of features, with 1 added to each count, was tested with {test}.",
            f"A feature was called significant if W, the number of its ratios that differed, reached {rule} "
            f"({cutoffs}).",
            *mean_ratios(entry, ", relative to the bulk of the common features"),
        ]


METHOD = Ancom
