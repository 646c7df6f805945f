"""The steps of the dense encoding. Each has its fitting, its NumPy form and its saved state.

`apply` is the NumPy form. The reference runs it, and the exports trace it, so it keeps to the
operations that `fastfc.export` can follow.
"""
