# Prediction: the forward pass of training, on chunks of rows that stay in cache.

cdef enum:
    SMALL_JOB = 1 << 23  # bytes of weights read: a millisecond or so
    # Small networks take few rows at a time, to stay in the L1 cache. Large ones take many, to
    # read their weights less often.
    SMALL_NETWORK_BYTES = 100_000
    FEW_ROWS = 24
    MANY_ROWS = 96

cdef struct Inference:
    Net net
    char *scratch
    char *outputs
    double *losses
    bint finite


cdef void infer_part(void *context, int part, int parts) noexcept nogil:
    cdef Inference *job = <Inference *>context + part
    cdef Net *net = &job.net
    cdef View *output = &net.last.output
    cdef Span mine = part_of(net.source.rows, 1, part, parts), rows
    cdef Py_ssize_t at = mine.first, row_bytes = output.columns * net.kernels.item_bytes
    cdef View one_column = some_columns(net.layers.output, Span(0, 1), net.kernels.item_bytes)
    cdef Layer *layer
    cdef char *place
    cdef OutputLayer predict = net.output_layer
    predict.targets, predict.to = NULL, output
    while at < mine.first + mine.count:
        rows = Span(0, min(net.capacity, mine.first + mine.count - at))
        layer, place = net.layers, job.outputs + at * row_bytes
        pack(net, rows, at, NULL)
        multiply_input(net, layer, rows)
        # An input that is not finite spoils all its row's products, which an activation may hide.
        job.finite &= net.kernels.unpack(&one_column, rows, place)
        activate(net, layer, rows)
        while layer < net.last:
            layer += 1
            forward(net, layer, rows)
        if net.targets:  # taking the losses spoils the scores, so they wait in the outputs' place
            net.kernels.unpack(output, rows, place)
            net.output_layer.losses = job.losses + at
            net.kernels.output_layer(&net.output_layer, rows)
            net.kernels.pack(output, rows, place, NULL)
        net.kernels.output_layer(&predict, rows)
        job.finite &= net.kernels.unpack(output, rows, place)
        at += rows.count


cdef int prepare(
    Inference *job, Architecture shape, cnp.ndarray parameters, Source *source
) except -1:
    cdef Py_ssize_t most = FEW_ROWS if shape.parameter_bytes < SMALL_NETWORK_BYTES else MANY_ROWS
    job.net.capacity = min(source.rows, most)
    job.net.single = source.rows == 1
    cdef bint lone = job.net.single and not (job.net.targets or source.starts)
    cdef Arena arena = Arena(shape.single_row_bytes if lone else 0, shape.kernels.item_bytes)
    if not arena.next:
        shape.bind(&job.net, parameters, source, &arena)
    if lone:  # a server asks for one row again and again
        shape.single_row_bytes = arena.next
    job.scratch, job.finite = <char *>malloc(arena.next + LINE_BYTES), True
    if job.scratch == NULL:
        raise MemoryError()
    arena.next = round_up(<size_t>job.scratch, LINE_BYTES)
    memset(<char *>arena.next, 0, shape.count * sizeof(Layer))
    return shape.bind(&job.net, parameters, source, &arena)


cpdef bint infer(
    Architecture shape,
    parameters,
    X,
    Y,
    cnp.ndarray outputs,
    cnp.ndarray losses,
    ThreadPool threads,
) except -1:
    """Write the outputs for the rows X and, given Y, their losses. Tell whether all is finite."""
    cdef Source source, targets = Source(NULL, NULL, NULL, 0, 0)
    cdef int part, parts = 1 if threads is None else threads.size
    _rows = shape.read(X, shape.inputs, &source)
    _targets = None if Y is None else shape.read(Y, shape.outputs, &targets)
    cdef Inference *jobs = <Inference *>calloc(parts, sizeof(Inference))
    cdef bint finite = True
    cdef uint64_t mode
    if jobs == NULL:
        raise MemoryError()
    try:
        for part in range(parts):
            jobs[part].outputs, jobs[part].net.targets = address(outputs), targets.values
            jobs[part].losses = NULL if Y is None else <double *>address(losses)
            prepare(jobs + part, shape, parameters, &source)
        with nogil:
            mode = flush_subnormals()
            if parts == 1:
                infer_part(jobs, 0, 1)
            else:
                pool_run(threads.pool, infer_part, jobs)
            restore_float_mode(mode)
    finally:
        for part in range(parts):
            finite &= jobs[part].finite
            free(jobs[part].scratch)
        free(jobs)
    return finite


def infer_small(Architecture shape not None, parameters, X):
    """Return the outputs if X is a few rows of the right form and all is finite, or None."""
    cdef Py_ssize_t rows, most = max(1, SMALL_JOB // shape.parameter_bytes)
    if cnp.PyArray_CheckExact(X):  # in any layout and precision, as a few rows are soon copied
        if (<cnp.ndarray>X).ndim != 2 or (<cnp.ndarray>X).shape[1] != shape.inputs:
            return None
        rows = len(X) if cnp.PyArray_ISFLOAT(X) else 0
    else:
        rows = plain_rows(shape, X)
    if not 0 < rows <= most:
        return None
    outputs = shape.empty(rows, shape.outputs)
    return outputs if infer(shape, parameters, X, None, outputs, None, None) else None
