"""Tests of the community as a whole: its composition, its dispersion and its diversity."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from scsign._counts.scales import ABUNDANCES
from scsign._design.kinds import LINEAR
from scsign._messages import use_default
from scsign._methods.base import Method, Record
from scsign._methods.phrases import depth_matching, repeated_samples

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study

ROWS = COMPOSITION, DISPERSION, RICHNESS, SHANNON = "composition", "dispersion", "richness", "shannon"
DISTANCES = {"braycurtis": "Bray-Curtis", "jaccard": "Jaccard"}
MOST_SAMPLES = 5000
"""A matrix of their distances takes 200 MB, and a test holds several."""
N_AXES = 3


@dataclass(frozen=True)
class CommunityTest(Method):
    """See `tl.community_test`."""

    name = "community_test"
    effect = "log odds"
    subject = "The community as a whole"
    tested = "properties of the community"
    designs = LINEAR
    fits_all_levels = False

    distance: str
    depth: int | None
    n_permutations: int
    distances: Any = field(compare=False, repr=False)
    """The matrix that `distance` names in `obsp`, if it does."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.published:
            raise ValueError(f"{self.name} has no published form. {use_default()}")
        for name, value in ("n_permutations", self.n_permutations), ("depth", 1 if self.depth is None else self.depth):
            if isinstance(value, bool) or not isinstance(value, Integral) or value < 1:
                raise ValueError(f"{name} must be a positive whole number, not {value!r}.")

    @property
    def scales(self) -> Collection[str]:
        return ABUNDANCES

    def omnibus_pairs(self, study: "Study") -> list[tuple[int, int]]:
        """All, since among levels of equal size the study's `links` lead to the richest, and richness is tested."""
        return list(combinations(range(len(study.question.levels or ())), 2))

    def validated(self, study: "Study") -> Self:
        if (count := len(study.counts.samples)) > MOST_SAMPLES:
            raise ValueError(
                f"The test of the community compares every pair of samples, so it takes at most {MOST_SAMPLES:,}, and "
                f"there are {count:,}. Test a random part of them."
            )
        depth = self.depth and int(self.depth)
        return replace(super().validated(study), n_permutations=int(self.n_permutations), depth=depth)

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._many.community.fit import fit

        return fit(self, study, effects=effects)

    @classmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        return "a permutation test of composition, and tests of dispersion and diversity"

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        entry, params = record.entry, record.entry["params"]
        name = DISTANCES.get(params["distance"])
        distances = f"{name} distances" if name else f"the distances {params['distance']!r}, taken as they were"
        joins = "and one of the distances, " * (params["interaction"] is None)
        depth = f"at a depth of {entry['depth']:,} reads"
        depth += ", without the counts that fall below the detection limit" * (entry["detection_floor"] > 1)
        diversities = f"Richness and Shannon's index are expected values {depth}."
        if not entry["reads_known"]:
            diversities = (
                "Shannon's index is that of the proportions as they are. Their reads were estimated from the smallest "
                f"values, and richness is the expected value {depth}."
            )
        return [
            depth_matching(entry),
            *repeated_samples(entry),
            f"Composition was tested with two statistics of the features' ranks, for many small changes and for a few "
            f"large ones, {joins}which were joined by the harmonic mean of their p-values within one test of "
            f"{params['n_permutations']:,} permutations.",
            "PERMANOVA (Anderson 2001, Austral Ecology 26:32), the principal coordinates and each sample's distance to "
            f"its group's centroid (Anderson 2006, Biometrics 62:245) were based on {distances}.",
            diversities,
            "They were compared by rank tests, and dispersion by a score test of the squared distances, all two-sided.",
        ]
