# Per-sample SGD as one function. A strip of hidden units stays in registers from its sums, through
# its activation, to its share of the next layer's sums, and again on the way back.
#
# The first layer's products are taken ahead of time, and corrected for the updates that they have
# missed. Every other update is applied by the next sample's forward pass, to weights that are
# transposed unless the layer skips zeros.

cdef struct Step:
    # What one sample hands from strip to strip.
    char *sums       # of the layer in hand
    char *delta      # its deltas: the previous sample's on the way forward
    vec scores       # the last vector of the next layer's sums
    vec delta_squares, input_squares
    char *active     # backward products of the next units that are on


cdef void take_whole_steps(Loop *loop, Py_ssize_t steps) noexcept nogil:
    """Take steps within the present block of rows. Stop early if the scale is spent."""
    cdef Net *net = &loop.net
    cdef Sample *sample
    cdef bint late = net.layers.method == LATE
    cdef double loss, squared_norm
    if late and loop.position == loop.packed.first:
        pack_sample(loop, loop.sample, loop.position)
        multiply_ahead(net, loop.sample)
    while steps > 0 and not scale_is_spent(net):
        sample = loop.sample
        begin_sample(loop)
        loss = forward(loop, sample)
        if late:  # work that need not wait for the loss
            if loop.left_in_epoch > 1:
                pack_sample(loop, sample.next, loop.position + 1)
            multiply_ahead(net, sample.next)
        else:
            prefetch_ahead(loop)
        squared_norm = backward(loop, sample)
        if net.clips:
            clip(net, sample, clip_factor(loop, squared_norm))
        update_sparse_weights(net, sample)
        end_sample(loop, sample, loss)
        steps -= 1


cdef inline void pack_sample(Loop *loop, Sample *sample, Py_ssize_t position) noexcept nogil:
    """Bring in one of the caller's rows, and take its product with the row before it."""
    cdef Net *net = &loop.net
    cdef Source *source = &net.source
    cdef Py_ssize_t row = loop.order[position], number = loop.rows_before + position
    cdef Py_ssize_t last = loop.position + loop.left_in_epoch - 1
    cdef Py_ssize_t ahead = loop.order[min(position + PREFETCHED_ROWS, last)]
    cdef Py_ssize_t size = source.width * REAL_BYTES, target_size = net.target.columns * REAL_BYTES
    cdef RowProducts products = pack_row(
        sample.input, source.dense + row * size, source.dense + ahead * size,
        sample.previous.input, source.width, &net.dropout, number,
    )
    (<real *>sample.gram)[0] = products.other
    sample.norm[0] = products.own
    copy_row(
        sample.target, net.targets + row * target_size, net.targets + ahead * target_size,
        net.target.columns,
    )
    if net.look_ups:
        prefetch_look_ups(source, ahead, REAL_BYTES)
        sample.look_ups[0] = look_ups_of(source, row, REAL_BYTES)
        if net.copies_look_ups:
            sample.norm[0] += pack_sparse(
                sample.look_ups, sample.look_up_values, &net.dropout, number, source.width
            )


cdef inline void multiply_ahead(Net *net, Sample *sample) noexcept nogil:
    """Apply a LATE first layer's pending update, and take the products of a later sample."""
    cdef Layer *first = net.layers
    cdef Sample *earlier = sample.previous.previous
    cdef char *inputs = earlier.input
    cdef char *delta = earlier.delta if first.pending.count else net.zeros
    if first.input.columns == 0:
        memset(sample.sums, 0, first.output.row_step)
    elif first.transposed:
        BY_STRIPS(dot_ahead, first.input.columns, FUSED_VECTORS, first, sample, inputs, delta)
    else:
        BY_STRIPS(sweep_ahead, first.output.columns, FUSED_VECTORS, first, sample, inputs, delta)


cdef inline void sweep_ahead(
    int vectors, size_t at, Layer *first, Sample *sample, char *earlier, char *delta
) noexcept nogil:
    cdef Strip z
    clear_strip(vectors, &z)
    update_and_add_products(vectors, &z, sample.input, &first.weights, earlier, delta, at)
    store_strip(vectors, &z, sample.sums + at)


cdef inline void dot_ahead(
    int vectors, size_t at, Layer *first, Sample *sample, char *earlier, char *delta
) noexcept nogil:
    cdef Strip x, before
    load_strip(vectors, &x, sample.input + at)
    load_strip(vectors, &before, earlier + at)
    update_and_dot(vectors, sample.sums, &x, &first.weights, &before, delta, at)


cdef inline double forward(Loop *loop, Sample *sample) noexcept nogil:
    """Take a sample to the last layer's deltas, and return its loss."""
    cdef Net *net = &loop.net
    cdef Layer *layer = net.layers
    cdef Step step
    cdef Strip z, bias
    step.sums, step.delta, step.scores = sample.sums, loop.previous_delta, zero()
    if net.look_ups and layer.transposed:
        net.kernels.sparse_multiply(step.sums, sample.look_ups, &net.table, True, True)
    while layer < net.last:
        BY_STRIPS(forward_strip, layer.output.columns, FUSED_VECTORS, loop, layer, sample, &step)
        layer += 1
        step.sums, step.delta = layer.output.data, layer.delta.data
        if layer.skips:
            BY_STRIPS(multiply_active, layer.output.columns, STRIP_VECTORS, layer)

    if layer.output.columns > LANES:
        BY_STRIPS(score_strip, layer.output.columns, FUSED_VECTORS, loop, layer, sample, &step)
        net.kernels.output_layer_row(&net.output_layer, sample.row)
        return net.output_layer.losses[sample.row]
    if layer == net.layers or layer.skips:
        load_sums(1, 0, &z, net, layer, sample, &step)
    else:
        set_strip(&z, step.scores)
    update_bias(1, 0, &bias, loop, layer, &step)
    cdef double loss = output_strip(&net.output_layer, &z, &bias, sample.target)
    store_strip(1, &z, delta_of(net, layer, sample))
    return loss


cdef inline void forward_strip(
    int vectors, size_t at, Loop *loop, Layer *layer, Sample *sample, Step *step
) noexcept nogil:
    """Activate a strip of hidden units, and hand it to the layer above."""
    cdef Net *net = &loop.net
    cdef Layer *above = layer + 1
    cdef Py_ssize_t left = layer.output.columns - at // REAL_BYTES
    cdef Strip a, bias, before
    load_sums(vectors, at, &a, net, layer, sample, step)
    update_bias(vectors, at, &bias, loop, layer, step)
    activate_strip(vectors, &a, &bias, net.scale, net.activation, layer.slope.data + at, left)
    if above.skips:
        store_strip(vectors, &a, above.input.data + at)
        list_nonzeros(vectors, &above.active, &a, at)
    else:
        load_strip(vectors, &before, above.input.data + at)
        store_strip(vectors, &a, above.input.data + at)
        step.scores = update_and_dot(
            vectors, above.output.data, &a, &above.weights, &before, above.delta.data, at
        )


cdef inline void score_strip(
    int vectors, size_t at, Loop *loop, Layer *layer, Sample *sample, Step *step
) noexcept nogil:
    """Bring a strip of a wide last layer's sums and biases up to date."""
    cdef Strip z, bias
    update_bias(vectors, at, &bias, loop, layer, step)
    if layer == loop.net.layers:
        load_sums(vectors, at, &z, &loop.net, layer, sample, step)
        store_strip(vectors, &z, step.sums + at)


cdef inline void load_sums(
    int vectors, size_t at, Strip *z, Net *net, Layer *layer, Sample *sample, Step *step
) noexcept nogil:
    """The first layer's gain their look-ups, and (x . x[s]) delta[s] for each missed update s."""
    cdef Py_ssize_t missed = layer.pending.count
    load_strip(vectors, z, step.sums + at)
    if layer != net.layers:
        return
    if net.look_ups and not layer.transposed:
        add_sparse_products(vectors, z, sample.look_ups, &net.table, at)
    if missed > 1:
        add_products(vectors, z, sample.gram, &layer.delta, at, missed)
    elif missed:
        add_strip(vectors, z, step.delta + at, (<real *>sample.gram)[0])


cdef inline void update_bias(
    int vectors, size_t at, Strip *bias, Loop *loop, Layer *layer, Step *step
) noexcept nogil:
    load_strip(vectors, bias, layer.bias.data + at)
    add_strip(vectors, bias, step.delta + at, loop.bias_factor)
    store_strip(vectors, bias, layer.bias.data + at)


cdef inline void multiply_active(int vectors, size_t at, Layer *layer) noexcept nogil:
    cdef Strip z
    clear_strip(vectors, &z)
    add_sparse_products(vectors, &z, &layer.active, &layer.weights, at)
    store_strip(vectors, &z, layer.output.data + at)


cdef inline char *delta_of(Net *net, Layer *layer, Sample *sample) noexcept nogil:
    return sample.delta if layer == net.layers else layer.delta.data


cdef inline double backward(Loop *loop, Sample *sample) noexcept nogil:
    """Take the deltas back. If there is a clip, return the squared norm of the gradient."""
    cdef Net *net = &loop.net
    cdef Layer *layer = net.last
    cdef double squared_norm = 0, above = 0
    cdef Step step
    step.delta, step.delta_squares = delta_of(net, layer, sample), zero()
    if net.clips:
        BY_STRIPS(square_deltas, layer.delta.columns, FUSED_VECTORS, &step)
    while layer > net.layers:
        if layer.skips:
            BY_STRIPS(dot_active_strip, layer.delta.columns, STRIP_VECTORS, layer)
        step.active = layer.strips.data
        layer -= 1
        if net.clips:
            above = total_of(step.delta_squares)
        step.delta = delta_of(net, layer, sample)
        step.delta_squares = step.input_squares = zero()
        BY_STRIPS(backward_strip, layer.delta.columns, STRIP_VECTORS, net, layer, &step)
        if net.clips:
            squared_norm += above * (total_of(step.input_squares) + 1)  # a bias's input is 1
    if net.clips:
        squared_norm += total_of(step.delta_squares) * (sample.norm[0] + 1)
    return squared_norm


cdef inline void backward_strip(
    int vectors, size_t at, Net *net, Layer *layer, Step *step
) noexcept nogil:
    """delta = (the delta above, times W^T) * f'"""
    cdef Layer *above = layer + 1
    cdef Strip delta, a
    if above.skips:
        load_strip(vectors, &a, above.input.data + at)
        step.active = spread_strip(vectors, &delta, step.active, &a)
    else:
        clear_strip(vectors, &delta)
        add_products(vectors, &delta, above.delta.data, &above.weights, at, above.weights.rows)
    multiply_strip(vectors, &delta, layer.slope.data + at, net.scale)
    store_strip(vectors, &delta, step.delta + at)
    if net.clips:
        step.delta_squares = add_squares(vectors, &delta, step.delta_squares)
        load_strip(vectors, &a, above.input.data + at)
        step.input_squares = add_squares(vectors, &a, step.input_squares)


cdef inline void dot_active_strip(int vectors, size_t at, Layer *layer) noexcept nogil:
    dot_active(vectors, layer.strips.data, layer.delta.data, &layer.weights, &layer.active, at)


cdef inline void square_deltas(int vectors, size_t at, Step *step) noexcept nogil:
    cdef Strip delta
    load_strip(vectors, &delta, step.delta + at)
    step.delta_squares = add_squares(vectors, &delta, step.delta_squares)


cdef inline void clip(Net *net, Sample *sample, double factor) noexcept nogil:
    cdef Layer *layer = net.layers
    while factor != 1 and layer <= net.last:
        scale_row(delta_of(net, layer, sample), layer.delta.columns, factor)
        layer += 1


cdef inline void update_sparse_weights(Net *net, Sample *sample) noexcept nogil:
    """Apply the updates that touch only some rows of weights. The next sample needs others."""
    cdef Layer *layer = net.layers
    if net.look_ups and layer.transposed:
        net.kernels.sparse_add_outer(sample.delta, sample.look_ups, &net.table, True)
    elif net.look_ups:
        update_rows(&net.table, sample.look_ups, sample.delta)
    while layer < net.last:
        layer += 1
        if layer.skips:
            update_rows(&layer.weights, &layer.active, layer.delta.data)


cdef void update_rows(View *weights, SparseRow *x, char *delta) noexcept nogil:
    BY_STRIPS(update_rows_strip, weights.columns, STRIP_VECTORS, weights, x, delta)


cdef inline void update_rows_strip(
    int vectors, size_t at, View *weights, SparseRow *x, char *delta
) noexcept nogil:
    add_sparse_outer(vectors, weights, x, delta, at)


cdef inline void end_sample(Loop *loop, Sample *sample, double loss) noexcept nogil:
    loop.net.layers.pending = sample.pending
    loop.net.scale = loop.bias_factor = loop.next_scale
    loop.sample, loop.previous_delta = sample.next, sample.delta
    loop.loss += loop.weight * loss
    loop.position += 1
    loop.left_in_epoch -= 1
    loop.step += 1
