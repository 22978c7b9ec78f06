"""Preparing a table for testing."""

from scsign.pp._aggregate_taxa import aggregate_taxa
from scsign.pp._composition import composition
from scsign.pp._filter_features import filter_features
from scsign.pp._library_size import library_size
from scsign.pp._log_ratio import log_ratio
from scsign.pp._pseudobulk import pseudobulk

__all__ = ["aggregate_taxa", "composition", "filter_features", "library_size", "log_ratio", "pseudobulk"]
