# One layer's forward pass, backward pass and update. docs/mathematics.md derives them.


cdef inline bint stage(Net *net, Span rows, Py_ssize_t at, const int64_t *order) noexcept nogil:
    """Copy in the caller's rows from `at` on, or from order[at] on. Tell whether all are finite."""
    cdef Layer *first = net.layers
    cdef Py_ssize_t item = net.kernels.item_bytes, skip = 0 if order else at, i
    cdef bint finite = True
    if order:
        order += at
    if net.targets:
        net.kernels.stage(&net.target, rows, net.targets + skip * net.target.columns * item, order)
    if first.nonzeros:
        for i in range(rows.count):
            finite &= stage_sparse(net, rows.first + i, order[i] if order else at + i)
        return finite
    finite = net.kernels.stage(
        &first.input, rows, net.source.values + skip * first.input.columns * item, order
    )
    if net.dropout:
        net.kernels.drop(&first.input, rows, NULL, net.mask_seed, net.first_row, net.dropout)
    return finite


cdef bint stage_sparse(Net *net, Py_ssize_t row, Py_ssize_t source_row) noexcept nogil:
    cdef Py_ssize_t start = net.source.starts[source_row], i
    cdef Matrix values = net.layers.input
    cdef int32_t *index = net.source.index + start
    values.columns = net.source.starts[source_row + 1] - start
    net.layers.nonzeros[row] = Sparse(index, row_of(&values, row), values.columns)
    for i in range(0, min(values.columns, 256), 16):
        prefetch(index + i)
    cdef bint finite = net.kernels.stage(
        &values, Span(row, 1), net.source.values + start * net.kernels.item_bytes, NULL
    )
    if net.dropout:
        net.kernels.drop(&values, Span(row, 1), index, net.mask_seed, net.first_row, net.dropout)
    return finite


cdef inline void forward(Net *net, Layer *layer, Span rows) noexcept nogil:
    """output = f(input W + bias)"""
    cdef const Kernels *k = net.kernels
    cdef Matrix earlier
    if layer.skips:
        k.compress(&layer.active, &layer.input, rows.first)
    if layer.method == FUSED and layer.pending.count:
        k.update_and_multiply(&layer.output, &layer.input, &layer.weights, &layer.delta, rows.first)
        layer.pending.count = 0
    elif layer.method != BLOCKED:
        spread(multiply_input, net, layer, rows, BY_OUTPUTS)
    if layer.pending.count:  # x W[t] = x W[0] + sum over s of (x . x[s]) delta[s]
        if layer.method == DELAYED:
            earlier = some_rows(layer.input, layer.pending)
            k.dots(&layer.overlaps, &layer.input, &earlier, rows, NULL)
        earlier = some_rows(layer.delta, layer.pending)
        k.multiply(&layer.output, &layer.overlaps, &earlier, rows, True)

    cdef int activation = 0 if layer == net.last else net.activation
    k.activate(activation, &layer.output, &layer.slope, rows, &layer.bias, net.scale)
    cdef uint32_t seed
    if net.hidden_dropout and layer != net.last:
        seed = net.mask_seed + <uint32_t>(layer - net.layers) + 1
        k.drop(&layer.output, rows, NULL, seed, net.first_row, net.hidden_dropout)
        k.drop(&layer.slope, rows, NULL, seed, net.first_row, net.hidden_dropout)


cdef inline void multiply_input(Net *net, Layer *layer, Span rows) noexcept nogil:
    cdef const Kernels *k = net.kernels
    cdef Py_ssize_t i
    if layer.nonzeros:
        for i in range(rows.first, rows.first + rows.count):
            k.sparse_multiply(
                row_of(&layer.output, i), layer.nonzeros + i, &layer.weights, layer.transposed
            )
    elif layer.transposed:
        k.dots(&layer.output, &layer.input, &layer.weights, rows, NULL)
    elif layer.skips:
        k.sparse_multiply(row_of(&layer.output, rows.first), &layer.active, &layer.weights, False)
    else:
        k.multiply(&layer.output, &layer.input, &layer.weights, rows, False)


cdef void look_ahead(Net *net, Span rows) noexcept nogil:
    """Take the products of a BLOCKED first layer for a whole block: X W[0], and X X^T."""
    cdef Layer *first = net.layers
    cdef Matrix earlier
    cdef Py_ssize_t i
    cdef Span band
    spread(multiply_input, net, first, rows, BY_OUTPUTS)
    for i in range(1, rows.count, 6):  # only the lower triangle is needed
        band = Span(i, min(6, rows.count - i))
        earlier = some_rows(first.input, Span(0, i + band.count - 1))
        net.kernels.dots(&first.overlaps, &first.input, &earlier, band, NULL)


cdef inline void backward(Net *net, Layer *layer, Span rows) noexcept nogil:
    """The layer below's delta = (delta W^T) * f'"""
    cdef const Kernels *k = net.kernels
    cdef Matrix earlier
    spread(multiply_delta, net, layer, rows, BY_INPUTS)
    if layer.pending.count:  # d W[t]^T = d W[0]^T + sum over s of (d . delta[s]) x[s]
        earlier = some_rows(layer.delta, layer.pending)
        k.dots(&layer.overlaps, &layer.delta, &earlier, rows, NULL)
        earlier = some_rows(layer.input, layer.pending)
        k.multiply(&layer.input_delta, &layer.overlaps, &earlier, rows, True)
    k.chain(&layer.input_delta, &(layer - 1).slope, rows, net.scale)


cdef inline void multiply_delta(Net *net, Layer *layer, Span rows) noexcept nogil:
    if layer.transposed:
        net.kernels.multiply(&layer.input_delta, &layer.delta, &layer.weights, rows, False)
    elif layer.skips:
        multiply_delta_of_active(net, layer, rows)
    else:
        net.kernels.dots(&layer.input_delta, &layer.delta, &layer.weights, rows, NULL)


cdef inline void multiply_delta_of_active(Net *net, Layer *layer, Span rows) noexcept nogil:
    """A ReLU that is off has no slope, so its delta is not needed."""
    cdef Sparse only = layer.active
    cdef Matrix delta = layer.input_delta, weights = layer.weights
    while only.count and only.index[0] < layer.first_input:
        only.index, only.count = only.index + 1, only.count - 1
    while only.count and only.index[only.count - 1] >= layer.first_input + weights.rows:
        only.count -= 1
    delta.data -= layer.first_input * net.kernels.item_bytes
    weights.data -= layer.first_input * weights.row_step
    net.kernels.dots(&delta, &layer.delta, &weights, rows, &only)


cdef inline double gradient_square(Net *net, Layer *layer, Py_ssize_t row) noexcept nogil:
    """The squared norm of one row's gradient for the weights and the bias."""
    cdef Matrix values = layer.input
    if layer.nonzeros:
        values.columns = layer.nonzeros[row].count
    return net.kernels.square(&layer.delta, row) * (net.kernels.square(&values, row) + 1)


cdef inline void add_gradient(Net *net, Layer *layer, Span rows) noexcept nogil:
    """weights += input^T delta"""
    cdef const Kernels *k = net.kernels
    cdef Py_ssize_t i
    if layer.nonzeros:
        for i in range(rows.first, rows.first + rows.count):
            k.sparse_add_outer(
                row_of(&layer.delta, i), layer.nonzeros + i, &layer.weights, layer.transposed
            )
    elif layer.transposed:
        k.add_outer(&layer.weights, &layer.delta, &layer.input, rows)
    elif layer.skips and layer.method == DIRECT:
        k.sparse_add_outer(row_of(&layer.delta, rows.first), &layer.active, &layer.weights, False)
    else:
        k.add_outer(&layer.weights, &layer.input, &layer.delta, rows)


cdef inline void flush(Net *net, Layer *layer) noexcept nogil:
    """Apply the pending updates."""
    if layer.pending.count:
        spread(add_gradient, net, layer, layer.pending, BY_OUTPUTS)
        layer.pending.count = 0


cdef inline void settle(Net *net, Layer *layer) noexcept nogil:
    """Put the true weights in memory: apply what is pending, and the scale."""
    flush(net, layer)
    if net.scale != 1:
        net.kernels.rescale(&layer.weights, Span(0, layer.weights.rows), net.scale)


cdef inline void descend_weights(Net *net, Layer *layer, Span rows) noexcept nogil:
    if layer.transposed:
        net.kernels.descend(&layer.weights, &layer.delta, &layer.input, rows, &net.rule)
    else:
        net.kernels.descend(&layer.weights, &layer.input, &layer.delta, rows, &net.rule)
