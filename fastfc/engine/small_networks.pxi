# Drives the loops of _small.pyx, and leaves the state as the general loop would between calls.


cdef void train_in_lanes(Loop *loop, Py_ssize_t budget) noexcept nogil:
    """`train` for batches of a tiny network, whose pieces lanes.pxi takes."""
    cdef Optimizer *optimizer = &loop.net.optimizer
    cdef Source *source = &loop.net.source
    cdef bint large = source.rows * source.width * loop.net.kernels.item_bytes > CACHED_BYTES
    while loop.step < loop.steps and budget > 0:
        next_rows(loop)
        if large and loop.left_in_epoch >= 3 * loop.net.capacity:
            prefetch_piece(loop, loop.position + 2 * loop.net.capacity)
        optimizer.sums = loop.sums if loop.rows_in_batch else NULL
        loop.left_in_epoch -= loop.rows.count
        loop.piece_in_lanes(loop, optimizer if count_piece(loop) else &loop.adder)
        loop.position += loop.rows.count
        budget -= loop.rows.count


cdef inline void prefetch_piece(Loop *loop, Py_ssize_t position) noexcept nogil:
    """Ask for the start of each row, which in a tiny network is most of it."""
    cdef Net *net = &loop.net
    cdef Py_ssize_t i, item = net.kernels.item_bytes
    cdef Py_ssize_t row_bytes = net.source.width * item, target_bytes = net.target.columns * item
    for i in range(position, position + loop.rows.count):
        prefetch(net.source.dense + loop.order[i] * row_bytes, 0)
        prefetch(net.targets + loop.order[i] * target_bytes, 0)


cdef void train_by_whole_steps(Loop *loop, Py_ssize_t budget) noexcept nogil:
    """`train` for a small network, whose steps whole_step.pxi takes, a block at a time."""
    cdef Net *net = &loop.net
    cdef Py_ssize_t end = min(loop.steps, loop.step + budget), block_end
    cdef bint paused = True
    while loop.step < end:
        next_rows(loop)
        if paused:
            transpose_inner_layers(net, True)
        if loop.position == loop.packed.first:
            loop.sample = loop.samples
        block_end = loop.packed.first + loop.packed.count
        loop.whole_steps(loop, min(end - loop.step, block_end - loop.position))
        if loop.position == block_end:
            flush(net, net.layers)
        paused = loop.step == end or loop.left_in_epoch == 0 or scale_is_spent(net)
        if paused:
            finish_whole_step(loop)
            transpose_inner_layers(net, False)
        if loop.left_in_epoch == 0:
            materialize_all(net)


cdef void finish_whole_step(Loop *loop) noexcept nogil:
    """Apply what the next forward pass would. The arithmetic is the same, so no bit changes."""
    cdef Net *net = &loop.net
    cdef Layer *layer = net.layers
    while layer <= net.last:
        net.kernels.add_row(&layer.bias, &layer.delta, loop.sample.previous.row, loop.bias_factor)
        if layer > net.layers and not layer.skips:
            add_gradient(net, layer, Span(0, 1))
            memset(layer.delta.data, 0, layer.delta.columns * net.kernels.item_bytes)
        layer += 1
    loop.bias_factor = 0


cdef void transpose_inner_layers(Net *net, bint to_copy) noexcept nogil:
    """Whole steps work on a transposed copy of inner weights that are not stored so."""
    cdef Layer *layer = net.last
    while layer > net.layers:
        if layer.weights.data != layer.stored.data:
            if to_copy:
                net.kernels.transpose(&layer.weights, &layer.stored)
            else:
                net.kernels.transpose(&layer.stored, &layer.weights)
        layer -= 1


cdef void link_samples(Loop *loop) noexcept nogil:
    """Describe each row of scratch."""
    cdef Net *net = &loop.net
    cdef Layer *first = net.layers
    cdef Py_ssize_t row, rows = net.capacity
    cdef Sample *sample
    for row in range(rows):
        sample = loop.samples + row
        sample.row, sample.input = row, row_of(&first.input, row)
        sample.target, sample.sums = row_of(&net.target, row), row_of(&first.output, row)
        sample.delta, sample.gram = row_of(&first.delta, row), row_of(&net.gram, row)
        sample.norm = net.input_norms + row
        if net.look_ups:
            sample.look_ups = net.look_ups + row
            sample.look_up_values = row_of(&net.look_up_values, row)
        sample.pending = Span(row, 1) if first.method == LATE else Span(0, row + 1)
        sample.previous = loop.samples + (row + rows - 1) % rows
        sample.next = loop.samples + (row + 1) % rows
    loop.previous_delta = first.delta.data
