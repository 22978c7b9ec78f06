"""ANCOM-BC."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

from scsign._messages import check_choice, named, option, use_default
from scsign._methods.base import Method, Record, described
from scsign._methods.phrases import decision, depth_matching, mean_ratios, percent

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

_STRUCTURAL_ZERO_RULES = ("absent", "lower_bound")
_PUBLISHED_ZERO_CUT = 0.9


@dataclass(frozen=True)
class Ancombc(Method):
    """See `tl.ancombc`."""

    name = "ancombc"
    effect = "natural log fold change"

    conserve: bool | None = described("add the bias's standard error (default: unless --published)", type=bool)
    structural_zeros: str | None = described("when a level lacks a feature", choices=_STRUCTURAL_ZERO_RULES)
    zero_cut: float | None = described("leave out features with this share of zeros", type=float, metavar="SHARE")
    write_layer: bool = described("put the corrected log abundances in results.h5ad", type=bool)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.structural_zeros is not None:
            check_choice("structural_zeros", self.structural_zeros, _STRUCTURAL_ZERO_RULES)
        if self.zero_cut is not None and not (isinstance(self.zero_cut, Real) and 0 < self.zero_cut <= 1):
            raise ValueError(
                f"{named('zero_cut')} is a share of samples, above 0 and at most 1, not {self.zero_cut!r}."
            )

    def validated(self, study: "Study") -> Self:
        if self.published and study.columns.subjects:
            raise ValueError(
                f"The published ANCOM-BC treats samples as independent, so it takes no {option('subject')}. "
                f"{use_default()}"
            )
        if self.structural_zeros is not None and study.question.levels is None:
            raise ValueError(
                f"{named('structural_zeros')} needs groups, and {study.columns.exposure.name!r} is a number. "
                "Leave it out."
            )
        if self.write_layer and not has_one_model(study):
            raise ValueError(
                f"{named('write_layer')} needs one model of the abundances, which this design lacks. Leave it out."
            )
        return replace(
            super().validated(study),
            conserve=not self.published if self.conserve is None else bool(self.conserve),
            zero_cut=float(self.zero_cut or (_PUBLISHED_ZERO_CUT if self.published else 1)),
            write_layer=bool(self.write_layer),
        )

    def original_correction(self, study: "Study") -> str:
        return "holm"

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._methods.ancombc.fit import fit

        return fit(self, study, effects=effects)

    @classmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        return "ANCOM-BC (Lin and Peddada 2020, Nat Commun 11:3514)"

    @classmethod
    def exclusions(cls, params: Mapping[str, Any]) -> list[str]:
        return [f"zero in at least {percent(params['zero_cut'])} of samples"] if params["zero_cut"] < 1 else []

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry, params = record.entry, record.entry["params"]
        test = "Wald tests" if params["published"] else "t-tests with a robust small-sample variance"
        sentences = [] if params["published"] else [depth_matching(entry)]
        sentences += [
            "Effects in natural logs were estimated by linear regression of ln(count + 1), and corrected for the bias "
            "of unequal sampling fractions.",
            f"P-values come from two-sided {test}{', allowing for the uncertainty of that bias' * params['conserve']}.",
        ]
        if params["published"] and params["structural_zeros"] is not None:
            rule = "it was never seen" if params["structural_zeros"] == "absent" else "its prevalence could be zero"
            sentences.append(
                f"A feature was declared different if {rule} in just one of the groups (a structural zero)."
            )
        return [*sentences, *mean_ratios(entry, ", corrected for the same bias"), decision(entry)]


def has_one_model(study: "Study") -> bool:
    """Whether some fit covers all samples as they are, and so gives their sampling fractions."""
    return study.plan.joint or (len(study.plan.contrasts) == 1 and not study.question.crossed)


METHOD = Ancombc
