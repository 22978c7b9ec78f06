"""False discoveries and power when many features change at once, or one takes over the library."""

from functools import partial
from typing import Any

import shifts
from anndata import AnnData
from calibration import as_case, load_cohort
from harness import run
from implant import COHORTS


def shifted(kind: str, cohort: str, seed: int) -> tuple[AnnData, dict[str, Any]]:
    return as_case(shifts.make_study(load_cohort(cohort), kind, seed))


if __name__ == "__main__":
    scenarios = {kind: partial(shifted, kind) for kind in shifts.KINDS}
    run(
        "community_shifts",
        scenarios,
        COHORTS,
        ["sign_test", "S conditional", "moderated_test", "ancombc", "Wilcoxon"],
        seeds=40,
    )
