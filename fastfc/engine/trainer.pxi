# The loop as Python sees it: owns the buffers, releases the GIL, and listens for Ctrl-C.

cdef enum:  # the rows of a step table: see schedule.py
    RATE, SCALE, PENALTY, KEEP, EPSILON, TABLE_ROWS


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
        loop.net.dropout, loop.net.hidden_dropout = options.dropout, options.hidden_dropout
        loop.net.mask_seed, loop.net.targets = mask_seed, targets.dense
        loop.net.backpropagates = True
        loop.net.copies_look_ups = loop.net.dropout or loop.clip
        loop.net.capacity, loop.net.single = plan.rows, loop.per_sample or plan.rows == 1
        self.allocate(&source, plan.methods)
        if not loop.per_sample:
            self.set_optimizer(options)

    cdef char *own(self, cnp.ndarray array) except NULL:
        self.alive.append(array)
        return address(array)

    cdef allocate(self, Source *source, methods):
        cdef Net *net = &self.loop.net
        cdef Arena arena = Arena(0, self.shape.kernels.item_bytes)
        self.shape.bind(net, self.parameters, source, &arena)
        allocate_rows(&arena, net.capacity * bool(methods), net.capacity)
        arena.next = <size_t>self.own(aligned(arena.next, self.shape.dtype))
        self.shape.bind(net, self.parameters, source, &arena)
        net.gram = allocate_rows(&arena, net.capacity * bool(methods), net.capacity)
        for i, method in enumerate(methods):
            net.layers[<int>i].method = method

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

    def load(self, const int64_t[:, ::1] order not None):
        """Start on new epochs: a matrix of row numbers, with a row for each epoch."""
        cdef Loop *loop = &self.loop
        cdef Py_ssize_t i, j
        self.check_free()
        for i in range(order.shape[0]):
            for j in range(order.shape[1]):
                if not 0 <= order[i, j] < loop.net.source.rows:
                    raise ValueError(f"order names row {order[i, j]}, which X does not have")
        cdef uint64_t mode = flush_subnormals()
        materialize_all(&loop.net)
        restore_float_mode(mode)
        self.order = np.array(order)  # the caller may go on to change its own
        loop.rows_before += loop.position
        loop.order, loop.epoch_rows = <int64_t *>address(self.order), order.shape[1]
        loop.position = loop.left_in_epoch = 0
        loop.packed = Span(0, 0)

    def advance(
        self,
        const double[:, ::1] table not None,
        ThreadPool threads not None,
        double[::1] squared_norms,
    ):
        """Take a step for each column of a schedule's table, and return the rows' total loss."""
        cdef Loop *loop = &self.loop
        self.check_free()
        if table.shape[0] != TABLE_ROWS or table.shape[1] > self.steps_left():
            raise ValueError("the table must have five rows, and no more steps than are loaded")
        if squared_norms is not None:
            if loop.per_sample or len(squared_norms) != table.shape[1]:
                raise ValueError("squared_norms needs batches, and a place for each step")
        loop.squared_norms = NULL if squared_norms is None else &squared_norms[0]
        loop.rate, loop.scale = <double *>&table[RATE, 0], <double *>&table[SCALE, 0]
        loop.penalty, loop.keep = <double *>&table[PENALTY, 0], <double *>&table[KEEP, 0]
        loop.epsilon = <double *>&table[EPSILON, 0]
        row_bytes = self.shape.bytes_per_row(&loop.net.source)
        loop.split_rows_from = rows_worth_splitting(&loop.net, row_bytes, threads)
        self.steps_before += loop.step
        loop.step, loop.steps, loop.loss = 0, table.shape[1], 0
        try:
            self.busy = True
            while loop.step < loop.steps and isfinite(loop.loss):
                self.train_a_time_slice(threads)
                PyErr_CheckSignals()
        finally:
            self.busy = False
        return loop.loss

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

    cdef check_free(self):
        if self.busy:
            raise RuntimeError("this session has ended, or another thread is using it")

    def state(self, bint copy):
        """Return the true parameters, the moments, and the steps and rows so far.

        With `copy`, training can go on as if nothing had been asked.
        """
        cdef Net *net = &self.loop.net
        self.check_free()
        arrays = [self.parameters, *self.moments]
        parameters, *moments = aligned_copies(arrays) if copy else arrays
        cdef Layer layer
        cdef uint64_t mode = flush_subnormals()
        cdef int i
        for i in range(self.shape.count):
            layer = net.layers[i]
            layer.weights = rebased(layer.weights, address(self.parameters), address(parameters))
            layer.stored.data = layer.weights.data
            materialize(net, &layer)
        restore_float_mode(mode)
        self.busy = not copy
        steps = self.steps_before + self.loop.step
        return parameters, tuple(moments), steps, self.loop.rows_before + self.loop.position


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
