# Single passes that accept what is plainly right. What they do not accept goes on to
# fastfc/_validation.py, which decides, and names the fault.

cdef double SUM_TOLERANCE = 1e-4  # well inside that of the full check

ctypedef fused real:
    float
    double

ctypedef fused index:
    int32_t
    int64_t


def are_examples(Architecture shape not None, X, Y, double low, double high, bint sum_to_one):
    """Tell whether the kernels can read X and Y as they are, and Y is finite and within bounds."""
    if not is_plain(Y, 2, shape.dtype.type_num) or (<cnp.ndarray>Y).shape[1] != shape.outputs:
        return False
    cdef Py_ssize_t rows = len(Y)
    if rows == 0 or rows != plain_rows(shape, X):
        return False
    if shape.kernels.item_bytes == 4:
        return within(<float *>address(Y), rows, shape.outputs, low, high, sum_to_one)
    return within(<double *>address(Y), rows, shape.outputs, low, high, sum_to_one)


cdef Py_ssize_t plain_rows(Architecture shape, X) except -1:
    """Count the rows of X if the kernels can read it as it is, and return 0 otherwise."""
    if is_plain(X, 2, shape.dtype.type_num):
        return len(X) if (<cnp.ndarray>X).shape[1] == shape.inputs else 0
    if getattr(X, "format", None) != "csr" or X.shape[1:] != (shape.inputs,):
        return 0
    cdef Py_ssize_t rows = X.shape[0]
    values, columns, starts = X.data, X.indices, X.indptr
    if not (is_plain(values, 1, shape.dtype.type_num) or is_plain(values, 1, cnp.NPY_INT64)):
        return 0
    cdef int kind = cnp.NPY_INT32 if is_plain(starts, 1, cnp.NPY_INT32) else cnp.NPY_INT64
    if not (is_plain(starts, 1, kind) and is_plain(columns, 1, kind)):
        return 0
    if len(starts) != rows + 1 or not len(values) == len(columns) == starts[rows]:
        return 0
    cdef char *c = address(columns)
    cdef char *s = address(starts)
    if kind == cnp.NPY_INT32:
        return rows * is_canonical(<int32_t *>c, <int32_t *>s, rows, shape.inputs)
    return rows * is_canonical(<int64_t *>c, <int64_t *>s, rows, shape.inputs)


cdef bint is_plain(values, int dimensions, int kind) noexcept:
    if not cnp.PyArray_CheckExact(values) or (<cnp.ndarray>values).ndim != dimensions:
        return False
    return cnp.PyArray_TYPE(values) == kind and cnp.PyArray_ISCARRAY_RO(values)


cdef bint is_canonical(index *columns, index *starts, Py_ssize_t rows, Py_ssize_t width) noexcept:
    """Tell whether CSR rows follow one another, each with rising columns inside the matrix."""
    cdef Py_ssize_t row, i, last
    for row in range(rows):
        if not starts[row] <= starts[row + 1] <= starts[rows] or starts[0] != 0:
            return False
        last = -1
        for i in range(starts[row], starts[row + 1]):
            if not last < columns[i] < width:
                return False
            last = columns[i]
    return True


cdef bint within(
    real *y, Py_ssize_t rows, Py_ssize_t width, double low, double high, bint sum_to_one
) noexcept:
    cdef Py_ssize_t row, i
    cdef double total
    for row in range(rows):
        total = 0
        for i in range(row * width, (row + 1) * width):
            if y[i] < low or y[i] > high:
                return False
            total += y[i]
        if not (fabs(total - 1) < SUM_TOLERANCE if sum_to_one else isfinite(total)):
            return False
    return True


def have_finite_squares(Architecture shape not None, *arrays):
    """Tell whether the squares in these packed arrays have a finite sum."""
    cdef View flat
    cdef double total = 0
    cdef uint64_t mode
    for array in arrays:
        flat = shape.layer_in(0, array).weights
        flat.columns = shape.parameter_bytes // shape.kernels.item_bytes
        mode = flush_subnormals()
        total += shape.kernels.squared_norm(&flat, 0)
        restore_float_mode(mode)
    return isfinite(total) != 0
