"""The parts of the `scsign` command."""


class UsageError(ValueError):
    """The command line itself is wrong."""
