"""Users' columns and targets to contiguous arrays, and back.

Inputs pass through four stages: `read_table` makes one matrix of whatever the user
holds, `summarize` reduces any part of it to a summary that merges with the others,
`learn_encoding` turns the merged summary into an `Encoding`, and that encodes rows.
Targets take the same path in `targets`.
"""
