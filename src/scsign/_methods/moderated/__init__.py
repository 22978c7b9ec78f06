"""The moderated t-test, for small studies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from scsign._counts.scales import BINARY, INTENSITY
from scsign._design.words import is_directed
from scsign._messages import option, use_method
from scsign._methods.base import Record
from scsign._methods.framed import FramedMethod, describe_frame
from scsign._methods.phrases import (
    censoring,
    decision,
    depth_matching,
    fold_change_tests,
    mean_ratios,
    repeated_samples,
)

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

AS_GIVEN = "difference in mean value"


@dataclass(frozen=True)
class ModeratedTest(FramedMethod):
    """See `tl.moderated_test`."""

    name = "moderated_test"
    effect = "difference in mean log2"
    plots = (*FramedMethod.plots, "ma")
    fits_all_levels = False
    shares_variances = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.published:
            raise ValueError(
                f"{self.name} has no published form. Leave out {option('published', True)}. For limma's model, test "
                f"logs with {option('frame', 'none')}."
            )

    def validated(self, study: "Study") -> Self:
        if study.counts.scale == BINARY:
            raise ValueError(
                f"The table holds {BINARY}, so it has no variances to share. Use {use_method('sign_test')}."
            )
        return super().validated(study)

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._methods.moderated.fit import fit

        return fit(self, study, effects=effects)

    @classmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        return "a moderated t-test (Smyth 2004, Stat Appl Genet Mol Biol 3:3)"

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry = record.entry
        of_reads = entry["frame"]["method"] != "none" and entry["scale"] != INTENSITY
        if of_reads:
            model = [depth_matching(entry), "A linear model was fitted to the expected log(count + 1) at that depth."]
        elif entry["scale"] == INTENSITY:
            model = ["A linear model was fitted to the logarithms, with no depth matching."]
        else:
            model = [f"A linear model was fitted to {'them' if entry['effect'] == AS_GIVEN else 'their logarithms'}."]
            model += [censoring(entry)] * entry["censored"]
        curve = ["The tests of the three polynomials were combined by Simes's rule (Simes 1986, Biometrika 73:751)."]
        pooled = [
            "The levels shared their variance and any covariates' effects, as far as the features showed them to vary "
            "alike, and a level that varied more was given less weight (Ritchie et al. 2006, BMC Bioinformatics 7:261)."
        ]
        return [
            describe_frame(record),
            *model,
            *repeated_samples(entry),
            "Variances were shrunk towards a trend on the mean, with a prior that is robust to outlying variances "
            "(Phipson et al. 2016, Ann Appl Stat 10:946).",
            *pooled * entry["pooled"],
            *curve * (not is_directed(entry)),
            *mean_ratios(entry) * (record.has_fold_changes and of_reads),
            *fold_change_tests(entry, linear=not of_reads),
            decision(entry),
        ]


METHOD = ModeratedTest
