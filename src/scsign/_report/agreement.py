"""Where the tests of one modality agree."""

from dataclasses import dataclass

from scsign import pl
from scsign._design.words import is_screen
from scsign._messages import counted, holding_warnings, listing
from scsign._report.analysis import Analysis
from scsign._report.figures import Picture, picture
from scsign.get._concordance import shared_contrasts

_MOST_PICTURES = 3


@dataclass(frozen=True)
class Agreement:
    """On one contrast."""

    mod: str | None
    contrast: str
    hits: dict[str, int]
    """By key."""
    by_any: int
    by_all: int
    opposed: list[str]

    @property
    def doubt(self) -> str:
        return (
            f"For {self.contrast}, some of the tests on this page call {counted(len(self.opposed), 'feature')} in "
            f"opposite directions: {listing(self.opposed)}."
        )


def agreements(analyses: list[Analysis]) -> tuple[list[Agreement], list[Picture]]:
    """Of one modality's tests, with pictures of the contrasts in which the most is at stake."""
    first, keys, found = analyses[0], [own.key for own in analyses if not is_screen(own.entry)], []
    with holding_warnings():
        comparisons = shared_contrasts(first.adata, first.mod, keys) if keys[1:] else []
    for comparison in comparisons:
        table = comparison.agreement()
        hits = {key: int(own["significant"].sum()) for key, own in comparison.results.items()}
        verdicts = table["agreement"]
        opposed = first.names(table["feature"][verdicts == "conflict"].tolist())
        counts = (verdicts != "none").sum(), (verdicts == "all").sum()
        found.append(Agreement(first.mod, comparison.contrast, hits, *counts, opposed))
    pictures = [
        picture(
            f"Each test's calls for {own.contrast}, and how far their rankings agree",
            pl.concordance,
            first.data,
            list(own.hits),
            mod=first.mod,
            group=own.contrast,
            label_by=first.label_by,
        )
        for own in sorted(found, key=lambda own: (-len(own.opposed), -own.by_any))[:_MOST_PICTURES]
    ]
    return found, pictures
