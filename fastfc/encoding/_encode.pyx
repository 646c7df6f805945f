# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
"""The transforms of a `DenseEncoding`, fused into one pass over the rows."""

import numpy as np

cimport numpy as cnp

from fastfc.engine._loop cimport kernels_for
from fastfc.engine.kernels cimport LINE_BYTES, PANEL_BYTES, Kernels, View, Span

cnp.import_array()

include "../engine/memory.pxi"

cdef const Kernels *kernels = kernels_for("float64")

cdef enum:
    BLOCK_ROWS = 6  # are whitened together

cdef struct Scratch:
    View standard, inputs, along, removed

ctypedef fused raw_t:
    unsigned char
    float
    double

ctypedef fused real_t:
    float
    double


cdef class Encoder:
    """A `DenseEncoding`'s arrays, held ready for the loop. It has checked that they fit."""

    cdef const double[::1] center, scale, low, high, bin_start, bin_slope, offset
    cdef const Py_ssize_t[::1] bin_column, flag_column, level_counts
    cdef View components
    cdef cnp.ndarray components_memory
    cdef double gain
    cdef Py_ssize_t numbers, mixed, width

    def __init__(self, encoding):
        scaling, bins, whitening = encoding.scaling, encoding.bins, encoding.whitening
        self.center, self.scale = scaling.center, scaling.scale
        self.low, self.high = scaling.low, scaling.high
        self.bin_column = bins.column.astype(np.intp)
        self.bin_start, self.bin_slope = bins.start, bins.slope
        self.flag_column = encoding.flags.column.astype(np.intp)
        self.level_counts = encoding.categories.sizes.astype(np.intp)
        self.offset = np.concatenate([whitening.mean, encoding.categories.shares])
        self.numbers, self.width = len(self.center), len(self.offset)
        self.mixed, self.gain = len(whitening.mean), whitening.gain
        cdef cnp.ndarray components = np.require(whitening.components, float, ["C", "A"])
        cdef Arena arena = Arena(0, 8)
        self.components = allocate_rows(&arena, len(components) // max(self.mixed, 1), self.mixed)
        self.components_memory = aligned(arena.next, np.dtype(float))
        self.components.data = address(self.components_memory)
        kernels.pack(&self.components, Span(0, self.components.rows), address(components), NULL)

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
    allocate_scratch(&arena, encoder, rows)
    cdef cnp.ndarray memory = aligned(arena.next, encoder.components_memory.descr)
    arena.next = <size_t>address(memory)
    cdef Scratch s = allocate_scratch(&arena, encoder, rows)
    cdef double *standard = <double *>s.standard.data
    with nogil:
        while rows:
            for i in range(rows):
                encode_numbers(encoder, &values[first + i, 0], standard, doubles(&s.inputs, i))
                encode_extras(encoder, &values[first + i, 0], standard, doubles(&s.inputs, i))
                encode_categories(encoder, &values[first + i, 0], &out[first + i, 0])
            whiten(encoder, &s, out, Span(first, rows))
            first += rows
            rows = min(rows, values.shape[0] - first)
    return 0


cdef Scratch allocate_scratch(Arena *arena, Encoder encoder, Py_ssize_t rows) noexcept:
    cdef Scratch s
    s.standard = allocate_rows(arena, 1, encoder.numbers)
    s.inputs = allocate_rows(arena, rows, encoder.mixed)
    s.along, s.removed = allocate_rows(arena, rows, encoder.components.rows), allocate_rows(arena, rows, encoder.mixed)
    return s


cdef inline double *doubles(View *m, Py_ssize_t row) noexcept nogil:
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
    cdef const double* low = &encoder.low[0]
    cdef const double* high = &encoder.high[0]
    cdef const double* offset = &encoder.offset[0]
    cdef double value, other
    cdef Py_ssize_t j, count = encoder.numbers
    for j in range(count):
        value, other = row[j], center[j]
        standard[j] = ((value if value == value else other) - center[j]) * scale[j]
    for j in range(count):
        inputs[j] = clamp(standard[j], low[j], high[j]) - offset[j]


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


cdef void whiten(Encoder encoder, Scratch *s, real_t[:, ::1] out, Span rows) noexcept nogil:
    """out[rows] = gain * (inputs - inputs components^T components)"""
    cdef double gain = encoder.gain
    cdef Py_ssize_t i, j
    cdef double *inputs
    cdef double *removed
    cdef real_t *to
    if encoder.components.rows:
        kernels.dots(&s.along, &s.inputs, &encoder.components, Span(0, rows.count))
        kernels.multiply(&s.removed, &s.along, &encoder.components, Span(0, rows.count), False)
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
