"""What the tests that divide by a reference frame share: their options, and the frame in words."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import inf, isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

from scsign._counts.scales import AMOUNTS, ANY_VALUES, INTENSITY, UNSURE
from scsign._design.kinds import ALL, CONTRASTS, THRESHOLD, WEIGHTED
from scsign._design.words import contrast_labels
from scsign._infer.shift import DEFAULT_SD
from scsign._messages import check_choice, counted, joined, named, option
from scsign._methods.base import Method, Record, described
from scsign._methods.phrases import inverted_tests
from scsign._types import Entry, as_list

if TYPE_CHECKING:
    from scsign._infer.study import Study

MISSING = {
    "omit": "Each feature was tested in the samples in which its value was not missing.",
    "lowest": "Missing values were taken to be lower than all others.",
}
_FRAMES = {
    "stable": "chosen from the data as common features that move together",
    "rionorm2": "chosen by RioNorm2 (Ma, Luo and Jiang 2020, Bioinformatics 36:3959)",
    "given": "specified beforehand",
}


@dataclass(frozen=True)
class FramedMethod(Method):
    """With ``frame="none"`` it takes any values."""

    plots: ClassVar[tuple[str, ...]] = ("reference_frame",)
    designs = ALL

    frame: Any = described("stable, rionorm2, total, none, or the names of features", nargs="+")
    load: str | None = described("each sample's measured load, to test absolute abundance", metavar="COLUMN")
    shift_sd: float | None = described("the stable frame's prior, in natural logs (default: 0.35)", type=float)
    missing: str | None = described("leave out missing values, or take them as the lowest", choices=MISSING)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.load is not None and self.frame is not None and as_list(self.frame) != ["total"]:
            raise ValueError(
                f"{option('load')} scales each feature's share of the library, so it takes no frame. "
                f"Drop {option('frame')}."
            )
        if self.missing is not None:
            check_choice("missing", self.missing, MISSING)
        if self.shift_sd is not None and not (isinstance(self.shift_sd, Real) and 0 < self.shift_sd < inf):
            raise ValueError(
                f"{named('shift_sd')} must be a positive number, not {self.shift_sd!r}. For no shift, use "
                f"{option('frame', 'total')}."
            )

    @property
    def frameless(self) -> bool:
        return isinstance(self.frame, str) and self.frame == "none"

    @property
    def scales(self) -> Collection[str]:
        return ANY_VALUES if self.frameless else AMOUNTS

    @property
    def reads_intensities(self) -> bool:
        return not self.published and not (self.frameless and self.missing)

    @property
    def missing_values(self) -> str | None:
        return self.missing

    @property
    def columns(self) -> dict[str, str]:
        return {} if self.load is None else {"load": self.load}

    @property
    def on_shares(self) -> Self | None:
        return replace(self, frame="total", shift_sd=None) if self.frame == "stable" and not self.published else None

    def validated(self, study: "Study") -> Self:
        from scsign._infer.frames import frame_request

        if study.counts.scale == UNSURE and (study.question.crossed or not self.uses_ranks):
            raise ValueError(f"The table holds {UNSURE}, and the test differs for the two. {say_the_scale()}")
        if study.counts.logged and study.counts.logarithm is None:
            self._refuse_without_fold_changes(study, f"The table holds {study.counts.scale}. {say_the_scale()}")
        frame = frame_request(study.counts.var, self.frame if self.load is None else "total", published=self.published)
        if self.shift_sd is not None and frame != "stable":
            raise ValueError(
                f"{named('shift_sd')} applies only with {option('frame', 'stable')}. Any other frame, or a load, fixes "
                "the shift."
            )
        shift_sd = float(self.shift_sd or DEFAULT_SD) if frame == "stable" else None
        return replace(super().validated(study), frame=frame, shift_sd=shift_sd)

    def _refuse_without_fold_changes(self, study: "Study", cause: str) -> None:
        weighted = self.uses_ranks and any(own.sums_differences for own in study.plan.contrasts)
        if study.question.min_log2fc or weighted:
            asked = study.question.needs[THRESHOLD if study.question.min_log2fc else WEIGHTED]
            raise ValueError(f"To test with {asked}, {self.name} needs fold changes, and here it has none. {cause}")


def say_the_scale() -> str:
    """The remedy for a table whose values do not settle it."""
    return (
        f"Say which with {option('scale', 'intensity')} for amounts such as concentrations, or with "
        f"{option('scale', 'log2')}, 'ln' or 'log10'."
    )


def describe_frame(record: Record) -> str:
    """For the methods paragraph."""
    entry, params, rule = record.entry, record.entry["params"], str(record.frame_rule)
    intensities = entry["scale"] == INTENSITY
    if params["load"] is not None:
        return f"Each feature's share of the library was multiplied by the measured load ({params['load']})."
    if rule == "none":
        logs = entry["logarithm"]
        base = f" They were taken as logarithms to base {logs['base']:.4g}." if logs else ""
        censored = params["missing"] == "lowest" and entry.get("censored")  # which has a sentence of its own
        gaps = f" {MISSING[params['missing']]}" if params["missing"] and not censored else ""
        return f"Values were compared as they are, without a reference frame.{gaps}{base * (not intensities)}"
    if rule == "total":
        return f"Each feature was divided by the {'total intensity' if intensities else 'library size'}."
    if intensities and rule == "stable":
        return describe_loading(entry)
    if "curve_shift" in entry:
        common = counted(len(entry["frame"]["candidates"]), "common feature")
        return (
            f"Each feature was divided by a reference frame built from {common}. "
            f"Results {allowing_for(entry)} the unchanged features' shift along each polynomial, whose prior standard "
            f"deviation was {params['shift_sd']:g}."
        )
    if "shift" in entry:
        return _shift(entry)
    size = "features" if record.n_members is None else counted(record.n_members, "feature")
    level = "the median of " if params["published"] else ""
    own = "" if rule == "stable" and not params["published"] else "; its members were not tested"
    return f"Each feature was divided by {level}a reference frame of {size}, {_FRAMES[rule]}{own}."


def describe_loading(entry: Entry) -> str:
    """The stable frame of intensities."""
    return (
        "Samples were normalised by the median log ratio of the most complete features, and groups by the bulk of "
        "those features that moved together. Standard errors allowed for the uncertainty of that normalisation, whose "
        f"prior standard deviation was {entry['params']['shift_sd']:g} in natural logs, and for a drift of up to 4% "
        "in each feature."
    )


def _shift(entry: Entry) -> str:
    shift = entry["shift"]
    found = [
        f"{median:.2f} ({low:.2f} to {high:.2f})" + f" for {group}" * (len(entry["groups"]) > 1)
        for group, median, low, high in zip(
            contrast_labels(entry), shift["median"], shift["low"], shift["high"], strict=True
        )
    ]
    step = " (per two standard deviations of a number)"
    if "step" in shift:
        step = f" per {shift['step']:.3g} units of the exposure" * (shift["step"] != 1 and entry["design"] != CONTRASTS)
    rivals = " The counts also allowed a second, clearly different shift." * any(map(isfinite, shift["rival"]))
    common = counted(len(entry["frame"]["candidates"]), "common feature")
    return (
        f"Each feature was divided by a reference frame built from {common}. The natural log shift of the unchanged "
        f"features against the library total{step} had a prior standard deviation of {entry['params']['shift_sd']:g}. "
        f"Results {allowing_for(entry)} that shift, whose estimate (95% interval) was {joined(found)}.{rivals}"
    )


def allowing_for(entry: Entry) -> str:
    """What the results did about the shift."""
    return "were averaged over the posterior of" if inverted_tests(entry) else "allowed for the uncertainty of"
