# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The per-value loops of the table encoding. `Encoding` explains the layout of a row."""

import numpy as np

cimport numpy as cnp

from fastfc.engine._loop cimport kernels_for
from fastfc.engine.kernels cimport LINE_BYTES, PANEL_BYTES, Kernels, Matrix, Span

cnp.import_array()

include "../engine/memory.pxi"

cdef const Kernels *kernels = kernels_for("float64")

cpdef enum:
    AXES = 8

cdef enum:
    BLOCK_ROWS = 6  # are damped together

cdef struct Scratch:
    Matrix standard, inputs, along, removed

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
    cdef Matrix axes
    cdef cnp.ndarray axes_memory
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
        cdef cnp.ndarray axes = np.require(encoding.axes, float, ["C", "A"])
        cdef Arena arena = Arena(0, 8)
        self.axes = take_rows(&arena, AXES if len(axes) else 0, self.mixed)
        self.axes_memory = aligned(arena.next, np.dtype(float))
        self.axes.data = address(self.axes_memory)
        kernels.stage(&self.axes, Span(0, self.axes.rows), address(axes), NULL)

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
    cdef const double[:, ::1] wide
    if values.itemsize == 1:
        octets = values
        return encode_rows(encoder, octets, out)
    if values.itemsize == 4:
        singles = values
        return encode_rows(encoder, singles, out)
    wide = values
    return encode_rows(encoder, wide, out)


cdef int encode_rows(Encoder encoder, const raw_t[:, ::1] values, real_t[:, ::1] out) except -1:
    cdef Py_ssize_t first = 0, i, rows = min(values.shape[0], <Py_ssize_t>BLOCK_ROWS)
    cdef Arena arena = Arena(0, 8)
    take_scratch(&arena, encoder, rows)
    cdef cnp.ndarray memory = aligned(arena.next, encoder.axes_memory.descr)
    arena.next = <size_t>address(memory)
    cdef Scratch s = take_scratch(&arena, encoder, rows)
    cdef double *standard = <double *>s.standard.data
    with nogil:
        while rows:
            for i in range(rows):
                encode_numbers(encoder, &values[first + i, 0], standard, doubles(&s.inputs, i))
                encode_extras(encoder, &values[first + i, 0], standard, doubles(&s.inputs, i))
                encode_categories(encoder, &values[first + i, 0], &out[first + i, 0])
            damp(encoder, &s, out, Span(first, rows))
            first += rows
            rows = min(rows, values.shape[0] - first)
    return 0


cdef Scratch take_scratch(Arena *arena, Encoder encoder, Py_ssize_t rows) noexcept:
    cdef Scratch s
    s.standard = take_rows(arena, 1, encoder.numbers)
    s.inputs = take_rows(arena, rows, encoder.mixed)
    s.along, s.removed = take_rows(arena, rows, AXES), take_rows(arena, rows, encoder.mixed)
    return s


cdef inline double *doubles(Matrix *m, Py_ssize_t row) noexcept nogil:
    return <double *>row_of(m, row)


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


cdef void damp(Encoder encoder, Scratch *s, real_t[:, ::1] out, Span rows) noexcept nogil:
    """out[rows] = gain * (inputs - inputs axes^T axes)"""
    cdef double gain = encoder.gain
    cdef Py_ssize_t i, j
    cdef double *inputs
    cdef double *removed
    cdef real_t *to
    if encoder.axes.rows:
        kernels.dots(&s.along, &s.inputs, &encoder.axes, Span(0, rows.count))
        kernels.multiply(&s.removed, &s.along, &encoder.axes, Span(0, rows.count), False)
    for i in range(rows.count):
        inputs, removed, to = doubles(&s.inputs, i), doubles(&s.removed, i), &out[rows.first + i, 0]
        for j in range(encoder.mixed):
            to[j] = <real_t> (gain * (inputs[j] - removed[j]))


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
