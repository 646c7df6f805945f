"""Dates and times: their shapes as text, and the survey that settles their order and zone."""
