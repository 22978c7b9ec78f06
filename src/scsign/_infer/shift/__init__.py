"""The search for the shift of the unchanged features, which every default test starts from."""

DEFAULT_SD = 0.35
