"""The sign and rank tests."""
