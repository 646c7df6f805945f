# Columns to rows. NumPy would pass over the whole matrix once for each column.
#
# They go through a small tile, so that both the columns and the rows are touched in order: strides
# that are powers of two would otherwise crowd into one set of the cache.

cpdef enum:
    TILE_COLUMNS = 64

cdef enum:
    TILE_BYTES = 256  # of each column
    PADDED_BYTES = TILE_BYTES + 16

ctypedef fused real_t:
    float
    double


def interleave(real_t[:, ::1] out, const Py_ssize_t[::1] places, list columns):
    """Copy each of `columns`, contiguous and of the type of `out`, to its place in the rows."""
    cdef Py_ssize_t i, j, first = 0, rows, count = len(columns)
    cdef Py_ssize_t stride = PADDED_BYTES // sizeof(real_t)
    cdef const real_t *sources[TILE_COLUMNS]
    cdef cnp.ndarray column
    if count > TILE_COLUMNS or count != places.shape[0]:
        raise ValueError("the columns do not fit a tile")
    for j in range(count):
        column = columns[j]
        fits = column.ndim == 1 and len(column) == out.shape[0] and cnp.PyArray_ISCARRAY_RO(column)
        if not fits or column.itemsize != sizeof(real_t) or not 0 <= places[j] < out.shape[1]:
            raise ValueError("a column does not fit the rows")
        sources[j] = <const real_t *>cnp.PyArray_DATA(column)
    cdef real_t *tile = <real_t *>resized(NULL, (count + 1) * PADDED_BYTES)
    cdef real_t *row
    with nogil:
        while first < out.shape[0]:
            rows = min(<Py_ssize_t>(TILE_BYTES // sizeof(real_t)), out.shape[0] - first)
            for j in range(count):
                memcpy(tile + j * stride, sources[j] + first, rows * sizeof(real_t))
            for i in range(rows):
                row = &out[first + i, 0]
                for j in range(count):
                    row[places[j]] = tile[j * stride + i]
            first += rows
    PyMem_Free(tile)
