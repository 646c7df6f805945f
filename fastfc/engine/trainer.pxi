# The loop as Python sees it: owns the buffers, releases the GIL, and listens for Ctrl-C.

cdef dict METHODS = {"direct": DIRECT, "fused": FUSED, "blocked": BLOCKED, "late": LATE}


@cython.final
cdef class Trainer:
    """Trains copies of the parameters and moments on the rows X and the targets Y."""

    cdef Loop loop
    cdef Architecture shape
    cdef cnp.ndarray parameters, order
    cdef list moments, alive
    cdef Py_ssize_t steps_before
    cdef Timings timings
    cdef bint busy  # the loop has the buffers, or the network has them for good

    def __cinit__(
        self, Architecture shape not None, state, X, Y, weights, options, plan, uint32_t mask_seed
    ):
        cdef Loop *loop = &self.loop
        cdef Source source, targets
        self.shape = shape
        self.parameters, *self.moments = aligned_copies([state.parameters, *state.moments])
        self.alive = [shape.read(X, shape.inputs, &source), shape.read(Y, shape.outputs, &targets)]
        self.steps_before, loop.rows_before = state.steps, state.rows
        if targets.rows != source.rows:
            raise ValueError("X and Y differ in length")
        if weights is not None:
            weights = np.require(weights, "f8", ["C", "A"]).reshape(source.rows)
            loop.weights = <double *>self.own(weights)
        loop.batch_size, loop.clip = options.batch_size, options.clip or 0
        loop.per_sample = bool(plan.methods)
        loop.net.dropout = dropout_of(options.dropout, mask_seed)
        loop.net.hidden_dropout = dropout_of(options.hidden_dropout, mask_seed)
        loop.net.targets, loop.net.backpropagates = targets.dense, True
        loop.net.clips = loop.clip > 0
        loop.net.copies_look_ups = loop.net.dropout.threshold or loop.net.clips
        loop.net.capacity, loop.net.single = plan.rows, loop.per_sample or plan.rows == 1
        if plan.small:
            self.choose_small_loop()
        self.allocate(&source)
        for i, method in enumerate(plan.methods):
            loop.net.layers[<int>i].method = METHODS[method]
        if loop.whole_steps:
            link_samples(loop)
        if loop.net.look_ups and not loop.net.layers.transposed:
            size = loop.net.table.rows * loop.net.table.columns * shape.kernels.item_bytes
            loop.large_table = size > CACHED_BYTES
        if not loop.per_sample:
            self.set_optimizer(options)

    cdef choose_small_loop(self):
        cdef Loop *loop = &self.loop
        loops = self.shape.small_loops
        if loop.per_sample:
            loop.whole_steps = <Steps>PyCapsule_GetPointer(loops.whole_steps, NULL)
            loop.net.whole_steps = True
        else:
            loop.piece_in_lanes = <Piece>PyCapsule_GetPointer(loops.piece_in_lanes, NULL)
            loop.net.capacity = min(loop.net.capacity, loops.lane_rows)
            loop.lanes = self.own(unset(LANE_SCRATCH_BYTES, self.shape.dtype))

    cdef char *own(self, cnp.ndarray array) except NULL:
        self.alive.append(array)
        return address(array)

    cdef allocate(self, Source *source):
        cdef Arena arena = Arena(0, self.shape.kernels.item_bytes)
        self.bind(source, &arena)
        arena.next = <size_t>self.own(aligned(arena.next, self.shape.dtype))
        self.bind(source, &arena)

    cdef bind(self, Source *source, Arena *arena):
        cdef Net *net = &self.loop.net
        self.shape.bind(net, self.parameters, source, arena)
        net.input_norms = <double *>allocate(arena, net.capacity * sizeof(double))
        if self.loop.per_sample:
            net.gram = allocate_rows(arena, net.capacity, net.capacity)
        if net.whole_steps:
            self.loop.samples = <Sample *>allocate(arena, net.capacity * sizeof(Sample))
            net.zeros = allocate_rows(arena, 1, self.shape.layers.bias.columns).data

    cdef set_optimizer(self, options):
        cdef Loop *loop = &self.loop
        cdef Optimizer *optimizer = &loop.net.optimizer
        cdef const char *const *names = self.shape.kernels.optimizers
        optimizer.kind, optimizer.nesterov = position(options.optimizer, names), options.nesterov
        optimizer.beta1, optimizer.beta2 = options.decay_rates
        optimizer.parameters = address(self.parameters)
        if len(self.moments) > 0:
            optimizer.first = address(self.moments[0])
        if len(self.moments) > 1:
            optimizer.second = address(self.moments[1])
        if loop.batch_size > loop.net.capacity or loop.net.look_ups:
            loop.sums = self.own(aligned(self.shape.parameter_bytes, self.shape.dtype))
            loop.adder.kind, loop.adder.parameters = position("sgd", names), loop.sums
            loop.adder.rate, loop.adder.keep = -1, 1
        loop.ones = View(self.own(self.shape.plain(1.0)), loop.net.capacity, 1, 0, 0)

    def load(self, cnp.ndarray order not None):
        """Start on new epochs: a matrix of row numbers, with a row for each epoch. It is kept."""
        cdef Loop *loop = &self.loop
        check_order(order, loop.net.source.rows)
        self.claim()
        cdef uint64_t mode = flush_subnormals()
        materialize_all(&loop.net)
        restore_float_mode(mode)
        loop.rows_before += loop.position
        loop.order, loop.epoch_rows = <int64_t *>address(order), order.shape[1]
        loop.position = loop.left_in_epoch = 0
        loop.packed = Span(0, 0)
        self.order = order
        self.release()

    def advance(self, cnp.ndarray table not None, ThreadPool threads not None, squared_norms):
        """Take a step for each column of a schedule's table, and return the rows' total loss."""
        cdef Loop *loop = &self.loop
        self.claim()
        try:
            self.set_steps(table, squared_norms)
            row_bytes = self.shape.bytes_per_row(&loop.net.source)
            loop.split_rows_from = rows_worth_splitting(&loop.net, row_bytes, threads)
            while loop.step < loop.steps and isfinite(loop.loss):
                self.train_a_time_slice(threads)
                PyErr_CheckSignals()
            return loop.loss
        finally:
            self.release()

    cdef set_steps(self, cnp.ndarray table, cnp.ndarray squared_norms):
        cdef Loop *loop = &self.loop
        if not is_plain(table, 2, cnp.NPY_FLOAT64) or table.shape[0] != TABLE_ROWS:
            raise ValueError("the table must have five rows of C-ordered float64")
        cdef Py_ssize_t steps = table.shape[1]
        cdef double *rows = <double *>address(table)
        if steps > self.steps_left():
            raise ValueError("the table has more steps than are loaded")
        loop.squared_norms = NULL
        if squared_norms is not None:
            fits = is_plain(squared_norms, 1, cnp.NPY_FLOAT64) and len(squared_norms) == steps
            if loop.per_sample or not (fits and cnp.PyArray_ISWRITEABLE(squared_norms)):
                raise ValueError("squared_norms needs batches, and a float64 for each step")
            loop.squared_norms = <double *>address(squared_norms)
        loop.rate, loop.scale = rows + RATE * steps, rows + SCALE * steps
        loop.penalty, loop.keep = rows + PENALTY * steps, rows + KEEP * steps
        loop.epsilon = rows + EPSILON * steps
        self.steps_before += loop.step
        loop.step, loop.steps, loop.loss = 0, steps, 0

    cdef train_a_time_slice(self, ThreadPool threads):
        cdef Loop *loop = &self.loop
        cdef Py_ssize_t first = loop.position
        cdef Py_ssize_t row_bytes = self.shape.parameter_bytes
        if loop.per_sample:
            row_bytes = self.shape.bytes_per_row(&loop.net.source)
        cdef TimeSlice time_slice = next_time_slice(
            &self.timings, threads, row_bytes, loop.net.capacity
        )
        cdef double began = perf_counter()
        cdef uint64_t mode
        with nogil:
            loop.pool = loop.net.pool = threads.pool if time_slice.pool else NULL
            mode = flush_subnormals()
            if loop.whole_steps:
                train_by_whole_steps(loop, time_slice.rows)
            elif loop.piece_in_lanes:
                train_in_lanes(loop, time_slice.rows)
            else:
                train(loop, time_slice.rows)
            restore_float_mode(mode)
            loop.pool = loop.net.pool = NULL
        record(&self.timings, time_slice, (perf_counter() - began) / (loop.position - first))

    cdef Py_ssize_t steps_left(self) noexcept:
        cdef Loop *loop = &self.loop
        if self.order is None or loop.epoch_rows == 0:
            return 0
        cdef Py_ssize_t epochs = (cnp.PyArray_SIZE(self.order) - loop.position) // loop.epoch_rows
        cdef Py_ssize_t rest = (loop.left_in_epoch + loop.rows_in_batch) % loop.epoch_rows
        cdef Py_ssize_t size = loop.batch_size
        return epochs * (round_up(loop.epoch_rows, size) // size) + round_up(rest, size) // size

    cdef claim(self):
        with cython.critical_section(self):
            taken, self.busy = self.busy, True
        if taken:
            raise RuntimeError("this session has ended, or another thread is using it")

    cdef release(self):
        with cython.critical_section(self):
            self.busy = False

    def state(self, bint copy):
        """Return the true parameters, the moments, and the steps and rows so far.

        With `copy`, training can go on as if nothing had been asked.
        """
        self.claim()
        try:
            arrays = [self.parameters, *self.moments]
            parameters, *moments = aligned_copies(arrays) if copy else arrays
            self.materialize_in(address(parameters))
            steps = self.steps_before + self.loop.step
            return parameters, tuple(moments), steps, self.loop.rows_before + self.loop.position
        finally:
            if copy:
                self.release()

    cdef void materialize_in(self, char *parameters) noexcept:
        cdef char *own = address(self.parameters)
        cdef uint64_t mode = flush_subnormals()
        cdef Layer layer
        cdef int i
        for i in range(self.shape.count):
            layer = self.loop.net.layers[i]
            layer.stored = rebased(layer.stored, own, parameters)
            layer.bias = rebased(layer.bias, own, parameters)
            layer.weights.data = layer.stored.data
            materialize(&self.loop.net, &layer)
        restore_float_mode(mode)


cdef check_order(cnp.ndarray order, Py_ssize_t rows):
    if not is_plain(order, 2, cnp.NPY_INT64):
        raise TypeError("order must be a C-ordered matrix of int64")
    cdef Py_ssize_t i, count = cnp.PyArray_SIZE(order)
    cdef int64_t *numbers = <int64_t *>address(order)
    cdef int64_t signs = 0
    for i in range(count):  # without a branch, this runs on vectors
        signs |= numbers[i] | <int64_t>(<uint64_t>rows - 1 - <uint64_t>numbers[i])
    if signs < 0:
        wrong = order[(order < 0) | (order >= rows)][0]
        raise ValueError(f"order names row {wrong}, which X does not have")


cdef Dropout dropout_of(double share, uint32_t seed) noexcept:
    return Dropout(1 / (1 - share), <uint32_t>(share * 2.0**32), seed, 0)


cdef list aligned_copies(list arrays):
    """Copy packed arrays into one allocation, which the allocator is likelier to reuse."""
    cdef cnp.ndarray array = arrays[0]
    cdef cnp.npy_intp size = cnp.PyArray_NBYTES(array), room = len(arrays) * size + LINE_BYTES
    cdef cnp.ndarray raw = cnp.PyArray_EMPTY(1, &room, cnp.NPY_UINT8, False)
    cdef list copies = []
    for array in arrays:
        copies.append(piece(raw, len(copies) * size, size, array.descr))
        memcpy(address(copies[len(copies) - 1]), address(array), size)
    return copies
