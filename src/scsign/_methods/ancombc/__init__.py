"""ANCOM-BC."""
