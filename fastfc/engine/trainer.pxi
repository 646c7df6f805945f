# The loop as Python sees it: owns the buffers, releases the GIL, and listens for Ctrl-C.


cdef class Trainer:
    """Trains copies of the parameters and moments on the rows X and the targets Y."""

    cdef Run run
    cdef Architecture shape
    cdef cnp.ndarray parameters, order
    cdef list moments, alive
    cdef Py_ssize_t steps_before
    cdef Pace pace
    cdef bint busy  # the loop has the buffers, or the network has them for good

    def __cinit__(
        self, Architecture shape not None, state, X, Y, weights, options, plan, uint32_t mask_seed
    ):
        cdef Run *run = &self.run
        cdef Source source, targets
        self.shape = shape
        self.parameters, *self.moments = aligned_copies([state.parameters, *state.moments])
        self.alive = [shape.read(X, shape.inputs, &source), shape.read(Y, shape.outputs, &targets)]
        self.steps_before, run.rows_before = state.steps, state.rows
        if targets.rows != source.rows:
            raise ValueError("X and Y differ in length")
        if weights is not None:
            weights = np.require(weights, "f8", ["C", "A"]).reshape(source.rows)
            run.weights = <double *>self.own(weights)
        run.batch_size, run.clip = options.batch_size, options.clip or 0
        run.per_sample = bool(plan.methods)
        run.net.dropout, run.net.hidden_dropout = options.dropout, options.hidden_dropout
        run.net.mask_seed, run.net.targets, run.net.trains = mask_seed, targets.values, True
        run.net.copies_nonzeros = run.net.dropout or run.clip
        run.net.capacity, run.net.single = plan.rows, run.per_sample or plan.rows == 1
        self.allocate(&source, plan.methods)
        if not run.per_sample:
            self.set_rule(options)

    cdef char *own(self, cnp.ndarray array) except NULL:
        self.alive.append(array)
        return address(array)

    cdef allocate(self, Source *source, methods):
        cdef Net *net = &self.run.net
        cdef Arena arena = Arena(0, self.shape.kernels.item_bytes)
        self.shape.bind(net, self.parameters, source, &arena)
        take_rows(&arena, net.capacity * bool(methods), net.capacity)
        arena.next = <size_t>self.own(aligned(arena.next, self.shape.dtype))
        self.shape.bind(net, self.parameters, source, &arena)
        net.overlaps = take_rows(&arena, net.capacity * bool(methods), net.capacity)
        for i, method in enumerate(methods):
            net.layers[<int>i].method = method

    cdef set_rule(self, options):
        cdef Run *run = &self.run
        cdef Rule *rule = &run.net.rule
        rule.optimizer, rule.nesterov = len(self.moments), options.nesterov
        rule.parameters = address(self.parameters)
        if rule.optimizer == 1:
            rule.first, rule.beta1 = address(self.moments[0]), options.momentum
        elif rule.optimizer == 2:
            rule.first, rule.second = address(self.moments[0]), address(self.moments[1])
            rule.beta1, rule.beta2 = options.betas
        if run.batch_size > run.net.capacity or run.net.layers.nonzeros:
            run.sums = self.own(aligned(self.shape.parameter_bytes, self.shape.dtype))
        run.ones = Matrix(self.own(self.shape.plain(1.0)), run.net.capacity, 1, 0, 0)

    def load(self, const int64_t[:, ::1] order not None):
        """Start on new epochs: a matrix of row numbers, with a row for each epoch."""
        cdef Run *run = &self.run
        cdef Py_ssize_t i, j
        self.check_free()
        for i in range(order.shape[0]):
            for j in range(order.shape[1]):
                if not 0 <= order[i, j] < run.net.source.rows:
                    raise ValueError(f"order names row {order[i, j]}, which X does not have")
        cdef uint64_t mode = flush_subnormals()
        settle_all(&run.net)
        restore_float_mode(mode)
        self.order = np.array(order)  # the caller may go on to change its own
        run.rows_before += run.position
        run.order, run.epoch_rows = <int64_t *>address(self.order), order.shape[1]
        run.position = run.left_in_epoch = 0
        run.staged = Span(0, 0)

    def advance(self, const double[:, ::1] table not None, Crew crew not None, double[::1] squares):
        """Take a step for each column of a schedule's table, and return the rows' total loss."""
        cdef Run *run = &self.run
        self.check_free()
        if table.shape[0] != 5 or table.shape[1] > self.steps_left():
            raise ValueError("the table must have five rows, and no more steps than are loaded")
        if squares is not None and (run.per_sample or len(squares) != table.shape[1]):
            raise ValueError("squares needs a place for each step, and not per-sample SGD")
        run.squares = NULL if squares is None else &squares[0]
        run.rate, run.scale = <double *>&table[0, 0], <double *>&table[1, 0]
        run.penalty, run.keep = <double *>&table[2, 0], <double *>&table[3, 0]
        run.epsilon = <double *>&table[4, 0]
        run.split_rows_from = max(6 * crew.size, 64 * SPREAD_FROM // self.shape.parameter_bytes)
        if is_wide(run.net.layers, self.shape.kernels.item_bytes, crew.size):
            run.split_rows_from = max(run.split_rows_from, 200)  # weights would cross cores
        self.steps_before += run.step
        run.step, run.steps, run.loss = 0, table.shape[1], 0
        try:
            self.busy = True
            while run.step < run.steps and isfinite(run.loss):
                self.train_a_stretch(crew)
                PyErr_CheckSignals()
        finally:
            self.busy = False
        return run.loss

    cdef train_a_stretch(self, Crew crew):
        cdef Run *run = &self.run
        cdef Py_ssize_t first = run.position
        cdef Py_ssize_t row_bytes = self.shape.parameter_bytes
        cdef Stretch stretch = next_stretch(&self.pace, crew, row_bytes, run.net.capacity)
        cdef double began = perf_counter()
        cdef uint64_t mode
        with nogil:
            run.team = run.net.team = crew.team if stretch.team else NULL
            mode = flush_subnormals()
            train(run, stretch.rows)
            restore_float_mode(mode)
            run.team = run.net.team = NULL
        record(&self.pace, stretch, (perf_counter() - began) / (run.position - first))

    cdef Py_ssize_t steps_left(self) noexcept:
        cdef Run *run = &self.run
        if self.order is None or run.epoch_rows == 0:
            return 0
        cdef Py_ssize_t epochs = (cnp.PyArray_SIZE(self.order) - run.position) // run.epoch_rows
        cdef Py_ssize_t rest = (run.left_in_epoch + run.rows_in_batch) % run.epoch_rows
        cdef Py_ssize_t size = run.batch_size
        return epochs * (round_up(run.epoch_rows, size) // size) + round_up(rest, size) // size

    cdef check_free(self):
        if self.busy:
            raise RuntimeError("this session has ended, or another thread is using it")

    def state(self, bint copy):
        """Return the true parameters, the moments, and the steps and rows so far.

        With `copy`, training can go on as if nothing had been asked.
        """
        cdef Net *net = &self.run.net
        self.check_free()
        arrays = [self.parameters, *self.moments]
        parameters, *moments = aligned_copies(arrays) if copy else arrays
        cdef Layer layer
        cdef uint64_t mode = flush_subnormals()
        cdef int i
        for i in range(self.shape.count):
            layer = net.layers[i]
            layer.weights = moved(layer.weights, address(self.parameters), address(parameters))
            settle(net, &layer)
        restore_float_mode(mode)
        self.busy = not copy
        steps = self.steps_before + self.run.step
        return parameters, tuple(moments), steps, self.run.rows_before + self.run.position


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
