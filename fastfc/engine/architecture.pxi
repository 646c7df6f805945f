# A network's parameters in memory, and the scratch for a pass through them.

cdef enum:
    # A backward product is faster on a transposed copy of the weights from so many rows on,
    TRANSPOSE_ROWS_FROM = 16
    # or if its dot products are so short that each row repays a copy of this many bytes of them.
    TRANSPOSE_BYTES_PER_ROW = 40

cdef struct StoredLayer:
    View weights, bias
    bint transposed, skips


cdef inline int32_t *allocate_indices(Arena *arena, Py_ssize_t count) noexcept nogil:
    return <int32_t *>allocate(arena, count * sizeof(int32_t) + LINE_BYTES)  # written by vectors


@cython.final
cdef class Architecture:
    """A network's shape and functions, and the layout of its parameters in one flat array."""

    cdef const Kernels *kernels
    cdef StoredLayer *layers  # their weights and biases point into an array at address 0
    cdef int count, activation, loss
    cdef View loss_parameter
    cdef cnp.ndarray loss_parameter_memory
    cdef Py_ssize_t inputs, outputs, parameter_bytes
    cdef size_t single_row_bytes  # of scratch to predict one dense row, once known
    cdef readonly cnp.dtype dtype

    def __cinit__(self, sizes, shapes, str activation, str loss, loss_parameter, dtype):
        self.dtype, self.kernels = dtype, kernels_for(dtype)
        self.activation = position(activation, self.kernels.activations)
        self.loss = position(loss, self.kernels.losses)
        self.inputs, self.outputs, self.count = sizes[0], sizes[len(sizes) - 1], len(sizes) - 1
        self.layers = <StoredLayer *>calloc(self.count, sizeof(StoredLayer))
        if self.layers == NULL:
            raise MemoryError()
        cdef Arena arena = Arena(0, self.kernels.item_bytes)
        cdef StoredLayer *layer
        cdef int i
        for i in range(self.count):
            layer = self.layers + i
            layer.transposed, layer.skips = shapes[i]
            if layer.transposed:
                layer.weights = allocate_rows(&arena, sizes[i + 1], sizes[i])
            else:
                layer.weights = allocate_panels(&arena, sizes[i], sizes[i + 1])
            layer.bias = allocate_rows(&arena, 1, sizes[i + 1])
        self.parameter_bytes = arena.next
        self.set_loss_parameter(loss_parameter)

    cdef set_loss_parameter(self, value):
        """Give each output its value. A loss without a parameter reads none."""
        cdef Arena arena = Arena(0, self.kernels.item_bytes)
        self.loss_parameter = allocate_rows(&arena, 1, self.outputs)
        self.loss_parameter_memory = aligned(arena.next, self.dtype)
        self.loss_parameter.data = address(self.loss_parameter_memory)
        if value is not None:
            self.loss_parameter_memory[:self.outputs] = value

    def __dealloc__(self):
        free(self.layers)

    def pack(self, weights, biases):
        """Return weights and biases of the right shapes as one flat array."""
        cdef cnp.ndarray flat = aligned(self.parameter_bytes, self.dtype)
        cdef StoredLayer layer
        for i in range(self.count):
            layer = self.layer_in(i, flat)
            self.copy_in(&layer.weights, weights[i].T if layer.transposed else weights[i])
            self.copy_in(&layer.bias, biases[i])
        return flat

    def unpack(self, cnp.ndarray flat not None):
        """Return the weights and biases in a flat array."""
        weights, biases = [], []
        cdef StoredLayer layer
        for i in range(self.count):
            layer = self.layer_in(i, flat)
            plain = self.copy_out(&layer.weights)
            weights.append(plain.T.copy() if layer.transposed else plain)
            biases.append(self.copy_out(&layer.bias)[0])
        return weights, biases

    cdef inline StoredLayer layer_in(self, int number, cnp.ndarray flat) except *:
        if cnp.PyArray_NBYTES(flat) != self.parameter_bytes or <size_t>address(flat) % LINE_BYTES:
            raise ValueError("these parameters are not in this network's layout")
        cdef StoredLayer layer = self.layers[number]
        layer.weights.data = address(flat) + <size_t>layer.weights.data
        layer.bias.data = address(flat) + <size_t>layer.bias.data
        return layer

    cdef copy_in(self, View *to, values):
        cdef cnp.ndarray plain = self.plain(values).reshape(to.rows, to.columns)
        self.kernels.pack(to, Span(0, to.rows), address(plain), NULL)

    cdef cnp.ndarray copy_out(self, View *source):
        cdef cnp.ndarray plain = self.empty(source.rows, source.columns)
        self.kernels.unpack(source, Span(0, source.rows), address(plain))
        return plain

    cdef cnp.ndarray empty(self, cnp.npy_intp rows, cnp.npy_intp columns):
        cdef cnp.npy_intp[2] shape = [rows, columns]
        return cnp.PyArray_EMPTY(2, shape, self.dtype.type_num, False)

    cdef cnp.ndarray plain(self, values):
        """Return `values` as an aligned, C-ordered array of our dtype, copying only if need be."""
        if is_plain(values, 2, self.dtype.type_num):  # NumPy takes longer to see it
            return values
        flags = cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSUREARRAY
        return cnp.PyArray_FROM_OTF(values, self.dtype.type_num, flags)

    cdef object read(self, rows, Py_ssize_t width, Source *source):
        """Describe dense or checked CSR rows in `source`, and return what keeps them alive."""
        cdef cnp.ndarray values
        if not isinstance(rows, cnp.ndarray):
            values = self.plain(rows.data)
            index = np.require(rows.indices, "i4", ["C", "A"])
            starts = np.require(rows.indptr, "i8", ["C", "A"])
            source.values, source.rows = address(values), len(starts) - 1
            source.index, source.starts = <int32_t *>address(index), <int64_t *>address(starts)
            source.longest = np.diff(starts).max()
            return values, index, starts
        values = self.plain(rows)
        if values.ndim != 2 or values.shape[1] != width:
            raise ValueError(f"expected rows of {width} values")
        source[0] = Source(address(values), NULL, NULL, values.shape[0], width)
        return values

    cdef int bind(self, Net *net, cnp.ndarray parameters, Source *source, Arena *arena) except -1:
        """Point `net` at the parameters, and give it scratch for `net.capacity` rows.

        The arena must start with zeros for the layers.
        """
        cdef Py_ssize_t rows = net.capacity, deltas = rows if net.targets else 0
        cdef Layer *layers = <Layer *>allocate(arena, self.count * sizeof(Layer))
        cdef Layer spare  # for the dry run
        cdef Layer *layer
        cdef StoredLayer stored
        cdef View below = allocate_rows(arena, rows, source.longest), below_delta = below
        cdef int i
        net.kernels, net.layers, net.last = self.kernels, layers, layers + self.count - 1
        net.activation, net.source, net.scale = self.activation, source[0], 1
        net.target = allocate_rows(arena, deltas, self.outputs)
        net.output_layer.loss, net.output_layer.parameter = self.loss, &self.loss_parameter
        net.output_layer.scale = net.output_layer.gain = 1
        net.output_layer.losses = <double *>allocate(arena, deltas * sizeof(double))
        for i in range(self.count):
            layer, stored = layers + i if layers else &spare, self.layer_in(i, parameters)
            layer.weights, layer.bias = stored.weights, stored.bias
            layer.transposed, layer.skips = stored.transposed, stored.skips and net.single
            layer.input, layer.input_delta = below, below_delta
            below = layer.output = allocate_rows(arena, rows, layer.bias.columns)
            below_delta = layer.delta = allocate_rows(arena, deltas, below.columns)
            layer.slope = allocate_rows(arena, 1 if net.single else max(1, deltas), below.columns)
            if layer.slope.rows == 1:
                layer.slope.row_step = 0  # only the latest row is needed
            layer.work = layer.weights.rows * layer.weights.columns
            if i == 0 and source.starts != NULL:
                layer.nonzeros = <SparseRow *>allocate(arena, rows * sizeof(SparseRow))
                layer.work = 0
            if net.trains and i > 0 and not layer.transposed:
                self.allocate_for_backward(layer, rows if not net.single else 1, arena)
            if layer.skips:
                layer.active.index = allocate_indices(arena, layer.input.columns)
                layer.active.values = allocate_rows(arena, 1, layer.input.columns).data
        if layers != NULL:
            net.output_layer.scores, net.output_layer.bias = &net.last.output, &net.last.bias
            net.output_layer.targets = &net.target if net.targets else NULL
            net.output_layer.to = &net.last.delta if net.targets else &net.last.output
        return 0

    cdef void allocate_for_backward(self, Layer *layer, Py_ssize_t rows, Arena *arena) noexcept:
        cdef Py_ssize_t inputs = layer.input.columns, outputs = layer.output.columns
        cdef Py_ssize_t strips = (outputs - 1) // self.kernels.strip_columns + 1
        cdef Py_ssize_t short_bytes = TRANSPOSE_BYTES_PER_ROW * rows + LINE_BYTES
        if rows == 1:
            layer.strips = allocate_rows(arena, strips, inputs)
        elif rows >= TRANSPOSE_ROWS_FROM or outputs * arena.item_bytes <= short_bytes:
            layer.transposed_copy = allocate_panels(arena, outputs, inputs)
