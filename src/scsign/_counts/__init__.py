"""The table in blocks, its scale, and depth matching."""
