# One layer's forward pass, backward pass and update. docs/mathematics.md derives them.


cdef inline void stage(Net *net, Span rows, Py_ssize_t at, const int64_t *order) noexcept nogil:
    """Bring in the caller's rows from `at` on, or from order[at] on."""
    cdef Layer *first = net.layers
    cdef Py_ssize_t item = net.kernels.item_bytes, skip = 0 if order else at, i
    if order:
        order += at
    if net.targets:
        net.kernels.stage(&net.target, rows, net.targets + skip * net.target.columns * item, order)
    cdef char *own = net.source.values + skip * first.input.columns * item
    if first.nonzeros:
        for i in range(rows.count):
            stage_sparse(net, rows.first + i, order[i] if order else at + i)
    elif not (net.trains or first.transposed):  # a plain product needs no padding, so no copy
        first.input.data, first.input.row_step = own, first.input.columns * item
    else:
        net.kernels.stage(&first.input, rows, own, order)
        if net.dropout:
            net.kernels.drop(&first.input, rows, NULL, net.mask_seed, net.first_row, net.dropout)


cdef void stage_sparse(Net *net, Py_ssize_t row, Py_ssize_t source_row) noexcept nogil:
    cdef Py_ssize_t start = net.source.starts[source_row]
    cdef char *own = net.source.values + start * net.kernels.item_bytes
    cdef Matrix values = net.layers.input
    cdef int32_t *index = net.source.index + start
    values.columns = net.source.starts[source_row + 1] - start
    if not net.copies_nonzeros:
        net.layers.nonzeros[row] = Sparse(index, own, values.columns)
        return
    net.layers.nonzeros[row] = Sparse(index, row_of(&values, row), values.columns)
    net.kernels.stage(&values, Span(row, 1), own, NULL)
    if net.dropout:
        net.kernels.drop(&values, Span(row, 1), index, net.mask_seed, net.first_row, net.dropout)


cdef inline void fetch_row(Net *net, Py_ssize_t row) noexcept nogil:
    """Have one of the caller's rows and its targets come from memory while we work."""
    cdef Source *source = &net.source
    cdef Py_ssize_t item = net.kernels.item_bytes, count = source.longest, start = row * count
    if source.starts:
        start, count = source.starts[row], source.starts[row + 1] - source.starts[row]
        fetch(<char *>(source.index + start), count * sizeof(int32_t))
    fetch(source.values + start * item, count * item)
    fetch(net.targets + row * net.target.columns * item, net.target.columns * item)


cdef inline void forward(Net *net, Layer *layer, Span rows) noexcept nogil:
    """output = f(input W + bias). The last layer's bias and f are left to `finish`."""
    cdef Matrix earlier
    if layer.skips:
        net.kernels.compress(&layer.active, &layer.input, rows.first)
    if layer.method != BLOCKED:
        spread(multiply_input, net, layer, rows, BY_OUTPUTS)
    elif layer.pending.count:  # x W[t] = x W[0] + the sum over s < t of (x . x[s]) delta[s]
        earlier = some_rows(layer.delta, layer.pending)
        net.kernels.multiply(&layer.output, &net.overlaps, &earlier, rows, True)
    activate(net, layer, rows)


cdef inline void activate(Net *net, Layer *layer, Span rows) noexcept nogil:
    cdef const Kernels *k = net.kernels
    cdef uint32_t seed = net.mask_seed + <uint32_t>(layer - net.layers) + 1
    if layer == net.last:
        return
    k.activate(net.activation, &layer.output, &layer.slope, rows, &layer.bias, net.scale)
    if net.hidden_dropout:
        k.drop(&layer.output, rows, NULL, seed, net.first_row, net.hidden_dropout)
        k.drop(&layer.slope, rows, NULL, seed, net.first_row, net.hidden_dropout)


cdef inline void multiply_input(Net *net, Layer *layer, Span rows) noexcept nogil:
    cdef const Kernels *k = net.kernels
    cdef Py_ssize_t i
    if layer.method == FUSED and rows.first > 0:
        k.update_and_multiply(&layer.output, &layer.input, &layer.weights, &layer.delta, rows.first)
    elif layer.nonzeros:
        for i in range(rows.first, rows.first + rows.count):
            k.sparse_multiply(
                row_of(&layer.output, i), layer.nonzeros + i, &layer.weights, layer.transposed
            )
    elif layer.transposed:
        k.dots(&layer.output, &layer.input, &layer.weights, rows)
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
        net.kernels.dots(&net.overlaps, &first.input, &earlier, band)


cdef void flip_weights(Net *net) noexcept nogil:
    cdef Layer *layer = net.last
    while layer > net.layers:
        if layer.flipped.rows:
            net.kernels.transpose(&layer.flipped, &layer.weights)
        layer -= 1


cdef inline void backward(Net *net, Layer *layer, Span rows) noexcept nogil:
    """The layer below's delta = (delta W^T) * f'."""
    cdef Matrix *slope = &(layer - 1).slope
    cdef char *below
    if layer.strips.rows == 0:
        spread(multiply_delta, net, layer, rows, BY_INPUTS)
        net.kernels.chain(&layer.input_delta, slope, rows, net.scale)
    else:  # each thread keeps to the weights that it has in cache from the forward pass
        spread(multiply_delta_in_strips, net, layer, rows, BY_OUTPUTS)
        below = row_of(&layer.input_delta, rows.first)
        net.kernels.chain_strips(below, &layer.strips, slope.data, net.scale, only(layer))


cdef inline void multiply_delta(Net *net, Layer *layer, Span rows) noexcept nogil:
    if layer.transposed:
        net.kernels.multiply(&layer.input_delta, &layer.delta, &layer.weights, rows, False)
    elif layer.flipped.rows:
        net.kernels.multiply(&layer.input_delta, &layer.delta, &layer.flipped, rows, False)
    else:
        net.kernels.dots(&layer.input_delta, &layer.delta, &layer.weights, rows)


cdef inline void multiply_delta_in_strips(Net *net, Layer *layer, Span rows) noexcept nogil:
    net.kernels.strip_dots(
        &layer.strips, row_of(&layer.delta, rows.first), &layer.weights, only(layer)
    )


cdef inline Sparse *only(Layer *layer) noexcept nogil:
    """A ReLU that is off has no slope, so only the others need a delta."""
    return &layer.active if layer.skips else NULL


cdef inline double gradient_square(Net *net, Layer *layer, Py_ssize_t row) noexcept nogil:
    """The squared norm of one row's gradient for the weights and the bias."""
    cdef Matrix values = layer.input
    if layer.nonzeros:
        values.columns = layer.nonzeros[row].count
    return net.kernels.square(&layer.delta, row) * (net.kernels.square(&values, row) + 1)


cdef double weights_square(Net *net) noexcept nogil:
    """The sum of all squared weights. Their padding is zero, so each layer is one long row."""
    cdef Layer *layer = net.layers
    cdef Matrix flat
    cdef double total = 0
    while layer <= net.last:
        flat = layer.weights
        flat.columns = (layer.bias.data - flat.data) // net.kernels.item_bytes
        total += net.kernels.square(&flat, 0)
        layer += 1
    return total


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
    elif layer.skips:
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
