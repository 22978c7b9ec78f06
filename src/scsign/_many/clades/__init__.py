"""The sign test of every clade's summed counts."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from scsign._counts.scales import ABUNDANCES
from scsign._design.kinds import ALL
from scsign._many.base import SIGN_TEST_OPTIONS, Repeated
from scsign._messages import joined, option
from scsign._methods.base import Record
from scsign._methods.sign.text import sentences
from scsign._types import as_list

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study


@dataclass(frozen=True, kw_only=True)
class CladeTest(Repeated):
    """See `tl.clade_test`."""

    name = "clade_test"
    tested = "clades"
    designs = ALL

    ranks: Any

    def validated(self, study: "Study") -> Self:
        from scsign._taxonomy.lineage import RANKS
        from scsign._taxonomy.taxa import assigned_ranks, checked_rank, required_taxonomy

        taxonomy = required_taxonomy(study.counts.var)
        asked = [checked_rank(taxonomy, name, "ranks=") for name in as_list(self.ranks)]
        # That all bacteria together are higher would only restate the shift.
        ranks = assigned_ranks(taxonomy, least=2) if self.ranks is None else [own for own in RANKS if own in asked]
        if not ranks:
            cause = "the taxonomy has two names at no rank" if self.ranks is None else "ranks= is empty"
            raise ValueError(f"There is no rank to test, since {cause}.")
        if study.counts.scale not in ABUNDANCES or study.counts.incomplete is not None:
            raise ValueError(
                f"The table holds {study.counts.scale}, and clades are sums of counts or proportions without gaps. If "
                f"that is what the values are, say so with {option('scale', 'counts')} or 'relative'."
            )
        return replace(super().validated(study), ranks=ranks)

    def fit(self, study: "Study", *, effects: bool) -> "Result":
        from scsign._many.clades.fit import fit

        return fit(self, study, effects=effects)

    @classmethod
    def describe(cls, record: Record) -> list[str]:
        summed = (
            f"Counts were summed over the clades of each rank ({joined(record.entry['params']['ranks'])}). The sums "
            "were tested against the frame of the features themselves."
        )
        entry = record.entry | {"params": record.entry["params"] | SIGN_TEST_OPTIONS}
        return [summed, *sentences(replace(record, entry=entry), "clades of each rank")]
