"""What is built on the sign test: in each cohort, against each exposure, and for clades, sets or the community."""

from scsign._many.clades import CladeTest
from scsign._many.community import CommunityTest
from scsign._many.meta import MetaAnalysis
from scsign._many.screen import Screen
from scsign._many.sets import SetTest
from scsign._methods import METHODS
from scsign._methods.base import Method

ANALYSES: dict[str, type[Method]] = METHODS | {
    own.name: own for own in (MetaAnalysis, Screen, CladeTest, SetTest, CommunityTest)
}
"""All that can be stored."""
