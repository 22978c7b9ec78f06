"""The names of the designs, by which a method says what it takes."""

GROUPS, NUMBER = "groups", "number"
