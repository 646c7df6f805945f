"""The "read" stage: users' columns and targets to prepared rows.

`read_table` splits whatever the user holds into columns of cells. `survey` reduces any part of a
table to a record that merges with those of the other parts, and `fit_reader` settles from it how
each column is read ever after. Targets take the same path in `targets`.
"""
