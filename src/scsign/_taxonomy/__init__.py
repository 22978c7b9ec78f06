"""Lineages, and the taxa that they sort features into."""
