# Batches of a tiny network, with a row in each lane, so that no lane is spent on padding.
#
# Scratch has a place for each unit of every layer, the inputs first, in each of three arrays: the
# values, the slopes and the deltas. A piece of a batch is up to LANE_GROUPS vectors of rows.

cdef struct Units:
    vec *values
    vec *slopes  # the last layer has none, and keeps its targets here
    vec *deltas


cdef void take_piece_in_lanes(Loop *loop, const Optimizer *optimizer) noexcept nogil:
    """Hand the gradient of the rows in hand to an optimizer."""
    if loop.rows.count <= LANES:
        take_piece(1, loop, optimizer)
    elif loop.rows.count <= 2 * LANES:
        take_piece(2, loop, optimizer)
    elif LANE_GROUPS > 4 and loop.rows.count <= 4 * LANES:
        take_piece(4, loop, optimizer)
    else:
        take_piece(LANE_GROUPS, loop, optimizer)


cdef inline void take_piece(int vectors, Loop *loop, const Optimizer *optimizer) noexcept nogil:
    cdef Net *net = &loop.net
    cdef Layer *layer = net.layers
    cdef vec *values = <vec *>loop.lanes
    cdef vec *slopes = group_of(values, LANE_GROUPS)
    cdef Units first = Units(values, slopes, group_of(slopes, LANE_GROUPS))
    cdef Units units = first
    cdef OptimizerVectors step = as_vectors(optimizer)
    gather_inputs(vectors, loop, units.values)
    while layer <= net.last:
        forward_lanes(vectors, net, layer, units)
        units = moved_by(units, layer.input.columns)
        layer += 1
    output_layer_lanes(vectors, loop, units, group_of(first.deltas, LANE_GROUPS))
    layer = net.last
    while layer > net.layers:
        units = moved_by(units, -layer.input.columns)
        backward_lanes(vectors, layer, units)
        layer -= 1
    units = first
    while layer <= net.last:
        step_lanes(vectors, &step, layer, units, net.optimizer.parameters)
        units = moved_by(units, layer.input.columns)
        layer += 1


cdef inline Units moved_by(Units units, Py_ssize_t count) noexcept nogil:
    return Units(units.values + count, units.slopes + count, units.deltas + count)


cdef inline Span rows_of_group(Loop *loop, int group) noexcept nogil:
    """The positions in the order. A spare group takes the last row."""
    cdef Py_ssize_t before = min(group * LANES, loop.rows.count - 1)
    return Span(loop.position + before, loop.rows.count - before)


cdef inline void gather_inputs(int vectors, Loop *loop, vec *inputs) noexcept nogil:
    cdef Source *source = &loop.net.source
    cdef Span rows
    cdef int group
    for group in range(vectors):
        rows = rows_of_group(loop, group)
        gather_columns(
            group_of(inputs, group), source.dense, source.width, loop.order + rows.first, rows.count
        )


cdef inline void forward_lanes(int vectors, Net *net, Layer *layer, Units inputs) noexcept nogil:
    """The last layer's bias and inverse link are left to the output layer."""
    cdef Py_ssize_t i, fan_in = layer.input.columns
    cdef Py_ssize_t input_step = REAL_BYTES if layer.transposed else layer.weights.row_step
    cdef Py_ssize_t output_step = layer.weights.row_step if layer.transposed else REAL_BYTES
    cdef Units outputs = moved_by(inputs, fan_in)
    cdef bint hidden = layer != net.last
    cdef char *weights = layer.weights.data
    cdef Strip z
    for i in range(layer.output.columns):
        fill_strip(vectors, &z, (<real *>layer.bias.data)[i] if hidden else 0)
        add_units(vectors, &z, inputs.values, weights + i * output_step, input_step, fan_in)
        if hidden:
            activate_unit(vectors, &z, net.activation, outputs.slopes + i)
        store_unit(vectors, &z, outputs.values + i)


cdef inline void output_layer_lanes(int vectors, Loop *loop, Units units, vec *bias) noexcept nogil:
    cdef Net *net = &loop.net
    cdef Py_ssize_t outputs = net.target.columns
    cdef vec *parameter = bias + outputs
    cdef vec *targets
    cdef vec weights, losses = zero()
    cdef Span rows
    cdef int group
    broadcast_row(bias, net.output_layer.bias)
    broadcast_row(parameter, net.output_layer.parameter)
    for group in range(vectors):
        rows, targets = rows_of_group(loop, group), group_of(units.slopes, group)
        gather_columns(targets, net.targets, outputs, loop.order + rows.first, rows.count)
        weights = zero()
        if group * LANES < loop.rows.count:
            weights = gather_weights(loop.weights, loop.order + rows.first, rows.count)
        losses = output_lanes(
            &net.output_layer, group_of(units.values, group), group_of(units.deltas, group),
            targets, bias, parameter, weights, losses,
        )
    loop.loss += total_of(losses)


cdef inline void backward_lanes(int vectors, Layer *layer, Units inputs) noexcept nogil:
    """The layer below's delta = (delta W^T) * f'."""
    cdef Py_ssize_t i, fan_out = layer.output.columns
    cdef Py_ssize_t input_step = REAL_BYTES if layer.transposed else layer.weights.row_step
    cdef Py_ssize_t output_step = layer.weights.row_step if layer.transposed else REAL_BYTES
    cdef vec *deltas = inputs.deltas + layer.input.columns
    cdef char *weights = layer.weights.data
    cdef Strip delta
    for i in range(layer.input.columns):
        clear_strip(vectors, &delta)
        add_units(vectors, &delta, deltas, weights + i * input_step, output_step, fan_out)
        multiply_unit(vectors, &delta, inputs.slopes + i)
        store_unit(vectors, &delta, inputs.deltas + i)


cdef inline void step_lanes(
    int vectors, OptimizerVectors *optimizer, Layer *layer, Units inputs, char *parameters
) noexcept nogil:
    """The gradient is input^T delta, or its transpose, and a bias's input is 1."""
    cdef vec *deltas = inputs.deltas + layer.input.columns
    cdef vec *by_row = deltas if layer.transposed else inputs.values
    cdef vec *by_column = inputs.values if layer.transposed else deltas
    cdef View weights = layer.weights
    cdef OptimizerVectors bias_optimizer = for_biases(optimizer[0])
    cdef Py_ssize_t i, at = weights.data - parameters, bias_at = layer.bias.data - parameters
    cdef Strip x
    for i in range(weights.rows):
        load_unit(vectors, &x, by_row + i)
        step_row(vectors, optimizer, at + i * weights.row_step, &x, by_column, weights.columns)
    fill_strip(vectors, &x, 1)
    step_row(vectors, &bias_optimizer, bias_at, &x, deltas, layer.bias.columns)
