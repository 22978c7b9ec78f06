"""False discoveries and power in harder designs, implanted in the same five cohorts. `--real` runs real studies."""

import sys
from functools import partial

import design_studies
from design_cases import asked, cages, continuous, groups, hump, levels, proportions, repeated, trial
from harness import run
from implant import COHORTS

FAULTS = {"changed": 0.3, "one_way": True, "depth_ratio": 4, "confounded": True}
SCENARIOS = {
    "65 v 15, null": partial(groups, n_per_group=(65, 15), changed=0),
    "65 v 15": partial(groups, n_per_group=(65, 15)),
    "65 v 15 shallow, null": partial(groups, n_per_group=(65, 15), changed=0, depth_ratio=4),
    "65 v 15 shallow": partial(groups, n_per_group=(65, 15), depth_ratio=4),
    "65 shallow v 15": partial(groups, n_per_group=(15, 65), depth_ratio=4),
    "all faults": partial(groups, n_per_group=40, **FAULTS),
    "all faults, 65 v 15": partial(groups, n_per_group=(65, 15), **FAULTS),
    "tenfold depth, null": partial(groups, n_per_group=40, changed=0, depth_ratio=10),
    "proportions, depth": partial(proportions, n_per_group=40, depth_ratio=4),
    "omnibus, null": partial(groups, n_per_group=(25, 25, 25), changed=0),
    "omnibus": partial(groups, n_per_group=(25, 25, 25)),
    "omnibus, unequal, depth, null": partial(groups, n_per_group=(45, 20, 10, 10), changed=0, depth_ratio=4),
    "omnibus, all faults": partial(groups, n_per_group=(40, 25, 15), **FAULTS),
    "continuous, null": partial(continuous, changed=0),
    "continuous": continuous,
    "continuous, skewed, depth, null": partial(continuous, skewed=True, changed=0, depth_ratio=4),
    "continuous, all faults": partial(continuous, **FAULTS),
    "paired, depth, null": partial(repeated, visits=[[0, 1]] * 25, changed=0, depth_ratio=4),
    "paired": partial(repeated, visits=[[0, 1]] * 25),
    "between subjects, depth, null": partial(
        repeated, visits=[[0] * 4] * 20 + [[1] * 2] * 10, changed=0, depth_ratio=4
    ),
    "between subjects": partial(repeated, visits=[[0] * 3, [1] * 3] * 15),
    "partly paired": partial(repeated, visits=[[0, 1]] * 12 + [[0, 0]] * 15 + [[1]] * 8),
    "omnibus within subjects": partial(repeated, visits=[[0, 1, 2, 3]] * 15, depth_ratio=2),
}

NULL, SHALLOW, BOTH = {"changed": 0}, {"depth_ratio": 4}, {"mains": "arm, visit"}
CAGES = ("cage", "mouse", "visit", "change", "change within")
ONE_WAY = {"changed": 0.3, "directions": (1,)}
trend = partial(asked, levels, arguments={"trend": True, "groups": ["control", "case", "case2"]}, effect=[0, 0.75, 1.5])
pairwise = partial(asked, levels, arguments={"pairwise": True}, effect=[0, 0, 1])
rest = partial(asked, levels, arguments={"reference": "rest", "groups": ["case2"]}, effect=[0, 0, 1])
presence = partial(asked, groups, arguments={"sign": "presence"}, n_per_group=40)
SCENARIOS |= {
    "trial, null": partial(trial, **NULL),
    "trial, depth, null": partial(trial, **NULL, **SHALLOW),
    "trial, arm effect, null": partial(trial, **NULL, mains="arm"),
    "trial, visit effect, null": partial(trial, **NULL, mains="visit"),
    "trial, both effects, null": partial(trial, **NULL, **BOTH),
    "trial, both effects, depth, null": partial(trial, **NULL, **BOTH, **SHALLOW),
    "trial of 70 v 30, both effects, null": partial(trial, arms=(70, 30), **NULL, **BOTH),
    "trial, erratic, null": partial(trial, erratic=True, **NULL),
    "trial of 45 v 8 erratic, null": partial(trial, arms=(45, 8), erratic=True, **NULL),
    "trial": trial,
    "trial, both effects, depth": partial(trial, **BOTH, **SHALLOW),
    "trial, one way": partial(trial, **ONE_WAY),
    "four visits, gaps, both effects, depth, null": partial(trial, n_visits=4, missing=0.2, **NULL, **BOTH, **SHALLOW),
    "four visits, gaps": partial(trial, n_visits=4, missing=0.2),
    "slope, gaps, both effects, depth, null": partial(
        trial, n_visits=4, missing=0.2, numeric=True, **NULL, **BOTH, **SHALLOW
    ),
    "slope, gaps": partial(trial, n_visits=4, missing=0.2, numeric=True),
    "two factors, arm effect, null": partial(trial, independent=True, **NULL, mains="arm"),
    "two factors, both effects, null": partial(trial, independent=True, **NULL, **BOTH),
    "two factors, 35 v 15, both effects, depth, null": partial(
        trial, independent=True, arms=(35, 15), **NULL, **BOTH, **SHALLOW
    ),
    "two factors": partial(trial, independent=True, arms=(25, 25)),
    "trend, depth, null": partial(trend, depth=[1, 0.25, 0.25], **NULL),
    "trend": trend,
    "trend, one way, depth": partial(trend, depth=[1, 0.5, 0.25], **ONE_WAY),
    "pairwise, depth, null": partial(pairwise, depth=[1, 0.25, 0.5], **NULL),
    "pairwise": pairwise,
    "pairwise, one way, depth": partial(pairwise, depth=[1, 0.25, 0.5], **ONE_WAY),
    "rest, depth, null": partial(rest, depth=[1, 0.25, 0.5], **NULL),
    "rest": rest,
    "curve, depth, null": partial(hump, **NULL, **SHALLOW),
    "curve": hump,
    "curve, one way, depth": partial(hump, **ONE_WAY, **SHALLOW),
    **{f"cages, by {by}, depth, null": partial(cages, by=by, **NULL, **SHALLOW) for by in CAGES},
    **{f"cages, by {by}": partial(cages, by=by) for by in CAGES},
    "presence, depth, null": partial(presence, **NULL, **SHALLOW),
    "presence": presence,
    "presence, all faults": partial(presence, **FAULTS),
}

if __name__ == "__main__":
    if sys.argv[1:] == ["--real"]:
        design_studies.main()
    else:
        run("designs", SCENARIOS, COHORTS, ["sign_test", "S conditional"], seeds=40)
