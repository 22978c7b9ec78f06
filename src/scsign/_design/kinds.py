"""The names of the designs, and the arguments that ask for them."""

from typing import Any

GROUPS, NUMBER, PAIRWISE, REST, TREND, CURVE = "groups", "number", "pairwise", "rest", "trend", "curve"
CONTRASTS = "contrasts"
INTERACTION = "interaction"
"""Crosses one of the others with a second column."""

WEIGHTED, THRESHOLD = "weighted", "min_log2fc"
"""Contrasts that are more than a pair, and a null hypothesis that allows a small change."""
VARIABLES = "variables"
"""Several columns, each adjusted for the others."""
SCREEN = "screen"
"""Many exposures, each of which is one of `PLAIN`."""

PLAIN = frozenset({GROUPS, NUMBER})
BETWEEN_LEVELS = frozenset({GROUPS, PAIRWISE, CONTRASTS})
LINEAR = PLAIN | BETWEEN_LEVELS | {REST, TREND, INTERACTION}
"""Those whose hypotheses each test one column of a linear model."""
ALL = LINEAR | {CURVE, WEIGHTED, THRESHOLD, VARIABLES}

ARGUMENTS: dict[str, dict[str, Any]] = {
    "reference": {
        "metavar": "LEVEL",
        "nargs": "+",
        "help": "the baseline, or 'rest'; needed if there are more than two levels; for several columns, COLUMN=LEVEL",
    },
    "groups": {"metavar": "LEVEL", "nargs": "+", "help": "the levels to compare with it, in order for a trend"},
    "contrasts": {
        "metavar": "WORD",
        "nargs": "+",
        "action": "append",
        "help": "once for each: a level and its reference, or a name and weights, as in both a=0.5 b=0.5 ctrl=-1",
    },
    "min_log2fc": {"metavar": "SIZE", "type": float, "help": "test for changes larger than this, either way"},
    "covariates": {"metavar": "COLUMN", "nargs": "+", "help": "columns to adjust for"},
    "subject": {
        "metavar": "COLUMN",
        "nargs": "*",
        "help": "names repeated samples, outermost first; empty if there are none",
    },
    "interaction": {"metavar": "COLUMN", "help": "test whether the change over this column differs between groups"},
    "baseline": {"metavar": "LEVEL", "help": "the level of that column from which changes are taken"},
    "trend": {"action": "store_true", "help": "one test of a rise or fall along ordered levels"},
    "pairwise": {"action": "store_true", "help": "compare every pair of levels"},
    "curve": {"action": "store_true", "help": "let a number act along a smooth curve"},
}
"""With their settings for the command."""
