"""The sign test many times over: in each cohort, or against each exposure."""

from scsign._many.meta import MetaAnalysis
from scsign._many.screen import Screen
from scsign._methods import METHODS
from scsign._methods.base import Method

ANALYSES: dict[str, type[Method]] = METHODS | {own.name: own for own in (MetaAnalysis, Screen)}
"""All that can be stored."""
