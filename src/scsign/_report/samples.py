"""The values of single samples, which the page draws on a click."""

from typing import Any

import numpy as np

from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.scales import AMOUNTS, INTENSITY
from scsign._data.stored import StoredTest
from scsign._design.words import has_several_columns
from scsign._report.depth import Depth
from scsign._report.layouts import layout_of
from scsign._report.packing import packed_numbers
from scsign._types import Ints
from scsign.pl._values import sample_divisors

_SHARE_OF_EXPOSURES = 0.25


def packed_samples(
    test: StoredTest, features: Ints, contrasts: list[int], depth: Depth | None, most: int
) -> dict[str, Any]:
    """The first of these features and, of several tested columns, contrasts, up to about `most` numbers."""
    if has_several_columns(test.entry):
        shown = contrasts[: max(int(_SHARE_OF_EXPOSURES * most / len(test.rows)), 1)]
        layouts = [layout_of(test.of_contrast(index)) for index in shown]
    else:
        layouts = [layout_of(test)]
    table = test.table()
    sizes = np.concatenate([np.diff(block.indptr) for block in table.blocks(SCAN_CELLS)])
    kept = features[: max(np.searchsorted(sizes[features].cumsum(), most - len(layouts) * len(test.rows)), 1)]
    values = table.take(features=np.sort(kept)).read()[:, kept.argsort().argsort()]
    values.sort_indices()
    (divisors, quantity), subjects = sample_divisors(test, None), test.subjects()
    intensities = test.entry["scale"] == INTENSITY
    # Steps between samples compress far better than their positions do.
    steps = np.diff(values.indices, prepend=0)
    return {
        "names": test.adata.obs_names[test.rows].tolist(),
        "subjects": None if subjects is None else packed_numbers(subjects),
        "layouts": [layout.packed() for layout in layouts],
        "layoutByContrast": has_several_columns(test.entry),
        "starts": packed_numbers(values.indptr),
        "steps": packed_numbers(steps),
        "values": packed_numbers(values.data),
        "divisors": packed_numbers(divisors),
        "quantity": quantity,
        # Such a test stores no level for each sample, so its features are shown as shares.
        "lacksFrame": test.frame_level() is None
        and test.params.get("frame") not in ("none", "total")
        and not intensities,
        "logarithmic": test.entry["scale"] in AMOUNTS,
        "undetected": intensities,
        "missingIsLowest": test.params.get("missing") == "lowest",
        "depth": None if depth is None else packed_numbers(depth.reads),
    }
