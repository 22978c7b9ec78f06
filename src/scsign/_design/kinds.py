"""The names of the designs, and the arguments that ask for them."""

from typing import Any

GROUPS, NUMBER, PAIRWISE, REST, TREND, CURVE = "groups", "number", "pairwise", "rest", "trend", "curve"
INTERACTION = "interaction"
"""Crosses one of the others with a second column."""

SCREEN = "screen"
"""Many exposures, each of which is one of `PLAIN`."""

PLAIN = frozenset({GROUPS, NUMBER})
LINEAR = PLAIN | {PAIRWISE, REST, TREND, INTERACTION}
"""Those whose hypotheses each test one column of a linear model."""
ALL = LINEAR | {CURVE}

ARGUMENTS: dict[str, dict[str, Any]] = {
    "reference": {"metavar": "LEVEL", "help": "the baseline, or 'rest'; needed if there are more than two levels"},
    "groups": {"metavar": "LEVEL", "nargs": "+", "help": "the levels to compare with it, in order for a trend"},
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
