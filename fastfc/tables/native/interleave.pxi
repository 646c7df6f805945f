# Columns to rows. NumPy would pass over the whole matrix once for each column.

cdef enum:
    TILE_ROWS = 16  # are written together, while each column gives a cache line or two

ctypedef fused real_t:
    float
    double


def interleave(real_t[:, ::1] out, const Py_ssize_t[::1] places, list columns):
    """Copy each of `columns`, contiguous and of the type of `out`, to its place in the rows."""
    cdef Py_ssize_t rows = out.shape[0], width = out.shape[1], count = len(columns)
    cdef size_t[::1] addresses = np.empty(count, np.uintp)
    cdef Py_ssize_t i, j, first = 0, last
    cdef cnp.ndarray column
    cdef const real_t *source
    cdef real_t *target
    for j in range(count):
        column = columns[j]
        fits = column.ndim == 1 and len(column) == rows and cnp.PyArray_ISCARRAY_RO(column)
        if not fits or column.itemsize != sizeof(real_t) or not 0 <= places[j] < width:
            raise ValueError("a column does not fit the rows")
        addresses[j] = <size_t>cnp.PyArray_DATA(column)
    with nogil:
        while first < rows:
            last = min(first + TILE_ROWS, rows)
            for j in range(count):
                source, target = <const real_t *>addresses[j], &out[0, places[j]]
                for i in range(first, last):
                    target[i * width] = source[i]
            first = last
