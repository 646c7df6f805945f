# cython: language_level=3
"""The loops over the cells of a column."""

import numpy as np


def factorize(values):
    """Return the distinct objects in order of appearance, and each value's position in them."""
    cdef list objects = values.tolist()
    cdef dict seen = {}
    cdef Py_ssize_t i
    codes = np.empty(len(objects), dtype=np.intp)
    cdef Py_ssize_t[::1] out = codes
    for i in range(len(objects)):
        value = objects[i]
        if isinstance(value, float) and value != value:
            value = None  # each NaN object would count as a value of its own
        code = seen.get(value)
        if code is None:
            code = seen[value] = len(seen)
        out[i] = code
    return list(seen), codes
