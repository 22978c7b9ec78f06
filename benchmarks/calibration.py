"""False discoveries and power when known effects are implanted in five real cohorts."""

from functools import cache, partial
from typing import Any

import implant
import numpy as np
import pandas as pd
from anndata import AnnData
from harness import run
from methods import METHODS

load_cohort = cache(implant.load_cohort)


def as_case(study: implant.Study) -> tuple[AnnData, dict[str, Any]]:
    obs = study.obs.set_axis(study.obs.index.astype(str))
    adata = AnnData(study.counts.to_numpy(), obs=obs, var=pd.DataFrame({"truth": study.truth}))
    return adata, {"covariates": list(obs.columns.drop("group"))}


def implanted(scenario: implant.Scenario, cohort: str, seed: int) -> tuple[AnnData, dict[str, Any]]:
    adata, arguments = as_case(implant.make_study(load_cohort(cohort), scenario, seed))
    adata.var["true_log2fc"] = adata.var["truth"] * np.log2(scenario.fold)
    return adata, arguments


if __name__ == "__main__":
    scenarios = {name: partial(implanted, scenario) for name, scenario in implant.SCENARIOS.items()}
    run("calibration", scenarios, implant.COHORTS, list(METHODS), seeds=40)
