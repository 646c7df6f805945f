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


cdef inline View allocate_latest_row(Arena *arena, Py_ssize_t columns) noexcept nogil:
    """One row, which stands for every row."""
    cdef View row = allocate_rows(arena, 1, columns)
    row.row_step = 0
    return row


cdef View allocate_inputs(Net *net, Source *source, Arena *arena) noexcept nogil:
    """Allocate all that depends on the form of the rows, and return the dense block's place."""
    cdef Py_ssize_t rows = net.capacity
    if source.starts:
        net.look_ups = <SparseRow *>allocate(arena, rows * sizeof(SparseRow))
        net.look_up_values = allocate_rows(arena, rows * net.copies_look_ups, source.longest)
    return allocate_rows(arena, rows, source.width)


cdef void split_off_table(Net *net, Layer *first) noexcept nogil:
    """Part the first layer's weights into those of the dense block and the table."""
    cdef Py_ssize_t width = net.source.width, item = net.kernels.item_bytes
    cdef View stored = first.stored
    if first.transposed:  # products may read past the block, where its rows are padded with zeros
        first.weights = some_columns(stored, Span(0, width), item)
        net.table = some_columns(stored, Span(width, stored.columns - width), item)
    else:
        first.weights = some_rows(stored, Span(0, width))
        net.table = some_rows(stored, Span(width, stored.rows - width))


@cython.final
cdef class Architecture:
    """A network's shape and functions, and the layout of its parameters in one flat array."""

    cdef const Kernels *kernels
    cdef StoredLayer *layers  # their weights and biases point into an array at address 0
    cdef int count, activation, loss
    cdef View loss_parameter
    cdef cnp.ndarray loss_parameter_memory
    cdef Py_ssize_t inputs, outputs, parameter_bytes
    cdef size_t single_row_bytes  # of scratch to predict one row, apart from its inputs
    cdef readonly cnp.dtype dtype
    cdef object small_loops

    def __cinit__(self, sizes, shapes, str activation, str loss, loss_parameter, dtype):
        self.dtype, self.kernels = dtype, kernels_for(dtype)
        self.small_loops = small_loops(dtype)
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
        self.single_row_bytes = self.measure_single_row()

    cdef size_t measure_single_row(self) except 0:
        cdef Arena arena = Arena(0, self.kernels.item_bytes)
        cdef Net net
        cdef Source source
        memset(&net, 0, sizeof(Net))
        memset(&source, 0, sizeof(Source))
        net.capacity, net.single = 1, True
        self.bind(&net, None, &source, &arena)
        return arena.next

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
        return as_plain(values, 2, self.dtype.type_num)

    cdef object read(self, rows, Py_ssize_t width, Source *source):
        """Describe checked rows in `source`, and return what keeps them alive."""
        memset(source, 0, sizeof(Source))
        if isinstance(rows, cnp.ndarray):
            return self.read_dense(rows, width, source)
        if isinstance(rows, MixedRows):
            dense = self.read_dense(rows.dense, width - rows.sparse_width, source)
            return dense, self.read_sparse(rows.starts, rows.indices, rows.values, source)
        return self.read_sparse(rows.indptr, rows.indices, rows.data, source)

    cdef object read_dense(self, rows, Py_ssize_t width, Source *source):
        cdef cnp.ndarray values = self.plain(rows)
        if values.ndim != 2 or values.shape[1] != width:
            raise ValueError(f"expected rows of {width} values")
        source.dense, source.rows, source.width = address(values), values.shape[0], width
        return values

    cdef object read_sparse(self, starts, index, values, Source *source):
        cdef Py_ssize_t row
        starts, index = as_plain(starts, 1, cnp.NPY_INT64), as_plain(index, 1, cnp.NPY_INT32)
        values = as_plain(values, 1, self.dtype.type_num)
        source.starts, source.index = <int64_t *>address(starts), <int32_t *>address(index)
        source.values, source.rows = address(values), len(starts) - 1
        for row in range(source.rows):
            source.longest = max(source.longest, source.starts[row + 1] - source.starts[row])
        return starts, index, values

    cdef Py_ssize_t bytes_per_row(self, Source *source) noexcept:
        """Return about how many bytes of weights the longest row reads."""
        cdef Py_ssize_t unread = self.inputs - source.width - source.longest
        return self.parameter_bytes - unread * self.layers.bias.columns * self.kernels.item_bytes

    cdef int bind(self, Net *net, cnp.ndarray parameters, Source *source, Arena *arena) except -1:
        """Point `net` at the parameters, and give it scratch for `net.capacity` rows.

        The arena must start with zeros for the layers.
        """
        cdef Py_ssize_t rows = net.capacity, width
        cdef Py_ssize_t deltas = rows if net.targets or net.backpropagates else 0
        cdef Layer *layers = <Layer *>allocate(arena, self.count * sizeof(Layer))
        cdef Layer spare  # for the dry run
        cdef Layer *layer
        cdef StoredLayer stored
        cdef View below = allocate_inputs(net, source, arena), below_delta = below
        cdef int i
        net.kernels, net.layers, net.last = self.kernels, layers, layers + self.count - 1
        net.activation, net.source, net.scale = self.activation, source[0], 1
        net.target = allocate_rows(arena, deltas, self.outputs)
        net.output_layer.loss, net.output_layer.parameter = self.loss, &self.loss_parameter
        net.output_layer.scale = net.output_layer.gain = 1
        net.output_layer.losses = <double *>allocate(arena, deltas * sizeof(double))
        for i in range(self.count):
            layer = layers + i if layers else &spare
            stored = self.layer_in(i, parameters) if layers else self.layers[i]
            layer.stored, layer.weights, layer.bias = stored.weights, stored.weights, stored.bias
            layer.transposed, layer.skips = stored.transposed, stored.skips and net.single
            layer.input, layer.input_delta = below, below_delta
            width = layer.bias.columns
            if net.whole_steps and i > 0:
                layer.output = allocate_latest_row(arena, width)
                layer.delta = allocate_latest_row(arena, width)
            else:
                layer.output = allocate_rows(arena, rows, width)
                layer.delta = allocate_rows(arena, deltas, width)
            if net.single or deltas == 0:
                layer.slope = allocate_latest_row(arena, width)
            else:
                layer.slope = allocate_rows(arena, deltas, width)
            below = allocate_latest_row(arena, width) if net.whole_steps else layer.output
            below_delta = layer.delta
            layer.work = layer.input.columns * layer.output.columns
            if i == 0 and source.starts != NULL:
                split_off_table(net, layer)
            if net.whole_steps and i > 0 and not (layer.transposed or layer.skips):
                layer.weights = allocate_panels(arena, width, layer.input.columns)
                layer.transposed = True
            if net.backpropagates and i > 0 and not layer.transposed:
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
            layer.strips = allocate_rows(arena, strips, inputs + LINE_BYTES // arena.item_bytes)
            layer.strips.columns = inputs  # the extra line lets a vector be read from any column
        elif rows >= TRANSPOSE_ROWS_FROM or outputs * arena.item_bytes <= short_bytes:
            layer.transposed_copy = allocate_panels(arena, outputs, inputs)
