"""The compiled loops of reading."""
