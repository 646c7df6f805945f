# One layer's forward pass, backward pass and update. docs/mathematics.md derives them.


cdef inline void pack(Net *net, Span rows, Py_ssize_t at, const int64_t *order) noexcept nogil:
    """Bring in the caller's rows from `at` on, or from order[at] on."""
    cdef Layer *first = net.layers
    cdef Py_ssize_t item = net.kernels.item_bytes, skip = 0 if order else at, i
    cdef char *own = net.source.dense + skip * net.source.width * item
    cdef double *norms = net.input_norms if net.clips else NULL
    if order:
        order += at
    if net.targets:
        net.kernels.pack(&net.target, rows, net.targets + skip * net.target.columns * item, order)
    if net.backpropagates or first.transposed:
        net.kernels.pack_inputs(&first.input, rows, own, order, &net.dropout, norms)
    else:  # a plain product needs no padding, so no copy
        first.input.data, first.input.row_step = own, net.source.width * item
    if net.look_ups:
        for i in range(rows.count):
            pack_look_ups(net, rows.first + i, order[i] if order else at + i)


cdef inline void pack_look_ups(Net *net, Py_ssize_t row, Py_ssize_t source_row) noexcept nogil:
    cdef char *values = row_of(&net.look_up_values, row)
    cdef SparseRow *look_ups = net.look_ups + row
    cdef double norm
    look_ups[0] = look_ups_of(&net.source, source_row, net.kernels.item_bytes)
    if not net.copies_look_ups:
        return
    norm = net.kernels.pack_sparse(look_ups, values, &net.dropout, row, net.source.width)
    if net.clips:
        net.input_norms[row] += norm


cdef inline void forward(Net *net, Layer *layer, Span rows) noexcept nogil:
    """output = f(input W + bias). The last layer's bias and f are left to `output_layer`."""
    products(net, layer, rows)
    if layer != net.last:
        activate(net, layer, rows)


cdef inline void products(Net *net, Layer *layer, Span rows) noexcept nogil:
    """output = input W"""
    cdef View earlier
    if layer.skips:
        net.kernels.compress(&layer.active, &layer.input, rows.first)
    if layer.method == BLOCKED:
        if layer.pending.count:  # x W[t] = x W[0] + the sum over s < t of (x . x[s]) delta[s]
            earlier = some_rows(layer.delta, layer.pending)
            net.kernels.multiply(&layer.output, &net.gram, &earlier, rows, True)
    elif layer.input.columns:
        parallel_for(multiply_input, net, layer, rows, BY_OUTPUTS)
    if looks_up(net, layer):
        look_up(net, layer, rows)


cdef inline bint looks_up(Net *net, Layer *layer) noexcept nogil:
    return net.look_ups != NULL and layer == net.layers


cdef void look_up(Net *net, Layer *first, Span rows) noexcept nogil:
    """output += the rows of the table that each row names, times their values."""
    cdef Py_ssize_t i
    cdef bint add = first.input.columns > 0
    for i in range(rows.first, rows.first + rows.count):
        net.kernels.sparse_multiply(
            row_of(&first.output, i), net.look_ups + i, &net.table, first.transposed, add
        )


cdef inline void add_table_gradient(Net *net, View *table, Span rows) noexcept nogil:
    """table += look_ups^T delta"""
    cdef Layer *first = net.layers
    cdef Py_ssize_t i
    for i in range(rows.first, rows.first + rows.count):
        net.kernels.sparse_add_outer(
            row_of(&first.delta, i), net.look_ups + i, table, first.transposed
        )


cdef inline void activate(Net *net, Layer *layer, Span rows) noexcept nogil:
    net.kernels.activate(net.activation, &layer.output, &layer.slope, rows, &layer.bias, net.scale)
    cdef Dropout dropout = net.hidden_dropout
    if dropout.threshold:
        dropout.seed += <uint32_t>(layer - net.layers) + 1
        net.kernels.dropout(&layer.output, rows, &dropout)
        net.kernels.dropout(&layer.slope, rows, &dropout)


cdef inline void multiply_input(Net *net, Layer *layer, Span rows) noexcept nogil:
    cdef const Kernels *k = net.kernels
    cdef char *output = row_of(&layer.output, rows.first)
    if layer.method == FUSED and rows.first > 0:
        k.update_and_multiply(&layer.output, &layer.input, &layer.weights, &layer.delta, rows.first)
    elif layer.transposed:
        k.dots(&layer.output, &layer.input, &layer.weights, rows)
    elif layer.skips:
        k.sparse_multiply(output, &layer.active, &layer.weights, False, False)
    else:
        k.multiply(&layer.output, &layer.input, &layer.weights, rows, False)


cdef void multiply_block(Net *net, Span rows) noexcept nogil:
    """Take the products of a BLOCKED first layer for a whole block: X W[0], and X X^T."""
    cdef Layer *first = net.layers
    cdef View earlier
    cdef Span band = Span(1, 0)
    parallel_for(multiply_input, net, first, rows, BY_OUTPUTS)
    while band.first < rows.count:  # only the lower triangle is needed
        band.count = min(<Py_ssize_t>TILE_ROWS, rows.count - band.first)
        earlier = some_rows(first.input, Span(0, band.first + band.count - 1))
        net.kernels.dots(&net.gram, &first.input, &earlier, band)
        band.first += band.count


cdef void transpose_weights(Net *net) noexcept nogil:
    cdef Layer *layer = net.last
    while layer > net.layers:
        if layer.transposed_copy.rows:
            net.kernels.transpose(&layer.transposed_copy, &layer.weights)
        layer -= 1


cdef inline void backward(Net *net, Layer *layer, Span rows) noexcept nogil:
    """The layer below's delta = (delta W^T) * f'."""
    cdef View *slope = &(layer - 1).slope
    cdef char *below
    if layer.strips.rows == 0:
        parallel_for(multiply_delta, net, layer, rows, BY_INPUTS)
        net.kernels.multiply_by_slope(&layer.input_delta, slope, rows, net.scale)
    else:  # each thread keeps to the weights that it has in cache from the forward pass
        parallel_for(multiply_delta_in_strips, net, layer, rows, BY_OUTPUTS)
        below = row_of(&layer.input_delta, rows.first)
        net.kernels.sum_strips(below, &layer.strips, slope.data, net.scale, active_inputs(layer))


cdef inline void multiply_delta(Net *net, Layer *layer, Span rows) noexcept nogil:
    if layer.transposed:
        net.kernels.multiply(&layer.input_delta, &layer.delta, &layer.weights, rows, False)
    elif layer.transposed_copy.rows:
        net.kernels.multiply(&layer.input_delta, &layer.delta, &layer.transposed_copy, rows, False)
    else:
        net.kernels.dots(&layer.input_delta, &layer.delta, &layer.weights, rows)


cdef inline void multiply_delta_in_strips(Net *net, Layer *layer, Span rows) noexcept nogil:
    net.kernels.strip_dots(
        &layer.strips, row_of(&layer.delta, rows.first), &layer.weights, active_inputs(layer)
    )


cdef inline SparseRow *active_inputs(Layer *layer) noexcept nogil:
    """A ReLU that is off has no slope, so only the others need a delta."""
    return &layer.active if layer.skips else NULL


cdef inline double gradient_squared_norm(Net *net, Py_ssize_t row) noexcept nogil:
    """The squared norm of one row's gradient for all weights and biases."""
    cdef Layer *layer = net.layers
    cdef double total = 0, inputs = net.input_norms[row]
    while layer <= net.last:
        if layer > net.layers:
            inputs = net.kernels.squared_norm(&layer.input, row)
        total += net.kernels.squared_norm(&layer.delta, row) * (inputs + 1)  # a bias's input is 1
        layer += 1
    return total


cdef inline View flat_weights(Net *net, Layer *layer) noexcept nogil:
    """A layer's weights as one long row. Their padding is zero, and the bias follows them."""
    cdef View flat = layer.stored
    flat.columns = (layer.bias.data - flat.data) // net.kernels.item_bytes
    return flat


cdef double weights_squared_norm(Net *net) noexcept nogil:
    cdef Layer *layer = net.layers
    cdef View flat
    cdef double total = 0
    while layer <= net.last:
        flat = flat_weights(net, layer)
        total += net.kernels.squared_norm(&flat, 0)
        layer += 1
    return total


cdef inline void add_gradient(Net *net, Layer *layer, Span rows) noexcept nogil:
    """weights += input^T delta"""
    cdef const Kernels *k = net.kernels
    if layer.transposed:
        k.add_outer(&layer.weights, &layer.delta, &layer.input, rows)
    elif layer.skips:
        k.sparse_add_outer(row_of(&layer.delta, rows.first), &layer.active, &layer.weights, False)
    else:
        k.add_outer(&layer.weights, &layer.input, &layer.delta, rows)


cdef inline void flush(Net *net, Layer *layer) noexcept nogil:
    """Apply the pending updates."""
    if layer.pending.count and layer.input.columns:
        parallel_for(add_gradient, net, layer, layer.pending, BY_OUTPUTS)
    layer.pending.count = 0


cdef inline void materialize(Net *net, Layer *layer) noexcept nogil:
    """Put the true weights in memory: apply what is pending, and the scale."""
    cdef View flat
    flush(net, layer)
    if net.scale != 1:
        flat = flat_weights(net, layer)
        net.kernels.rescale(&flat, 0, net.scale)


cdef inline void step_weights(Net *net, Layer *layer, Span rows) noexcept nogil:
    if layer.transposed:
        net.kernels.optimizer_step(&layer.weights, &layer.delta, &layer.input, rows, &net.optimizer)
    else:
        net.kernels.optimizer_step(&layer.weights, &layer.input, &layer.delta, rows, &net.optimizer)
