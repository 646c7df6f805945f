# cython: language_level=3, freethreading_compatible=True
"""The transforms of a `DenseEncoding`, fused into one pass over the rows.

Each row is first copied to doubles, whatever its type and layout. The loops over it then have
local pointers and one job each, which lets the compiler vectorise them.
"""

import numpy as np

from fastfc._matrices import MixedRows

cimport cython
cimport numpy as cnp
from libc.math cimport NAN, copysign, fabs, log
from libc.stdint cimport int32_t, int64_t

from fastfc.engine._loop cimport kernels_for
from fastfc.engine.kernels cimport LINE_BYTES, PANEL_BYTES, Kernels, Span, View

cnp.import_array()

include "../engine/memory.pxi"

cdef const Kernels *kernels = kernels_for("float64")
cdef cnp.dtype FLOAT64 = np.dtype(np.float64)

cdef enum:
    BLOCK_ROWS = 6  # are whitened together

cdef struct Scratch:
    View raw, standard, inputs, along, removed

cdef struct Table:
    # The prepared rows, with steps in bytes, and their words if there are `starts`.
    char *data
    Py_ssize_t row_step, column_step, columns
    int type
    int64_t *starts
    int32_t *words
    double *weights

cdef struct Output:
    char *dense
    int64_t *starts
    int32_t *indices
    char *values
    bint single  # whether the values are float32


@cython.final
cdef class Encoder:
    """A `DenseEncoding`'s arrays, held ready for the loop. It has checked that they fit."""

    cdef const double[::1] sentinel, center, scale, low, high, bin_start, bin_slope, mean, gains
    cdef const double[::1] lookup_gains, code_values
    cdef const int64_t[::1] bin_column, flag_column, long_tails, starts, code_column
    cdef View components
    cdef cnp.ndarray components_memory
    cdef double knee
    cdef Py_ssize_t numbers, dense, categories, lookups, sparse

    def __init__(self, encoding):
        scaling, bins, whitening = encoding.scaling, encoding.bins, encoding.whitening
        lookups = encoding.lookups
        self.numbers = len(scaling.scale)
        self.dense, self.sparse = encoding.dense_width, lookups.width
        self.categories, self.lookups = len(lookups.sizes), len(lookups.gains) - 1
        self.sentinel = encoding.sentinels.for_each(self.numbers)
        self.center, self.scale, self.knee = scaling.center, scaling.scale, scaling.knee
        self.low, self.high = scaling.low, scaling.high
        self.long_tails = np.flatnonzero(np.maximum(-scaling.low, scaling.high) > scaling.knee)
        self.bin_column = np.array(bins.column)
        self.bin_start, self.bin_slope = bins.start, bins.slope
        self.flag_column = encoding.flags.column
        self.mean, self.gains = whitening.mean, whitening.gains
        self.starts, self.lookup_gains = lookups.starts, lookups.gains
        self.code_column = np.array([own.column for own in lookups.codes], np.int64)
        self.code_values = np.concatenate([[], *(own.values for own in lookups.codes)])
        cdef cnp.ndarray components = np.require(whitening.components, float, ["C", "A"])
        cdef Arena arena = Arena(0, sizeof(double))
        self.components = allocate_rows(&arena, len(components) // max(self.dense, 1), self.dense)
        self.components_memory = aligned(arena.next, FLOAT64)
        self.components.data = address(self.components_memory)
        kernels.pack(&self.components, Span(0, self.components.rows), address(components), NULL)

    def encode(self, prepared, dtype):
        """Return the inputs for prepared rows: an array, or `MixedRows` if any are looked up."""
        cdef Table table
        cdef Output out
        cdef Py_ssize_t rows = prepared.shape[0], words = 0, room = 0
        _alive = self.read(prepared, &table)
        if table.starts != NULL:
            words = table.starts[rows] - table.starts[0]
        dense = np.empty((rows, self.dense), dtype)
        out.dense, out.single, out.starts = address(dense), dense.itemsize == 4, NULL
        if self.sparse:
            room = rows * self.lookups + words
            starts = np.empty(rows + 1, np.int64)
            indices, values = np.empty(room, np.int32), np.empty(room, dtype)
            out.starts, out.indices = <int64_t *>address(starts), <int32_t *>address(indices)
            out.values, out.starts[0] = address(values), 0
        cdef Arena arena = Arena(0, sizeof(double))
        self.allocate(&arena, rows)
        cdef cnp.ndarray memory = aligned(arena.next, FLOAT64)
        arena.next = <size_t>address(memory)
        cdef Scratch scratch = self.allocate(&arena, rows)
        with nogil:
            self.encode_rows(&table, &scratch, &out, rows)
        if not self.sparse:
            return dense
        if out.starts[rows] < room:  # some levels were unknown
            indices, values = indices[: out.starts[rows]], values[: out.starts[rows]]
        return MixedRows(dense, starts, indices, values, self.sparse)

    cdef object read(self, prepared, Table *table):
        """Describe prepared rows in `table`, and return what keeps them alive."""
        words, table.starts = None, NULL
        if isinstance(prepared, MixedRows):
            if prepared.sparse_width != self.sparse - self.starts[self.lookups]:
                raise ValueError("the words do not fit the encoding")
            words = (
                np.ascontiguousarray(prepared.starts, np.int64),
                np.ascontiguousarray(prepared.indices, np.int32),
                np.ascontiguousarray(prepared.values, np.float64),
            )
            table.starts, table.words = <int64_t *>address(words[0]), <int32_t *>address(words[1])
            table.weights, prepared = <double *>address(words[2]), prepared.dense
        cdef cnp.ndarray values = prepared
        table.type = cnp.PyArray_TYPE(values)
        direct = table.type in (cnp.NPY_UINT8, cnp.NPY_FLOAT32, cnp.NPY_FLOAT64)
        if not (direct and cnp.PyArray_ISBEHAVED_RO(values)):
            values, table.type = values.astype(np.float64), cnp.NPY_FLOAT64
        table.columns = self.numbers + self.categories
        if values.ndim != 2 or values.shape[1] != table.columns:
            raise ValueError("the rows do not fit the encoding")
        table.data = address(values)
        table.row_step, table.column_step = values.strides[0], values.strides[1]
        return values, words

    cdef Scratch allocate(self, Arena *arena, Py_ssize_t rows) noexcept:
        cdef Scratch s
        rows = min(rows, <Py_ssize_t>BLOCK_ROWS)
        s.raw = allocate_rows(arena, 1, self.numbers + self.categories)
        s.standard = allocate_rows(arena, 1, self.numbers)
        s.inputs = allocate_rows(arena, rows, self.dense)
        s.along = allocate_rows(arena, rows, self.components.rows)
        s.removed = allocate_rows(arena, rows, self.dense)
        return s

    cdef void encode_rows(
        self, Table *table, Scratch *s, Output *out, Py_ssize_t rows
    ) noexcept nogil:
        cdef double *raw = doubles(&s.raw, 0)
        cdef Span block = Span(0, 0)
        cdef Py_ssize_t row
        for row in range(rows):
            copy_row(table, row, raw)
            if out.starts != NULL:
                self.look_up(raw, table, out, row)
            if self.dense == 0:
                continue
            self.scale_numbers(raw, doubles(&s.standard, 0), doubles(&s.inputs, block.count))
            self.add_extras(raw, doubles(&s.standard, 0), doubles(&s.inputs, block.count))
            block.count += 1
            if block.count == BLOCK_ROWS or row + 1 == rows:
                self.whiten(s, out, block)
                block = Span(row + 1, 0)

    cdef void scale_numbers(self, double *raw, double *standard, double *inputs) noexcept nogil:
        """`Sentinels` and `Scaling`."""
        cdef const double *sentinel = &self.sentinel[0]
        cdef const double *center = &self.center[0]
        cdef const double *scale = &self.scale[0]
        cdef const double *low = &self.low[0]
        cdef const double *high = &self.high[0]
        cdef double value, other, knee = self.knee
        cdef Py_ssize_t i, j, count = self.numbers
        for j in range(count):
            value = raw[j]
            raw[j] = NAN if value == sentinel[j] else value
        for j in range(count):
            value, other = raw[j], center[j]
            standard[j] = ((value if value == value else other) - other) * scale[j]
        for j in range(count):
            inputs[j] = clamp(standard[j], low[j], high[j])
        for i in range(self.long_tails.shape[0]):
            j = self.long_tails[i]
            if fabs(inputs[j]) > knee:
                inputs[j] = copysign(knee, inputs[j]) * (log(fabs(inputs[j]) / knee) + 1)

    cdef void add_extras(
        self, const double *raw, const double *standard, double *inputs
    ) noexcept nogil:
        """`Bins` and `Flags`, and the mean of `Whitening`."""
        cdef Py_ssize_t j, bins = self.bin_column.shape[0], count = self.dense
        cdef const double *mean = &self.mean[0]
        cdef const double *start = &self.bin_start[0] if bins else NULL
        cdef const double *slope = &self.bin_slope[0] if bins else NULL
        cdef double *extras = inputs + self.numbers
        for j in range(bins):
            extras[j] = standard[self.bin_column[j]]
        for j in range(bins):
            extras[j] = clamp((extras[j] - start[j]) * slope[j], 0, 1)
        for j in range(self.flag_column.shape[0]):
            extras[bins + j] = raw[self.flag_column[j]] != raw[self.flag_column[j]]
        for j in range(count):
            inputs[j] -= mean[j]

    cdef void whiten(self, Scratch *s, Output *out, Span rows) noexcept nogil:
        """out[rows] = gains * (inputs - inputs components^T components)"""
        cdef const double *gains = &self.gains[0]
        cdef Py_ssize_t i, j, first, count = self.dense
        cdef double *inputs
        cdef double *removed
        if self.components.rows:
            kernels.dots(&s.along, &s.inputs, &self.components, Span(0, rows.count))
            kernels.multiply(&s.removed, &s.along, &self.components, Span(0, rows.count), False)
        for i in range(rows.count):
            inputs, removed = doubles(&s.inputs, i), doubles(&s.removed, i)
            first = (rows.first + i) * count
            if out.single:
                for j in range(count):
                    (<float *>out.dense)[first + j] = <float>((inputs[j] - removed[j]) * gains[j])
            else:
                for j in range(count):
                    (<double *>out.dense)[first + j] = (inputs[j] - removed[j]) * gains[j]

    cdef void look_up(
        self, const double *raw, Table *table, Output *out, Py_ssize_t row
    ) noexcept nogil:
        """`Lookups`: append one row's levels and words."""
        cdef Py_ssize_t j, level, size, at = out.starts[row]
        cdef Py_ssize_t first_code = self.starts[self.categories]
        cdef const double *values
        cdef double code
        for j in range(self.lookups):
            size = self.starts[j + 1] - self.starts[j]
            if j < self.categories:
                code = raw[self.numbers + j]
                level = <Py_ssize_t>code if 0 <= code < size else -1
            else:
                values = &self.code_values[self.starts[j] - first_code]
                level = find(values, size, raw[self.code_column[j - self.categories]])
            if level >= 0:
                at = append(out, at, self.starts[j] + level, self.lookup_gains[j])
        cdef Py_ssize_t first_word = self.starts[self.lookups]
        cdef double gain = self.lookup_gains[self.lookups]
        if table.starts != NULL:
            for j in range(table.starts[row], table.starts[row + 1]):
                at = append(out, at, first_word + table.words[j], table.weights[j] * gain)
        out.starts[row + 1] = at


cdef inline void copy_row(Table *table, Py_ssize_t row, double *to) noexcept nogil:
    cdef char *cells = table.data + row * table.row_step
    cdef Py_ssize_t j, step = table.column_step, count = table.columns
    if table.type == cnp.NPY_FLOAT64:
        for j in range(count):
            to[j] = (<double *>(cells + j * step))[0]
    elif table.type == cnp.NPY_FLOAT32:
        for j in range(count):
            to[j] = (<float *>(cells + j * step))[0]
    else:
        for j in range(count):
            to[j] = <unsigned char>cells[j * step]


cdef inline Py_ssize_t find(const double *rising, Py_ssize_t count, double value) noexcept nogil:
    """Return the position of a value, or -1. The search has no branch to mispredict."""
    cdef Py_ssize_t first = 0, half
    while count > 1:
        half = count // 2
        first += half * (rising[first + half] <= value)
        count -= half
    return first if rising[first] == value else -1


cdef inline Py_ssize_t append(
    Output *out, Py_ssize_t at, Py_ssize_t index, double value
) noexcept nogil:
    out.indices[at] = <int32_t>index
    if out.single:
        (<float *>out.values)[at] = <float>value
    else:
        (<double *>out.values)[at] = value
    return at + 1


cdef inline double *doubles(View *m, Py_ssize_t row) noexcept nogil:
    return <double *>row_of(m, row)


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    value = value if value > low else low
    return value if value < high else high
