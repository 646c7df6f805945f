# Passes that change no weight: those of training, on chunks of rows that stay in cache.

cdef enum:
    SMALL_JOB = 1 << 23  # bytes of weights read: a millisecond or so
    # Small networks take few rows at a time, to stay in the L1 cache. Large ones take many, to
    # read their weights less often.
    SMALL_NETWORK_BYTES = 100_000
    FEW_ROWS = 24
    MANY_ROWS = 96

# What a pass writes, and to which arrays.
cpdef enum Result:
    OUTPUTS      # [outputs]
    SCORES       # [scores]
    LOSSES       # [outputs, each row's loss], given targets
    ACTIVATIONS  # [outputs, each hidden layer's outputs]
    DELTAS       # [the first layer's deltas], given the last layer's in place of targets

cdef struct Inference:
    Net net
    char *scratch
    Result wanted
    char **results
    Inference *baseline  # the one row that DeepLIFT's multipliers start from, or NULL
    bint finite


cdef void infer_part(void *context, int part, int parts) noexcept nogil:
    cdef Inference *job = <Inference *>context + part
    cdef Net *net = &job.net
    cdef Span mine = part_of(net.source.rows, 1, part, parts), rows
    cdef Py_ssize_t at = mine.first
    transpose_weights(net)
    while at < mine.first + mine.count:
        rows = Span(0, min(net.capacity, mine.first + mine.count - at))
        infer_forward(job, rows, at)
        if job.wanted == DELTAS:
            infer_backward(job, rows, at)
        else:
            infer_outputs(job, rows, at)
        at += rows.count


cdef void infer_forward(Inference *job, Span rows, Py_ssize_t at) noexcept nogil:
    """Take the caller's rows from `at` on as far as the last layer's products."""
    cdef Net *net = &job.net
    cdef Layer *layer = net.layers
    cdef Layer *base
    pack(net, rows, at, NULL)
    products(net, layer, rows)
    # An input that is not finite spoils all its row's products, which an activation may hide.
    job.finite &= net.kernels.starts_finite(&layer.output, rows)
    while layer < net.last:
        if job.wanted == DELTAS:  # the products wait in the deltas' place
            memcpy(layer.delta.data, layer.output.data, rows.count * layer.output.row_step)
        activate(net, layer, rows)
        if job.baseline:
            base = job.baseline.net.layers + (layer - net.layers)
            net.kernels.secant(
                &layer.slope, &layer.delta, &layer.output, &base.delta, &base.output, rows
            )
        if job.wanted == ACTIVATIONS:
            write_result(job, 1 + (layer - net.layers), &layer.output, rows, at)
        layer += 1
        products(net, layer, rows)


cdef void infer_outputs(Inference *job, Span rows, Py_ssize_t at) noexcept nogil:
    cdef Net *net = &job.net
    cdef View *output = &net.last.output
    cdef OutputLayer predict = net.output_layer
    cdef Py_ssize_t size = rows.count * output.row_step
    if job.wanted == LOSSES:  # taking the losses spoils the scores, so it gets a copy
        memcpy(net.last.slope.data, output.data, size)
        net.output_layer.losses = <double *>job.results[1] + at
        net.kernels.output_layer(&net.output_layer, rows)
        memcpy(output.data, net.last.slope.data, size)
    predict.targets, predict.to = NULL, output
    net.kernels.output_layer(&predict, rows)
    write_result(job, 0, output, rows, at)


cdef void infer_backward(Inference *job, Span rows, Py_ssize_t at) noexcept nogil:
    cdef Net *net = &job.net
    cdef Layer *layer = net.last
    memcpy(layer.delta.data, net.target.data, rows.count * net.target.row_step)
    while layer > net.layers:
        backward(net, layer, rows)
        layer -= 1
    write_result(job, 0, &layer.delta, rows, at)


cdef inline void write_result(
    Inference *job, Py_ssize_t number, View *values, Span rows, Py_ssize_t at
) noexcept nogil:
    cdef Py_ssize_t row_bytes = values.columns * job.net.kernels.item_bytes
    job.finite &= job.net.kernels.unpack(values, rows, job.results[number] + at * row_bytes)


cdef int prepare(
    Inference *job, Architecture shape, cnp.ndarray parameters, Source *source
) except -1:
    """Give a job its scratch, which the caller must free."""
    cdef Net *net = &job.net
    cdef Arena arena = Arena(0, shape.kernels.item_bytes)
    cdef bint small = shape.bytes_per_row(source) < SMALL_NETWORK_BYTES
    net.capacity = min(source.rows, <Py_ssize_t>(FEW_ROWS if small else MANY_ROWS))
    net.backpropagates = job.wanted == DELTAS
    net.single = source.rows == 1 and not net.backpropagates
    if net.single and not net.targets:  # a server asks for one row again and again
        arena.next = shape.single_row_bytes
        allocate_inputs(net, source, &arena)
    else:
        shape.bind(net, parameters, source, &arena)
    job.scratch, job.finite = <char *>malloc(arena.next + LINE_BYTES), True
    if job.scratch == NULL:
        raise MemoryError()
    arena.next = round_up(<size_t>job.scratch, LINE_BYTES)
    memset(<char *>arena.next, 0, shape.count * sizeof(Layer))
    shape.bind(net, parameters, source, &arena)
    if job.wanted == SCORES:
        net.output_layer.loss = position("identity_squared", shape.kernels.losses)
    return 0


cdef void run_jobs(Inference *jobs, Pool *pool) noexcept:
    """Run a job for each thread of the pool, or one if there is none."""
    cdef uint64_t mode
    with nogil:
        mode = flush_subnormals()
        if jobs.baseline:
            infer_forward(jobs.baseline, Span(0, 1), 0)
        if pool:
            pool_run(pool, infer_part, jobs)
        else:
            infer_part(jobs, 0, 1)
        restore_float_mode(mode)


def infer(
    Architecture shape not None,
    parameters,
    X,
    Y,
    baseline,
    Result wanted,
    list results not None,
    ThreadPool threads not None,
):
    """Write what is wanted of the rows X to `results`, and tell whether all is finite."""
    cdef Source source, targets, baseline_source
    cdef int part, parts = threads.size
    _rows = shape.read(X, shape.inputs, &source)
    _targets = None if Y is None else shape.read(Y, shape.outputs, &targets)
    _baseline = None if baseline is None else shape.read(baseline, shape.inputs, &baseline_source)
    # A job for each part and one for the baseline, and then the results' addresses.
    cdef size_t size = (parts + 1) * sizeof(Inference) + len(results) * sizeof(char *)
    cdef Inference *jobs = <Inference *>calloc(1, size)
    if jobs == NULL:
        raise MemoryError()
    cdef Inference *base = jobs + parts
    cdef char **addresses = <char **>(base + 1)
    cdef bint finite = True
    try:
        for part in range(len(results)):
            addresses[part] = address(results[part])
        for part in range(parts):
            jobs[part].wanted, jobs[part].results = wanted, addresses
            jobs[part].net.targets = NULL if Y is None else targets.dense
            jobs[part].baseline = NULL if baseline is None else base
            prepare(jobs + part, shape, parameters, &source)
        if baseline is not None:
            base.wanted = DELTAS
            prepare(base, shape, parameters, &baseline_source)
        run_jobs(jobs, threads.pool)
    finally:
        for part in range(parts):
            finite &= jobs[part].finite
            free(jobs[part].scratch)
        free(base.scratch)
        free(jobs)
    return finite


def infer_small(Architecture shape not None, parameters, X):
    """Return the outputs if X is a few rows of the right form and all is finite, or None."""
    cdef Py_ssize_t rows
    if cnp.PyArray_CheckExact(X):  # in any layout and precision, as a few rows are soon copied
        if (<cnp.ndarray>X).ndim != 2 or (<cnp.ndarray>X).shape[1] != shape.inputs:
            return None
        rows = len(X) if cnp.PyArray_ISFLOAT(X) else 0
    else:
        rows = plain_rows(shape, X)
    if not 0 < rows <= max(1, SMALL_JOB // shape.parameter_bytes):
        return None
    cdef cnp.ndarray outputs = shape.empty(rows, shape.outputs)
    cdef char *place = address(outputs)
    cdef Inference job
    cdef Source source
    memset(&job, 0, sizeof(Inference))
    job.wanted, job.results = OUTPUTS, &place
    _rows = shape.read(X, shape.inputs, &source)
    try:
        prepare(&job, shape, parameters, &source)
        run_jobs(&job, NULL)
    finally:
        free(job.scratch)
    return outputs if job.finite else None
