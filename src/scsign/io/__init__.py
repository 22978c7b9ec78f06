"""Read tables of abundances and their metadata, and write a report."""

from scsign.io._annotations import read_metadata
from scsign.io._read import read
from scsign.io._write_report import write_report

__all__ = ["read", "read_metadata", "write_report"]
