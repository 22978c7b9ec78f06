"""The kinds of numbers that a table may hold, by which a method says what it takes."""

import math

COUNTS = "counts"
FRACTIONAL = "fractional counts"
RELATIVE = "relative abundances"
INTENSITY = "intensities"
LOGGED = "log-transformed values"
UNSURE = "values that may be amounts or their logs"
SIGNED = "negative values"
BINARY = "only presence and absence"

WHOLE_COUNTS = (COUNTS,)
READS = (COUNTS, FRACTIONAL)
ABUNDANCES = (*READS, RELATIVE)
AMOUNTS = (*ABUNDANCES, INTENSITY)
ANY_VALUES = (*AMOUNTS, LOGGED, UNSURE, SIGNED, BINARY)

LOG_BASES = {"log2": 2.0, "ln": math.e, "log10": 10.0}
DECLARED = ("counts", "relative", "intensity", *LOG_BASES)
"""What `scale=` takes."""
