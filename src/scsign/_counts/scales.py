"""The kinds of numbers that a table may hold, by which a method says what it takes."""

COUNTS = "counts"
FRACTIONAL = "fractional counts"
RELATIVE = "relative abundances"
LOGGED = "log-transformed values"
SIGNED = "negative values"
BINARY = "only presence and absence"

WHOLE_COUNTS = (COUNTS,)
ABUNDANCES = (COUNTS, FRACTIONAL, RELATIVE)
ANY_VALUES = (*ABUNDANCES, LOGGED, SIGNED, BINARY)
