# cython: language_level=3, freethreading_compatible=True
"""Two estimators of one member's Shapley values, on the engine's kernels.

The first layer's sums are a sum of *terms*, one for each of the user's columns. So a row that takes
some columns from here and the others from a reference costs no first layer of its own.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from libc.math cimport fabs, isfinite, log
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from fastfc.engine._loop cimport kernels_for
from fastfc.engine.kernels cimport LINE_BYTES, PANEL_BYTES, Kernels, OutputLayer, Span, View

cnp.import_array()

include "../engine/memory.pxi"

cdef cnp.dtype BYTES = np.dtype(np.uint8)
cdef double NEGLIGIBLE = 1e-30  # the weights of a dead unit would be subnormal, and slow
cdef double LEAST_PROBABILITY = 1e-30
cdef double LEAST_RUN = 1e-3  # of a secant through a softmax: below it, the mean tangent serves

cdef enum:
    BLOCK_ROWS = 24  # mixed rows go through the layers together, and stay in the L1 cache

cdef struct Inputs:
    # Encoded rows without their whitening: a dense block, and entries that follow it.
    const double *dense
    Py_ssize_t dense_width
    const int64_t *starts
    const int32_t *indices
    const double *values

cdef struct Work:
    View terms  # of the row
    const int64_t *columns  # the user's column of each term
    View *sums  # for each layer
    View *slopes
    View *own  # what the estimator has asked for
    double *values  # the row's contributions: a row of `step` for each column
    Py_ssize_t step


@cython.final
cdef class Matrices:
    """Zero matrices of some shapes, in the kernels' layout."""

    cdef View *at
    cdef cnp.ndarray memory

    def __init__(self, list shapes, Py_ssize_t item_bytes):
        cdef Arena arena = Arena(0, item_bytes)
        cdef Py_ssize_t i, rows, columns
        allocate(&arena, len(shapes) * sizeof(View))
        for rows, columns in shapes:
            allocate_rows(&arena, rows, columns)
        self.memory = aligned(arena.next, BYTES)
        arena.next = <size_t>address(self.memory)
        self.at = <View *>allocate(&arena, len(shapes) * sizeof(View))
        for i, (rows, columns) in enumerate(shapes):
            self.at[i] = allocate_rows(&arena, rows, columns)


cdef class Estimator:
    """A member's layers. `fastfc.explaining.estimators` makes the arguments, which must fit.

    Input i adds to term `slots[i]`, or to none if that is -1, and term t is of `columns[t]`. With
    `ragged`, a row has a term for each of its entries alone. `units` multiply the outputs, and
    without a `loss` the last layer is a ReLU.
    """

    cdef const Kernels *kernels
    cdef object dtype
    cdef Matrices weights, biases
    cdef const int64_t[::1] slots, columns
    cdef const double[::1] units
    cdef Py_ssize_t depth, width, outputs
    cdef int activation, relu, loss
    cdef bint ragged, softmax
    cdef list shapes  # of the scratch: `sums`, `slopes`, then `own`

    def __init__(self, member):
        self.kernels, self.dtype = kernels_for(member.dtype), member.dtype
        self.weights = self.hold(member.weights)
        self.biases = self.hold([bias.reshape(1, -1) for bias in member.biases])
        self.slots, self.columns, self.units = member.slots, member.columns, member.units
        self.depth, self.ragged = len(member.weights), member.ragged
        self.width, self.outputs = len(member.biases[0]), len(member.units)
        activations = names(self.kernels.activations)
        self.activation, self.relu = activations.index(member.activation), activations.index("relu")
        self.loss = names(self.kernels.losses).index(member.loss.kernel) if member.loss else -1
        self.softmax = bool(member.loss) and member.loss.sums_to_one

    def add_to(
        self,
        double[:, :, ::1] values,
        Py_ssize_t first_output,
        const double[:, ::1] dense,
        const int64_t[::1] starts,
        const int32_t[::1] indices,
        const double[::1] entries,
    ):
        """Add each row's contributions to `values[row, column, first_output:]`."""
        cdef Inputs inputs = Inputs(NULL, dense.shape[1], NULL, NULL, NULL)
        if dense.shape[1]:
            inputs.dense = &dense[0, 0]
        if starts is not None:
            inputs.starts = &starts[0]
            if indices.shape[0]:
                inputs.indices, inputs.values = &indices[0], &entries[0]
        cdef Py_ssize_t row, terms = 1 if self.ragged else self.columns.shape[0]
        for row in range(values.shape[0] if self.ragged else 0):
            terms = max(terms, starts[row + 1] - starts[row])
        cdef list shapes = [(terms, self.width), (1, 2 * terms), *self.shapes, (1, terms)]
        cdef Matrices scratch = Matrices(shapes, self.kernels.item_bytes)
        cdef Work work
        work.terms, work.step = scratch.at[0], values.shape[2]
        work.sums = scratch.at + 2
        work.slopes, work.own = work.sums + self.depth, work.sums + 2 * self.depth
        cdef int64_t *ragged_columns = <int64_t *>scratch.at[1].data
        work.columns = ragged_columns
        if not self.ragged and terms:
            work.columns = &self.columns[0]
        with nogil:
            for row in range(values.shape[0]):
                if self.ragged:
                    self.gather_entries(&inputs, row, &work.terms, ragged_columns)
                else:
                    self.gather(&inputs, row, &work.terms)
                work.values = &values[row, 0, first_output]
                self.explain_row(&work)

    cdef void explain_row(self, Work *work) noexcept nogil:
        """Add the contributions of the row whose terms are in `work`."""

    cdef Matrices hold(self, list arrays):
        cdef Matrices held = Matrices([array.shape for array in arrays], self.kernels.item_bytes)
        cdef Py_ssize_t i
        for i, array in enumerate(arrays):
            if array.size:
                array = np.array(array, self.dtype, order="C")
                array[abs(array) < NEGLIGIBLE] = 0
                self.kernels.pack(&held.at[i], Span(0, len(array)), address(array), NULL)
        return held

    cdef void gather(self, Inputs *inputs, Py_ssize_t row, View *terms) noexcept nogil:
        cdef Py_ssize_t i, dense = inputs.dense_width
        clear(terms)
        for i in range(dense):
            self.add_input(terms, self.slots[i], i, inputs.dense[row * dense + i])
        if inputs.starts != NULL:
            for i in range(inputs.starts[row], inputs.starts[row + 1]):
                self.add_input(
                    terms,
                    self.slots[dense + inputs.indices[i]],
                    dense + inputs.indices[i],
                    inputs.values[i],
                )

    cdef void gather_entries(
        self, Inputs *inputs, Py_ssize_t row, View *terms, int64_t *columns
    ) noexcept nogil:
        cdef Py_ssize_t term, first = inputs.starts[row], index
        terms.rows = inputs.starts[row + 1] - first
        clear(terms)
        for term in range(terms.rows):
            index = columns[term] = inputs.indices[first + term]
            self.add_input(terms, term, index, inputs.values[first + term])

    cdef inline void add_input(
        self, View *terms, Py_ssize_t term, Py_ssize_t index, double value
    ) noexcept nogil:
        cdef View to
        if term >= 0:
            to = some_rows(terms[0], Span(term, 1))
            self.kernels.add_row(&to, &self.weights.at[0], index, value)

    cdef void activate(self, Py_ssize_t layer, View *sums, View *slopes, Span rows) noexcept nogil:
        """Turn a layer's sums, which lack their bias, into its outputs."""
        cdef View *bias = &self.biases.at[layer]
        cdef OutputLayer output
        if layer + 1 < self.depth:
            self.kernels.activate(self.activation, sums, slopes, rows, bias, 1)
        elif self.loss < 0:
            self.kernels.activate(self.relu, sums, slopes, rows, bias, 1)
        else:  # without targets, the loss's parameter plays no part
            output = OutputLayer(self.loss, 1, 1, sums, bias, NULL, sums, bias, NULL)
            self.kernels.output_layer(&output, rows)

    cdef inline double get(self, View *m, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        if self.kernels.item_bytes == 4:
            return (<float *>row_of(m, row))[column]
        return (<double *>row_of(m, row))[column]

    cdef inline void put(self, View *m, Py_ssize_t row, Py_ssize_t column, double x) noexcept nogil:
        if self.kernels.item_bytes == 4:
            (<float *>row_of(m, row))[column] = <float>x
        else:
            (<double *>row_of(m, row))[column] = x


@cython.final
cdef class Walks(Estimator):
    """Evaluates mixed rows, and credits each column with the changes that it made.

    The first layer's sums of the mixed rows are `taken @ terms + rest`. The contributions are
    `credits @ outputs + start`. Without `credits`, the outputs of each mixed row take their place.
    """

    cdef Matrices design
    cdef const double[:, ::1] start

    def __init__(self, member, taken, rest, credits=None, start=None):
        super().__init__(member)
        credits = np.empty((0, 0)) if credits is None else credits
        self.design, self.start = self.hold([taken, rest, credits]), start
        block = [(BLOCK_ROWS, len(bias)) for bias in member.biases]
        self.shapes = [*block, *block, (len(taken), self.outputs), (len(credits), self.outputs)]

    cdef void explain_row(self, Work *work) noexcept nogil:
        cdef View *credits = &self.design.at[2]
        cdef View *outputs = &work.own[0]
        cdef View *totals = &work.own[1]
        cdef Py_ssize_t mixed, term, k, first = 0
        cdef Span rows
        while first < outputs.rows:
            rows = Span(first, min(<Py_ssize_t>BLOCK_ROWS, outputs.rows - first))
            self.evaluate(work, rows, outputs)
            first += rows.count
        if credits.rows == 0:
            for mixed in range(outputs.rows):
                for k in range(self.outputs):
                    work.values[mixed * work.step + k] = self.get(outputs, mixed, k)
            return
        self.kernels.multiply(totals, credits, outputs, Span(0, credits.rows), False)
        for term in range(credits.rows):
            for k in range(self.outputs):
                work.values[work.columns[term] * work.step + k] += self.units[k] * (
                    self.get(totals, term, k) + self.start[term, k]
                )

    cdef void evaluate(self, Work *work, Span mixed, View *outputs) noexcept nogil:
        cdef View taken = some_rows(self.design.at[0], mixed)
        cdef View rest = as_one_row(some_rows(self.design.at[1], mixed), self.kernels.item_bytes)
        cdef Span rows = Span(0, mixed.count)
        cdef View *sums = work.sums
        cdef Py_ssize_t layer
        sums[self.depth - 1] = some_rows(outputs[0], mixed)
        self.kernels.multiply(sums, &taken, &work.terms, rows, False)
        self.kernels.add_row(sums, &rest, 0, 1)
        for layer in range(self.depth):
            if layer:
                self.kernels.multiply(
                    &sums[layer], &sums[layer - 1], &self.weights.at[layer], rows, False
                )
            self.activate(layer, &sums[layer], &work.slopes[layer], rows)


@cython.final
cdef class Secants(Estimator):
    """DeepLIFT's rescale rule, averaged over references: a backward pass along secants.

    The references' `sums`, `outputs` and `slopes` have a matrix for each layer. Reference r has the
    rows of `terms` from `starts[r]` on, which are of these `columns`.
    """

    cdef Matrices transposed, sums, activations, slopes, terms
    cdef const int64_t[::1] term_starts, term_columns
    cdef Span references

    def __init__(self, member, sums, outputs, slopes, terms, starts, columns):
        super().__init__(member)
        self.transposed = self.hold([weights.T for weights in member.weights[1:]])
        self.sums, self.activations = self.hold(sums), self.hold(outputs)
        self.slopes, self.terms = self.hold(slopes), self.hold([terms])
        self.term_starts, self.term_columns = starts, columns
        self.references = Span(0, len(starts) - 1)
        each = [own.shape for own in sums]
        one = [(1, width) for _, width in each]
        longest = max(np.diff(starts).max(), 1)
        self.shapes = [*one, *each, *one, *each, (1, self.width), (1, longest)]

    cdef void explain_row(self, Work *work) noexcept nogil:
        cdef View *deltas = work.own + self.depth
        cdef Py_ssize_t k, layer
        self.find_secants(work, work.own)
        for k in range(self.outputs):
            self.start_deltas(&deltas[self.depth - 1], &work.slopes[self.depth - 1], k)
            for layer in range(self.depth - 2, -1, -1):
                self.kernels.multiply(
                    &deltas[layer],
                    &deltas[layer + 1],
                    &self.transposed.at[layer],
                    self.references,
                    False,
                )
                self.kernels.multiply_by_slope(
                    &deltas[layer], &work.slopes[layer], self.references, 1
                )
            self.credit(work, deltas, k)

    cdef void find_secants(self, Work *work, View *outputs) noexcept nogil:
        """Pass the row forward, and set each unit's slope from each reference."""
        cdef Py_ssize_t layer, term
        cdef Span row = Span(0, 1)
        cdef View *sums = work.sums
        cdef View *slopes
        clear(sums)
        for term in range(work.terms.rows):
            self.kernels.add_row(sums, &work.terms, term, 1)
        for layer in range(self.depth):
            slopes = &work.slopes[layer]
            if layer:
                self.kernels.multiply(
                    &sums[layer], &outputs[layer - 1], &self.weights.at[layer], row, False
                )
            copy(&outputs[layer], &sums[layer])
            self.activate(layer, &outputs[layer], slopes, row)
            if self.softmax and layer + 1 == self.depth:
                self.log_means(slopes, &outputs[layer], &self.activations.at[layer])
                continue
            copy(slopes, &self.slopes.at[layer])
            self.kernels.secant(
                slopes,
                &self.sums.at[layer],
                &self.activations.at[layer],
                &sums[layer],
                &outputs[layer],
                self.references,
            )

    cdef void log_means(self, View *means, View *own, View *others) noexcept nogil:
        """Set the secants of the probabilities over their logarithms."""
        cdef Py_ssize_t r, k
        cdef double p, q, run
        for r in range(means.rows):
            for k in range(self.outputs):
                p = max(self.get(own, 0, k), LEAST_PROBABILITY)
                q = max(self.get(others, r, k), LEAST_PROBABILITY)
                run = log(p / q)
                self.put(means, r, k, (p - q) / run if fabs(run) > LEAST_RUN else (p + q) / 2)

    cdef void start_deltas(self, View *deltas, View *slopes, Py_ssize_t k) noexcept nogil:
        """Set the secants of output k by the scores.

        Those of a softmax are its usual derivatives, `s[k] * (one_hot(k) - s / sum(s))`, with the
        logarithmic means s of the two rows' probabilities in place of the probabilities.
        """
        cdef Py_ssize_t r, j
        cdef double slope, total
        cdef View row
        clear(deltas)
        for r in range(deltas.rows):
            slope = self.get(slopes, r, k)
            if self.softmax:
                total, row = 0, some_rows(deltas[0], Span(r, 1))
                for j in range(self.outputs):
                    total += self.get(slopes, r, j)
                self.kernels.add_row(&row, slopes, r, -slope / total)
            self.put(deltas, r, k, self.get(deltas, r, k) + slope)

    cdef void credit(self, Work *work, View *deltas, Py_ssize_t k) noexcept nogil:
        """Add the first layer's deltas times the row's terms, less each reference's."""
        cdef View *total = work.own + 2 * self.depth
        cdef double unit = self.units[k] / deltas.rows
        cdef Py_ssize_t r
        cdef Span own
        cdef View delta, terms
        cdef const int64_t *columns
        clear(total)
        for r in range(deltas.rows):
            self.kernels.add_row(total, deltas, r, 1)
            own = Span(self.term_starts[r], self.term_starts[r + 1] - self.term_starts[r])
            if own.count:
                delta, terms = some_rows(deltas[0], Span(r, 1)), some_rows(self.terms.at[0], own)
                columns = &self.term_columns[own.first]
                self.add_dots(work, total + 1, &delta, &terms, columns, k, -unit)
        self.add_dots(work, total + 2, total, &work.terms, work.columns, k, unit)

    cdef inline void add_dots(
        self,
        Work *work,
        View *dots,
        View *delta,
        View *terms,
        const int64_t *columns,
        Py_ssize_t k,
        double unit,
    ) noexcept nogil:
        cdef Py_ssize_t term
        self.kernels.dots(dots, delta, terms, Span(0, 1))
        for term in range(terms.rows):
            work.values[columns[term] * work.step + k] += unit * self.get(dots, 0, term)


def settle(double[:, :, ::1] values, const double[:, ::1] predictions, const double[::1] baseline):
    """Share out what each row's values lack of their total, in proportion to their sizes.

    Tell whether all of them are finite.
    """
    cdef Py_ssize_t row, j, k
    cdef double lack, size
    cdef bint finite = True
    with nogil:
        for row in range(values.shape[0]):
            for k in range(values.shape[2]):
                lack, size = predictions[row, k] - baseline[k], 0
                for j in range(values.shape[1]):
                    lack -= values[row, j, k]
                    size += fabs(values[row, j, k])
                finite &= isfinite(size) != 0
                for j in range(values.shape[1] if size else 0):
                    values[row, j, k] += lack * (fabs(values[row, j, k]) / size)
    return finite


cdef list names(const char *const *table):
    cdef list found = []
    while table[len(found)] != NULL:
        found.append(table[len(found)].decode().lower())
    return found


cdef inline void clear(View *m) noexcept nogil:
    memset(m.data, 0, m.rows * m.row_step)


cdef inline void copy(View *to, View *m) noexcept nogil:
    memcpy(to.data, m.data, m.rows * m.row_step)


cdef inline View as_one_row(View m, Py_ssize_t item_bytes) noexcept nogil:
    """All rows end to end, with their padding."""
    return View(m.data, 1, m.rows * m.row_step // item_bytes, m.row_step, m.panel_step)
