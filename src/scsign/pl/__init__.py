"""Plots of stored results. Each returns its Axes, or the Figure if it has several panels, and shows nothing."""

from scsign.pl._aldex2 import effect
from scsign.pl._clades import clades
from scsign.pl._composition import composition
from scsign.pl._concordance import concordance
from scsign.pl._detection import detection
from scsign.pl._diversity import diversity
from scsign.pl._feature import feature
from scsign.pl._forest import forest
from scsign.pl._heatmap import heatmap
from scsign.pl._ma import ma
from scsign.pl._null_check import null_check
from scsign.pl._ordination import ordination
from scsign.pl._reference_frame import reference_frame
from scsign.pl._trajectory import trajectory
from scsign.pl._volcano import volcano

__all__ = [
    "clades",
    "composition",
    "concordance",
    "detection",
    "diversity",
    "effect",
    "feature",
    "forest",
    "heatmap",
    "ma",
    "null_check",
    "ordination",
    "reference_frame",
    "trajectory",
    "volcano",
]
