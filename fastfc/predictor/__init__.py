"""A fitted model as a sequence of stages: read, encode, members, combine and decode."""
