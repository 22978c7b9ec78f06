"""From columns and arguments to the hypotheses that a study asks about."""
