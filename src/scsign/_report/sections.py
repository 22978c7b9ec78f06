"""All that the page shows of one analysis."""

from dataclasses import dataclass

from scsign import get, pl
from scsign._counts.scales import INTENSITY
from scsign._data.stored import StoredTest
from scsign._data.tested_labels import RelabelledError
from scsign._design.kinds import VARIABLES
from scsign._design.words import is_screen
from scsign._messages import holding_warnings
from scsign._report import answer, frame
from scsign._report.analysis import Analysis
from scsign._report.call import python_call
from scsign._report.depth import Depth, depth_of
from scsign._report.doubts import doubts, null_runs
from scsign._report.figures import Picture, picture
from scsign._report.packing import payload
from scsign._report.rows import packed_rows
from scsign._report.samples import packed_samples
from scsign._types import Floats

_MOST_NULL_CHECKS, _MOST_EXPOSURES = 3, 12


@dataclass(frozen=True)
class Section:
    """For `page/analysis.html`."""

    analysis: Analysis
    question: str
    outcomes: list[answer.Outcome]
    meaning: str
    doubts: list[str]
    payload: str
    n_rows: int
    """Of the results, the page holds so many."""
    no_samples: str
    """Why it has no values of single samples."""
    depth: Depth | None
    frame: str
    shifts: list[tuple[str, Floats]]
    null_runs: list[tuple[str, int]]
    pictures: dict[str, list[Picture]]
    methods: str
    call: str


def section(analysis: Analysis, most_rows: int, most_values: int) -> Section:
    """The results outlast the values and columns that were tested, so the page can do without those."""
    rows = analysis.results.head(most_rows)
    content, features, contrasts = packed_rows(analysis, rows)
    relabelled: list[str] = []
    try:
        test = StoredTest.whole(analysis.data, analysis.key, analysis.mod)
        depth, no_samples = depth_of(test, analysis.leading_contrasts(_MOST_EXPOSURES)), ""
        content["samples"] = packed_samples(test, features, contrasts, depth, most_values)
    except (ValueError, KeyError) as error:
        depth, no_samples = None, str(error.args[0])
        relabelled = [no_samples] * isinstance(error, RelabelledError)
    with holding_warnings():
        methods = get.methods_text(analysis.data, analysis.key, mod=analysis.mod)
    return Section(
        analysis=analysis,
        question=answer.question(analysis),
        outcomes=answer.outcomes(analysis),
        meaning=answer.meaning_of_a_hit(analysis),
        doubts=relabelled + doubts(analysis, depth),
        payload=payload(content),
        n_rows=len(rows),
        no_samples=no_samples,
        depth=depth,
        frame=frame.frame_in_words(analysis),
        shifts=frame.shifts(analysis),
        null_runs=null_runs(analysis),
        pictures=_pictures(analysis),
        methods=methods,
        call=python_call(analysis),
    )


def _pictures(analysis: Analysis) -> dict[str, list[Picture]]:
    plots, test = analysis.method.plots, (analysis.data, analysis.key)
    options = {"mod": analysis.mod, "label_by": analysis.label_by}
    found: dict[str, list[Picture]] = {"heatmap": [], "frame": [], "null_check": [], "detection": []}
    if analysis.entry["scale"] == INTENSITY:
        description = "Each sample's loading and share of missing values"
        found["detection"].append(picture(description, pl.detection, *test, mod=analysis.mod))
    if "heatmap" in plots or VARIABLES in analysis.entry:
        found["heatmap"].append(picture("The strongest features' effects, as a heat map", pl.heatmap, *test, **options))
    if "reference_frame" in plots and analysis.entry["frame"]["method"] not in ("none", "total"):
        found["frame"].append(
            picture("The reference frame, and what hangs on it", pl.reference_frame, *test, **options)
        )
    for name, _ in sorted(null_runs(analysis), key=lambda family: -family[1])[:_MOST_NULL_CHECKS]:
        description, group = (
            f"Hits and p-values of {name} with shuffled labels",
            None if is_screen(analysis.entry) else name,
        )
        found["null_check"].append(picture(description, pl.null_check, *test, mod=analysis.mod, group=group))
    return found
