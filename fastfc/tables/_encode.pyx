# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The per-value loops of the table encoding. `Encoding` explains the layout of a row."""

from libc.stdlib cimport free, malloc

import numpy as np


cpdef enum:
    AXES = 8  # `project` is written for this many

cdef extern from *:
    """
    /* Compilers do not vectorise these eight sums well on their own. */
    static inline void project(const double *x, const double *axes, ptrdiff_t n, double *out) {
        typedef double pair __attribute__((vector_size(16), aligned(8), may_alias));
        pair sums[4] = {{0}};
        for (ptrdiff_t j = 0; j < n; j++)
            for (int k = 0; k < 4; k++) sums[k] += x[j] * ((const pair *)axes)[4 * j + k];
        memcpy(out, sums, sizeof sums);
    }
    """
    void project(const double* x, const double* axes, Py_ssize_t n, double* out) noexcept nogil

ctypedef fused raw_t:
    unsigned char
    float
    double

ctypedef fused real_t:
    float
    double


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


cdef class Encoder:
    """An `Encoding`'s arrays, checked once and held ready for the loop."""

    cdef const double[::1] center, scale, fill, bin_start, bin_slope, offset
    cdef const Py_ssize_t[::1] bin_column, flag_column, level_counts
    cdef const double[:, ::1] axes, axes_by_input
    cdef double limit, gain
    cdef Py_ssize_t numbers, mixed, width

    def __init__(self, encoding):
        self.center, self.scale, self.fill = encoding.center, encoding.scale, encoding.fill
        self.bin_column = encoding.bin_column.astype(np.intp)
        self.bin_start, self.bin_slope = encoding.bin_start, encoding.bin_slope
        self.flag_column = encoding.flag_column.astype(np.intp)
        self.level_counts = np.array([len(levels) for levels in encoding.levels], dtype=np.intp)
        self.offset, self.limit = encoding.offset, encoding.limit
        self.numbers, self.width = len(self.center), len(self.offset)
        sources = np.concatenate([self.bin_column, self.flag_column])
        self.mixed, self.gain = self.numbers + len(sources), encoding.gain
        if not (
            len(self.scale) == len(self.fill) == self.numbers
            and len(self.bin_start) == len(self.bin_slope) == len(self.bin_column)
            and self.width == self.mixed + np.sum(self.level_counts)
            and len(encoding.axes) in (0, AXES * self.mixed)
            and np.all((sources >= 0) & (sources < self.numbers))
        ):
            raise ValueError("the arrays of the encoding do not fit together")
        axes = encoding.axes.reshape(AXES, -1)
        self.axes, self.axes_by_input = axes, np.ascontiguousarray(axes.T)

    def encode(self, values, dtype):
        """Encode C-contiguous prepared rows of bytes, float32 or float64."""
        if values.shape[1] != self.numbers + self.level_counts.shape[0]:
            raise ValueError("the rows do not fit the encoding")
        out = np.empty((values.shape[0], self.width), dtype)
        if out.itemsize == 4:
            encode_as[float](self, values, out)
        else:
            encode_as[double](self, values, out)
        return out


cdef int encode_as(Encoder encoder, values, real_t[:, ::1] out) except -1:
    cdef const unsigned char[:, ::1] octets
    cdef const float[:, ::1] singles
    cdef const double[:, ::1] doubles
    if values.itemsize == 1:
        octets = values
        return encode_rows(encoder, octets, out)
    if values.itemsize == 4:
        singles = values
        return encode_rows(encoder, singles, out)
    doubles = values
    return encode_rows(encoder, doubles, out)


cdef int encode_rows(Encoder encoder, const raw_t[:, ::1] values, real_t[:, ::1] out) except -1:
    cdef Py_ssize_t i
    cdef double* standard = <double*> malloc((encoder.numbers + encoder.mixed + 1) * sizeof(double))
    if standard == NULL:
        raise MemoryError
    cdef double* inputs = standard + encoder.numbers
    with nogil:
        for i in range(values.shape[0]):
            encode_numbers(encoder, &values[i, 0], standard, inputs)
            encode_extras(encoder, &values[i, 0], standard, inputs)
            damp(encoder, inputs, &out[i, 0])
            encode_categories(encoder, &values[i, 0], &out[i, 0])
    free(standard)
    return 0


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    value = value if value > low else low
    return value if value < high else high


cdef void encode_numbers(
    Encoder encoder, const raw_t* row, double* standard, double* inputs
) noexcept nogil:
    # Local pointers and separate loops let the compiler vectorise each one.
    cdef const double* center = &encoder.center[0]
    cdef const double* scale = &encoder.scale[0]
    cdef const double* fill = &encoder.fill[0]
    cdef const double* offset = &encoder.offset[0]
    cdef double value, other, limit = encoder.limit
    cdef Py_ssize_t j, count = encoder.numbers
    for j in range(count):
        value, other = row[j], fill[j]
        standard[j] = ((value if value == value else other) - center[j]) * scale[j]
    for j in range(count):
        inputs[j] = clamp(standard[j], -limit, limit) - offset[j]


cdef void encode_extras(
    Encoder encoder, const raw_t* row, const double* standard, double* inputs
) noexcept nogil:
    cdef const double* offset = &encoder.offset[0]
    cdef const double* start = &encoder.bin_start[0]
    cdef const double* slope = &encoder.bin_slope[0]
    cdef Py_ssize_t j, at = encoder.numbers, bins = encoder.bin_column.shape[0]
    cdef double value
    for j in range(bins):
        inputs[at + j] = standard[encoder.bin_column[j]]
    for j in range(bins):
        inputs[at + j] = clamp((inputs[at + j] - start[j]) * slope[j], 0, 1) - offset[at + j]
    at += bins
    for j in range(encoder.flag_column.shape[0]):
        value = row[encoder.flag_column[j]]
        inputs[at + j] = (value != value) - offset[at + j]


cdef void damp(Encoder encoder, const double* inputs, real_t* out) noexcept nogil:
    """out = gain * (inputs - inputs axes^T axes)"""
    cdef const double* by_input = &encoder.axes_by_input[0, 0]
    cdef const double* axes = &encoder.axes[0, 0]
    cdef double along[AXES]
    cdef double value, gain = encoder.gain
    cdef Py_ssize_t j, k, count = encoder.mixed
    if encoder.axes.shape[1] == 0:
        for j in range(count):
            out[j] = <real_t> (gain * inputs[j])
        return
    project(inputs, by_input, count, along)
    for j in range(count):
        value = inputs[j]
        for k in range(AXES):
            value -= along[k] * axes[k * count + j]
        out[j] = <real_t> (gain * value)


cdef void encode_categories(Encoder encoder, const raw_t* row, real_t* out) noexcept nogil:
    cdef const double* offset = &encoder.offset[0]
    cdef Py_ssize_t j, level, count, at = encoder.mixed
    cdef double value
    cdef bint known
    for j in range(encoder.level_counts.shape[0]):
        value, count = row[encoder.numbers + j], encoder.level_counts[j]
        known = 0 <= value < count
        for level in range(at, at + count):
            out[level] = <real_t> (-known * offset[level])
        if known:
            level = at + <Py_ssize_t> value
            out[level] = <real_t> (1 - offset[level])
        at += count
