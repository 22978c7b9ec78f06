"""A test of whether the members of each set of features move together."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from scsign._design.kinds import LINEAR, VARIABLES
from scsign._many.base import Repeated
from scsign._methods.base import Record
from scsign._methods.framed import describe_frame
from scsign._methods.phrases import decision, depth_matching, repeated_samples

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study


@dataclass(frozen=True, kw_only=True)
class SetTest(Repeated):
    """See `tl.set_test`."""

    name = "set_test"
    subject = "The joint change of each set of features"
    tested = "sets"
    designs = LINEAR | {VARIABLES}
    fits_all_levels = False

    sets: str | None
    """The column of `var` or the file, if the sets came from one."""
    match_by: str | None
    min_features: int
    members: Any = field(compare=False, repr=False)
    """The sets' names, the members' ids, and the weights of the ones by the others. None for a column of `var`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.min_features, Integral) or self.min_features < 1:
            raise ValueError(f"min_features must be a positive whole number, not {self.min_features!r}.")

    def validated(self, study: "Study") -> Self:
        return replace(super().validated(study), min_features=int(self.min_features))

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._many.sets.fit import fit

        return fit(self, study)

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry = record.entry
        return [
            describe_frame(record),
            *[depth_matching(entry)] * (entry["frame"]["method"] != "none"),
            *repeated_samples(entry),
            f"Each set with at least {entry['params']['min_features']} tested members was tested by a two-sided score "
            "test of its members' mean rank in each sample, which allows for their correlation. The variance also "
            "included that of a random set of as many features.",
            *["Fold changes are the means of the members' log2 fold changes."] * record.has_fold_changes,
            decision(entry, tested=cls.tested),
        ]
