"""Standard errors and tail areas: the independent units, one regression, and the tests that are built on it."""
