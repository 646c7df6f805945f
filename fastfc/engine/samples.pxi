# What all the loops do alike with a sample: prefetching, its rate and weight, and its clip.

cdef double SMALLEST_SCALE = 1e-6  # the stored weights must not grow without bound

cdef enum:
    PREFETCHED_ROWS = 12  # enough to cover the wait for memory
    CACHED_BYTES = 1 << 20  # what is larger does not stay in the L2 cache
    FEW_LOOK_UPS = 64  # the processor overlaps the waits for more by itself


cdef inline SparseRow look_ups_of(Source *source, Py_ssize_t row, Py_ssize_t item) noexcept nogil:
    cdef Py_ssize_t start = source.starts[row], count = source.starts[row + 1] - start
    return SparseRow(source.index + start, source.values + start * item, count)


cdef inline void prefetch_look_ups(Source *source, Py_ssize_t row, Py_ssize_t item) noexcept nogil:
    cdef SparseRow look_ups = look_ups_of(source, row, item)
    prefetch(<char *>look_ups.index, look_ups.count * sizeof(int32_t))
    prefetch(look_ups.values, look_ups.count * item)


cdef inline void prefetch_ahead(Loop *loop) noexcept nogil:
    """Have a row of the next block, and its targets, come from memory while we work."""
    cdef Net *net = &loop.net
    cdef Source *source = &net.source
    if loop.left_in_epoch <= net.capacity:
        return
    cdef Py_ssize_t row = loop.order[loop.position + net.capacity], item = net.kernels.item_bytes
    if source.starts:
        prefetch_look_ups(source, row, item)
    if source.width:
        prefetch(source.dense + row * source.width * item, source.width * item)
    prefetch(net.targets + row * net.target.columns * item, net.target.columns * item)


cdef void prefetch_table(Loop *loop) noexcept nogil:
    """Have the weights that the sample after next looks up come from memory."""
    cdef View *table = &loop.net.table
    cdef Py_ssize_t item = loop.net.kernels.item_bytes, i, at = 0
    cdef SparseRow row = look_ups_of(&loop.net.source, loop.order[loop.position + 2], item)
    cdef char *panel = table.data
    while at < table.columns * item and row.count <= FEW_LOOK_UPS:
        for i in range(row.count):
            prefetch(panel + row.index[i] * table.row_step, table.row_step - 1)
        panel += table.panel_step
        at += PANEL_BYTES


cdef inline bint scale_is_spent(Net *net) noexcept nogil:
    return fabs(net.scale) < SMALLEST_SCALE


cdef inline void begin_sample(Loop *loop) noexcept nogil:
    """Have the sample's deltas come out as the very change to the stored weights."""
    cdef Net *net = &loop.net
    cdef double rate = loop.rate[loop.step]
    if loop.large_table and loop.left_in_epoch > 2:
        prefetch_table(loop)
    loop.weight = loop.weights[loop.order[loop.position]] if loop.weights else 1
    loop.next_scale = net.scale * (loop.keep[loop.step] - rate * loop.penalty[loop.step])
    net.output_layer.scale = net.scale
    net.output_layer.gain = -rate * loop.scale[loop.step] * loop.weight / loop.next_scale


cdef inline double clip_factor(Loop *loop, double squared_norm) noexcept nogil:
    """The factor that bounds a row's deltas, which carry the output layer's gain."""
    cdef double bound = loop.clip * fabs(loop.net.output_layer.gain)
    return bound / sqrt(squared_norm) if squared_norm > bound * bound else 1
