"""The sign test of every feature against each of many exposures."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scsign._design.kinds import PLAIN
from scsign._design.words import MOST_NAMED
from scsign._many.base import Repeated, describe_each
from scsign._messages import counted, joined
from scsign._methods.base import Record, described
from scsign._methods.phrases import decision, mean_ratios, repeated_samples
from scsign._methods.sign.text import model_name

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

MOST_PAIRS = 10_000_000


@dataclass(frozen=True)
class Screen(Repeated):
    """See `tl.screen`."""

    name = "screen"
    designs = PLAIN

    exposures: Any = described("a modality of an h5mu, or the columns to test", nargs="+", metavar="NAME")

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        """One exposure."""
        return self.test.fit(study, effects=effects)

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry = record.entry
        pairs = zip(entry["exposures"], entry["references"], entry["numeric"], strict=True)
        baselines = [f"{level} ({name})" for name, level, numeric in dict.fromkeys(pairs) if not numeric]
        skipped = len(entry["skipped"]["exposures"])
        sentences = [
            *[f"The reference levels were {joined(baselines)}."] * (0 < len(baselines) <= MOST_NAMED),
            *[f"We skipped {counted(skipped, 'further exposure')} that could not be tested."] * bool(skipped),
            *describe_each(record, "exposure"),
            *repeated_samples(entry),
            f"Effects are log odds, per unit of a numeric exposure, from {model_name(entry['params'])}.",
            "P-values come from two-sided score tests.",
            *mean_ratios(entry) * record.has_fold_changes,
        ]
        return [*sentences, decision(entry)]
