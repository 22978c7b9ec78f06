"""Standard errors and tail areas: the independent units, and an engine each for scores and for logs."""
