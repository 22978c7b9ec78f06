"""ANCOM."""
