# cython: language_level=3, freethreading_compatible=True
"""The transforms of a `DenseEncoding`, fused into one pass over the rows.

Each row is first copied to doubles, whatever its type and layout, and then passes through the
kernels of src_c/encoding.h.
"""

import numpy as np

from fastfc._matrices import MixedRows

cimport cython
cimport numpy as cnp
from libc.math cimport isnan
from libc.stdint cimport int32_t, int64_t

from fastfc.engine._loop cimport kernels_for
from fastfc.engine.kernels cimport LINE_BYTES, PANEL_BYTES, Kernels, Span, View

cnp.import_array()

include "../engine/memory.pxi"

cdef const Kernels *kernels = kernels_for("float64")
cdef const Kernels *single_kernels = kernels_for("float32")
cdef cnp.dtype FLOAT64 = np.dtype(np.float64)

cdef enum:
    BLOCK_ROWS = 6  # are whitened together
    MOST_LANES = 8  # doubles in a vector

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

    cdef const double[::1] gains, lookup_gains, code_values
    cdef const int64_t[::1] bin_column, flag_column, starts, code_column
    cdef View scaling, bins, mean, components
    cdef list memory
    cdef double knee
    cdef Py_ssize_t numbers, dense, categories, lookups, sparse

    def __init__(self, encoding):
        scaling, bins, whitening = encoding.scaling, encoding.bins, encoding.whitening
        lookups = encoding.lookups
        self.numbers = len(scaling.scale)
        self.dense, self.sparse = encoding.dense_width, lookups.width
        self.categories, self.lookups = len(lookups.sizes), len(lookups.gains) - 1
        self.memory = []
        sentinels = encoding.sentinels.for_each(self.numbers)
        settings = sentinels, scaling.center, scaling.scale, scaling.low, scaling.high
        self.scaling, self.knee = self.hold(settings), scaling.knee
        self.bins = self.hold([bins.start, bins.slope])
        self.bin_column = np.append(bins.column, np.zeros(MOST_LANES, np.int64))
        self.flag_column = encoding.flags.column
        self.mean, self.gains = self.hold([whitening.mean]), whitening.gains
        count = len(whitening.components) // max(self.dense, 1)
        self.components = self.hold(whitening.components.reshape(count, self.dense))
        self.starts, self.lookup_gains = lookups.starts, lookups.gains
        self.code_column = np.array([own.column for own in lookups.codes], np.int64)
        self.code_values = np.concatenate([[], *(own.values for own in lookups.codes)])

    cdef View hold(self, rows):
        """Return a copy of some rows, aligned and padded for the kernels."""
        cdef cnp.ndarray values = np.array(rows, FLOAT64, order="C")
        cdef Arena arena = Arena(0, sizeof(double))
        cdef View held = allocate_rows(&arena, values.shape[0], values.shape[1])
        self.memory.append(aligned(arena.next, FLOAT64))
        held.data = address(self.memory[len(self.memory) - 1])
        kernels.pack(&held, Span(0, held.rows), address(values), NULL)
        return held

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
        s.inputs = allocate_rows(arena, rows, self.dense + MOST_LANES)  # for the last bins' vector
        s.inputs.columns = self.dense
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
            self.transform(s, block.count)
            block.count += 1
            if block.count == BLOCK_ROWS or row + 1 == rows:
                self.whiten(s, out, block)
                block = Span(row + 1, 0)

    cdef void transform(self, Scratch *s, Py_ssize_t row) noexcept nogil:
        """Fill a row of inputs with the numbers, their bins and their flags, less the mean."""
        cdef View inputs = some_rows(s.inputs, Span(row, 1))
        cdef double *raw = doubles(&s.raw, 0)
        cdef double *bins = doubles(&inputs, 0) + self.numbers
        cdef double *flags = bins + self.bins.columns
        cdef Py_ssize_t j
        kernels.scale_numbers(inputs.data, s.standard.data, s.raw.data, &self.scaling, self.knee)
        kernels.fill_bins(<char *>bins, s.standard.data, &self.bin_column[0], &self.bins)
        for j in range(self.flag_column.shape[0]):
            flags[j] = isnan(raw[self.flag_column[j]]) != 0
        kernels.add_row(&inputs, &self.mean, 0, -1)

    cdef void whiten(self, Scratch *s, Output *out, Span rows) noexcept nogil:
        """out[rows] = gains * (inputs - inputs components^T components)"""
        cdef const Kernels *own = single_kernels if out.single else kernels
        cdef Py_ssize_t i, count = self.dense
        cdef const double *gains = &self.gains[0]
        cdef char *to
        if self.components.rows:
            kernels.dots(&s.along, &s.inputs, &self.components, Span(0, rows.count))
            kernels.multiply(&s.removed, &s.along, &self.components, Span(0, rows.count), False)
        for i in range(rows.count):
            to = out.dense + (rows.first + i) * count * own.item_bytes
            own.apply_gains(to, doubles(&s.inputs, i), doubles(&s.removed, i), gains, count)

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
