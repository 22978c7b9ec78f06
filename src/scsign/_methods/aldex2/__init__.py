"""ALDEx2."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Self

from scsign._messages import counted, listing, named, option
from scsign._methods.base import Method, Record, described
from scsign._methods.phrases import decision, depth_matching
from scsign._types import as_list

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

_DENOMINATORS = {
    "unchanged": "the common features that appeared unchanged",
    "all": "all retained features (the centred log ratio)",
    "iqlr": "the features whose variance lies in the interquartile range",
    "lvha": "the features of low variance and high abundance",
    "zero": "the features seen in the sample's group",
}


@dataclass(frozen=True)
class Aldex2(Method):
    """See `tl.aldex2`."""

    name = "aldex2"
    effect = "log2 fold change"
    plots = ("ma", "effect")

    denominator: Any = described(f"{', '.join(_DENOMINATORS)}, or the names of features", nargs="+")
    n_instances: int = described("Dirichlet instances (default: 128)", type=int, metavar="N")
    gamma: float = described("the uncertainty of total abundance, in natural logs (default: 0)", type=float)
    legacy: bool = described("with --published, follow ALDEx2 1.28", type=bool)

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.denominator, str) and self.denominator not in _DENOMINATORS:
            raise ValueError(
                f"{option('denominator', self.denominator)} is not known. Choose from {listing(_DENOMINATORS)}, or "
                "list features."
            )
        if not isinstance(self.n_instances, Integral) or self.n_instances < 2:
            raise ValueError(f"{named('n_instances')} must be a whole number of at least 2, not {self.n_instances!r}.")
        if not isinstance(self.gamma, Real) or not 0 <= self.gamma < inf:
            raise ValueError(f"{named('gamma')} is a standard deviation, 0 or more, not {self.gamma!r}.")
        if self.legacy and not self.published:
            raise ValueError(
                f"{option('legacy', True)} chooses between releases of the original, so it needs "
                f"{option('published', True)}."
            )

    def validated(self, study: "Study") -> Self:
        rule = ("all" if self.published else "unchanged") if self.denominator is None else self.denominator
        return replace(
            super().validated(study),
            denominator=rule if isinstance(rule, str) else as_list(rule),
            n_instances=int(self.n_instances),
            gamma=float(self.gamma),
            legacy=bool(self.legacy),
        )

    def original_correction(self, study: "Study") -> str:
        design = study.plan.whole.design
        return "holm" if design.covariates.size or not design.grouped else super().original_correction(study)

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._methods.aldex2.fit import fit

        return fit(self, study)

    @classmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        return "ALDEx2 (Fernandes et al. 2014, Microbiome 2:15)"

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry, params = record.entry, record.entry["params"]
        rule = params["denominator"]
        denominator = _DENOMINATORS[rule] if isinstance(rule, str) else counted(len(rule), "specified feature")
        sentences = [
            f"We drew {params['n_instances']} Dirichlet Monte Carlo instances of the counts and took log2 ratios to "
            f"the geometric mean of {denominator}."
        ]
        if params["gamma"]:
            sentences.append(f"Uncertainty in total abundance was modelled with gamma = {params['gamma']:g}.")
        if not params["published"]:
            sentences.append(depth_matching(entry))
            test = "a linear model with a robust small-sample variance"
        elif not params["covariates"] and not entry["continuous"]:
            test = "Welch's t-test" if params["subject"] is None else "a paired t-test"
        else:
            test = "a linear model"
        legacy = ", as in ALDEx2 1.28" * params["legacy"]
        sentences.append(f"Each instance was tested with {test}, and the results were averaged over instances{legacy}.")
        return [*sentences, decision(entry, " in each instance")]


METHOD = Aldex2
