# Single passes that accept what is plainly right. What they do not accept goes on to checks.py,
# which decides, and names the fault.

ctypedef fused real:
    float
    double


def are_examples(Architecture shape not None, X, Y, double low, double high, bint sum_to_one):
    """Tell whether the kernels can read X and Y as they are, and Y is finite and within bounds."""
    if not (is_plain(shape, X, shape.inputs) and is_plain(shape, Y, shape.outputs)):
        return False
    cdef Py_ssize_t rows = len(Y)
    if rows == 0 or rows != len(X):
        return False
    if shape.kernels.item_bytes == 4:
        return within(<float *>address(Y), rows, shape.outputs, low, high, sum_to_one)
    return within(<double *>address(Y), rows, shape.outputs, low, high, sum_to_one)


cdef bint is_plain(Architecture shape, values, Py_ssize_t width) noexcept:
    if not cnp.PyArray_CheckExact(values):
        return False
    cdef cnp.ndarray array = <cnp.ndarray>values
    if array.ndim != 2 or array.shape[1] != width:
        return False
    return cnp.PyArray_TYPE(array) == shape.dtype.type_num and cnp.PyArray_ISCARRAY_RO(array)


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
        if not (fabs(total - 1) < 1e-4 if sum_to_one else isfinite(total)):
            return False
    return True


def have_finite_squares(Architecture shape not None, *arrays):
    """Tell whether the squares in these packed arrays have a finite sum."""
    cdef Matrix flat
    cdef double total = 0
    cdef uint64_t mode
    for array in arrays:
        flat = shape.layer_in(0, array).weights
        flat.columns = shape.parameter_bytes // shape.kernels.item_bytes
        mode = flush_subnormals()
        total += shape.kernels.square(&flat, 0)
        restore_float_mode(mode)
    return isfinite(total) != 0
