"""What the analyses that repeat the sign test share."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

from scsign._counts.scales import INTENSITY
from scsign._messages import use_default
from scsign._methods.base import Record, described
from scsign._methods.framed import FramedMethod, allowing_for, describe_frame
from scsign._methods.sign import SignTest

if TYPE_CHECKING:
    from scsign._infer.study import Study

SIGN_TEST_OPTIONS: dict[str, Any] = {"estimator": "conditional", "n_bootstrap": 0}
"""Those that these analyses do not offer."""


@dataclass(frozen=True)
class Repeated(FramedMethod):
    """It passes its options on to `test`."""

    effect = SignTest.effect
    plots = ("heatmap",)
    uses_ranks = True

    sign: str = described(SignTest.options()["sign"]["help"], choices=SignTest.options()["sign"]["choices"])

    def __post_init__(self) -> None:
        if self.published:
            raise ValueError(f"{self.name} has no published form. {use_default()}")
        _ = self.test  # which checks the options

    @property
    def test(self) -> SignTest:
        shared = {own.name: getattr(self, own.name) for own in fields(Repeated)}
        return SignTest(**shared, **SIGN_TEST_OPTIONS)

    def validated(self, study: "Study") -> Self:
        validated = self.test.validated(study)
        return replace(self, **{own.name: getattr(validated, own.name) for own in fields(Repeated)})

    @classmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        return SignTest.citation(params)


def describe_each(record: Record, each: str) -> list[str]:
    """The sentences on the frame and the depth, which each cohort or exposure has to itself."""
    params, rule = record.entry["params"], record.entry["frame"]["method"]
    frame = describe_frame(replace(record, n_members=None, frame_rule=rule))
    if record.entry["scale"] == INTENSITY:
        return [frame, f"Each {each} had its own normalisation and detection limit, and no depth was matched."]
    if rule == "stable":
        frame = (
            f"Each feature was divided by a reference frame built from the common features. For each {each}, results "
            f"{allowing_for(record.entry)} the unchanged features' natural log shift against the library total, "
            f"whose prior standard deviation was {params['shift_sd']:g}."
        )
    return [frame, *[f"Sequencing depth was matched for each {each} on its own."] * (rule != "none")]
