# Single passes that accept what is plainly right. What they do not accept goes on to
# fastfc/_validation.py, which decides, and names the fault.

cdef double SUM_TOLERANCE = 1e-4  # well inside that of the full check

cdef enum:
    CHECKED_AT_ONCE = 512  # targets, which the second check then finds in cache

ctypedef fused real:
    float
    double

ctypedef fused index:
    int32_t
    int64_t


def are_inputs(Architecture shape not None, X):
    """Tell whether the kernels can read X as it is."""
    return plain_rows(shape, X) > 0


def are_examples(Architecture shape not None, X, Y, double low, double high, bint sums_to_one):
    """Tell whether the kernels can read X and Y as they are, and Y is finite and within bounds."""
    if not is_plain(Y, 2, shape.dtype.type_num) or (<cnp.ndarray>Y).shape[1] != shape.outputs:
        return False
    cdef Py_ssize_t rows = len(Y)
    if rows == 0 or rows != plain_rows(shape, X):
        return False
    cdef Py_ssize_t count, width = shape.outputs, chunk = 1 + CHECKED_AT_ONCE // width
    cdef char *y = address(Y)
    while rows:
        count = min(rows, chunk)
        if not shape.kernels.within(y, count * width, low, high):
            return False
        if sums_to_one and shape.kernels.item_bytes == 4:
            if not sum_to_one(<float *>y, count, width):
                return False
        elif sums_to_one and not sum_to_one(<double *>y, count, width):
            return False
        y += count * width * shape.kernels.item_bytes
        rows -= count
    return True


cdef Py_ssize_t plain_rows(Architecture shape, X) except -1:
    """Count the rows of X if the kernels can read it as it is, and return 0 otherwise."""
    if is_plain(X, 2, shape.dtype.type_num):
        return len(X) if (<cnp.ndarray>X).shape[1] == shape.inputs else 0
    if isinstance(X, MixedRows):
        return plain_mixed_rows(shape, X)
    if getattr(X, "format", None) != "csr" or X.shape[1:] != (shape.inputs,):
        return 0
    cdef Py_ssize_t rows = X.shape[0]
    return rows * are_plain_sparse(shape, X.indptr, X.indices, X.data, rows, shape.inputs)


cdef Py_ssize_t plain_mixed_rows(Architecture shape, X) except -1:
    dense, width = X.dense, X.sparse_width
    if not is_plain(dense, 2, shape.dtype.type_num) or type(width) is not int:
        return 0
    if width < 0 or width != shape.inputs - (<cnp.ndarray>dense).shape[1]:
        return 0
    cdef Py_ssize_t rows = len(dense)
    return rows * are_plain_sparse(shape, X.starts, X.indices, X.values, rows, width)


cdef bint are_plain_sparse(
    Architecture shape, starts, columns, values, Py_ssize_t rows, Py_ssize_t width
) except -1:
    if not (is_plain(values, 1, shape.dtype.type_num) or is_plain(values, 1, cnp.NPY_INT64)):
        return False
    cdef bint narrow = is_plain(columns, 1, cnp.NPY_INT32)
    if not (narrow or is_plain(columns, 1, cnp.NPY_INT64)):
        return False
    if not (is_plain(starts, 1, cnp.NPY_INT64) or is_plain(starts, 1, cnp.NPY_INT32)):
        return False
    starts = as_plain(starts, 1, cnp.NPY_INT64)
    cdef int64_t *first = <int64_t *>address(starts)
    if len(starts) != rows + 1 or not len(values) == len(columns) == first[rows]:
        return False
    if narrow:
        return is_canonical(<int32_t *>address(columns), first, rows, width)
    return is_canonical(<int64_t *>address(columns), first, rows, width)


cdef bint is_plain(values, int dimensions, int kind) noexcept:
    if not cnp.PyArray_CheckExact(values) or (<cnp.ndarray>values).ndim != dimensions:
        return False
    cdef int own = cnp.PyArray_TYPE(values)  # `long` and `long long` may be one type by two names
    cdef bint same = own == kind or cnp.PyArray_EquivTypenums(own, kind)
    return same and cnp.PyArray_ISCARRAY_RO(values)


cdef cnp.ndarray as_plain(values, int dimensions, int kind):
    """Return `values` as an aligned, C-ordered array of this type, copying only if need be."""
    if is_plain(values, dimensions, kind):  # NumPy takes longer to see it
        return values
    flags = cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSUREARRAY
    return cnp.PyArray_FROM_OTF(values, kind, flags)


cdef bint is_canonical(
    index *columns, int64_t *starts, Py_ssize_t rows, Py_ssize_t width
) noexcept:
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


cdef bint sum_to_one(real *y, Py_ssize_t rows, Py_ssize_t width) noexcept:
    cdef real *end = y + rows * width
    cdef Py_ssize_t left
    cdef double total
    while y < end:
        total, left = -1, width
        while left:  # a `for` would be vectorized, at a loss on short rows
            left -= 1
            total += y[left]
        if fabs(total) >= SUM_TOLERANCE:
            return False
        y += width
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
