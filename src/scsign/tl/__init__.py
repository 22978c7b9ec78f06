"""Tests, which write their results into the AnnData."""

from scsign.tl._aldex2 import aldex2
from scsign.tl._ancom import ancom
from scsign.tl._ancombc import ancombc
from scsign.tl._clade_test import clade_test
from scsign.tl._community_test import community_test
from scsign.tl._meta_analysis import meta_analysis
from scsign.tl._moderated_test import moderated_test
from scsign.tl._null_check import null_check
from scsign.tl._reference_frame import reference_frame
from scsign.tl._screen import screen
from scsign.tl._set_test import set_test
from scsign.tl._sign_test import sign_test
from scsign.tl._to_rank_genes_groups import to_rank_genes_groups

__all__ = [
    "aldex2",
    "ancom",
    "ancombc",
    "clade_test",
    "community_test",
    "meta_analysis",
    "moderated_test",
    "null_check",
    "reference_frame",
    "screen",
    "set_test",
    "sign_test",
    "to_rank_genes_groups",
]
