"""The sign and rank tests."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from scsign._counts.scales import BINARY, SIGNED
from scsign._design.kinds import TREND, WEIGHTED
from scsign._messages import check_choice, named, option, use_default, use_method
from scsign._methods.base import Record, described
from scsign._methods.framed import FramedMethod
from scsign._methods.sign import text

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

SIGNS = ("r", "s", "presence")
ESTIMATORS = ("conditional", "marginal", "ri")


@dataclass(frozen=True)
class SignTest(FramedMethod):
    """See `tl.sign_test`."""

    name = "sign_test"
    effect = "log odds"
    uses_ranks = True

    sign: str = described("ranks, signs or presence (default: r)", choices=SIGNS)
    estimator: str = described("(default: conditional)", choices=ESTIMATORS)
    n_bootstrap: int = described("bootstrap samples for the published S-sign ri", type=int, metavar="N")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("sign", self.sign, SIGNS)
        check_choice("estimator", self.estimator, ESTIMATORS)
        if not isinstance(count := self.n_bootstrap, Integral) or count < 0 or count == 1:
            raise ValueError(f"{named('n_bootstrap')} must be 0 or a whole number of at least 2, not {count!r}.")
        if count and not (self.published and self.sign == "s" and self.estimator == "ri"):
            raise ValueError(
                f"{named('n_bootstrap')} applies only with {option('published', True)}, {option('sign', 's')} and "
                f"{option('estimator', 'ri')}."
            )
        if self.published and self.sign == "presence":
            raise ValueError(f"The published tests have no {option('sign', 'presence')}. {use_default()}")

    def validated(self, study: "Study") -> Self:
        validated = super().validated(study)
        self._check_design(study)
        return replace(validated, n_bootstrap=int(self.n_bootstrap))

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._methods.sign.fit import fit

        return fit(self, study, effects=effects)

    @classmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        name = "a presence test after the S" if params["sign"] == "presence" else f"the {params['sign'].upper()}"
        return f"{name}-sign test (Kodalci and Thas 2023, PLoS ONE 18:e0292055)"

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        return text.sentences(record)

    def _check_design(self, study: "Study") -> None:
        if self.estimator == "marginal" and study.columns.terms:
            raise ValueError(
                f"{option('estimator', 'marginal')} cannot adjust for covariates. For a marginal effect, use 'ri'."
            )
        if self.published and study.columns.subjects:
            raise ValueError(
                f"The published tests assume independent samples, so they take no {option('subject')}. {use_default()}"
            )
        if study.question.levels is None and (self.published or self.estimator == "ri"):
            culprit = option("published", True) if self.published else option("estimator", "ri")
            raise ValueError(
                f"{study.columns.exposure.name!r} is continuous, but {culprit} compares groups. Use the default, or "
                f"name a level with {option('reference')}."
            )
        if self.estimator == "ri" and (study.question.crossed or study.question.kind == TREND):
            raise ValueError(f"{option('estimator', 'ri')} compares two groups, not a trend or changes. Leave it out.")
        if self.sign == "presence":
            self._refuse_without_fold_changes(study, f"Leave out {option('sign', 'presence')}.")
        for contrast in (own.contrast for own in study.plan.contrasts if own.sums_differences and own.contrast):
            if contrast.side(1)[1:] and contrast.side(-1)[1:]:
                raise ValueError(
                    f"{contrast.name!r} has several levels on both sides, and ranks cannot compare one difference with "
                    f"another. Use {use_method('moderated_test')}, merge the levels of each side, or for two factors "
                    f"use {option('interaction')}."
                )
        if self.estimator != "conditional" and WEIGHTED in study.question.needs:
            raise ValueError(f"{option('estimator', self.estimator)} compares two groups, not weights. Leave it out.")
        if self.sign == "presence" and study.counts.scale == SIGNED:
            raise ValueError(
                f"{option('sign', 'presence')} takes a zero for absence, but the table has negative values."
            )
        if study.question.crossed and study.counts.scale == BINARY:
            raise ValueError(f"{named('interaction')} compares fold changes, and the table holds {BINARY}.")


METHOD = SignTest
