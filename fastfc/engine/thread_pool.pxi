# Threads. They are Python's own, parked in a nogil loop, so a fork leaves nothing broken behind.


cdef class ThreadPool:
    """A pool of `size` threads, the caller's included, for the length of a `with` block.

    An `optional` pool is used only while it proves faster than the caller alone.
    """

    cdef Pool *pool
    cdef int size
    cdef bint optional
    cdef list threads

    def __cinit__(self, int size, bint optional=False):
        self.size, self.optional, self.threads = size, optional and size > 1, []
        if size > 1:
            self.pool = pool_new(size)
            if self.pool == NULL:
                raise MemoryError()

    def __dealloc__(self):
        pool_free(self.pool)

    def __enter__(self):
        try:
            for part in range(1, self.size):
                thread = threading.Thread(target=self._serve, args=(part,), daemon=True)
                thread.start()
                self.threads.append(thread)
        except RuntimeError:
            pass  # no more threads to be had: the leader does their parts
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return self

    def __exit__(self, kind, error, traceback):
        if self.pool != NULL:
            pool_shut_down(self.pool)
        while self.threads:
            self.threads.pop().join()

    def _serve(self, int part):
        with nogil:
            pool_serve(self.pool, part)


cdef inline Span part_of(Py_ssize_t count, Py_ssize_t unit, int part, int parts) noexcept nogil:
    """One of `parts` nearly equal pieces of `count` things, cut at multiples of `unit`."""
    cdef Py_ssize_t first = min(count, (count * part // parts + unit // 2) // unit * unit)
    cdef Py_ssize_t end = min(count, (count * (part + 1) // parts + unit // 2) // unit * unit)
    return Span(first, (count if part == parts - 1 else end) - first)


cdef enum:
    PARALLEL_FROM = 100_000  # multiply-adds in one operation
    MEMORY_BOUND_ROWS = 4    # a pass for fewer rows waits on memory, and takes as long as so many
    TILE_ROWS = 6            # of a matrix product: a thread should have at least one tile
    WIDE_BATCH_ROWS = 200    # from here, rows are split even though the weights then cross cores
    LOPSIDED = 8             # outputs for each input, at which cutting the inputs is too coarse

ctypedef void (*Operation)(Net *net, Layer *layer, Span rows) noexcept nogil

cdef enum Split:
    BY_OUTPUTS
    BY_INPUTS
    EITHER_WAY

cdef struct Job:
    Operation operation
    Net *net
    Layer *layer
    Py_ssize_t first, count
    Split split


cdef inline void parallel_for(
    Operation operation, Net *net, Layer *layer, Span rows, Split split
) noexcept nogil:
    """Run an operation on a layer, in pieces if it is worth the pool's while.

    Pieces split what is written, never a sum, so the bits do not depend on the threads.
    """
    cdef Py_ssize_t work = layer.work * max(rows.count, <Py_ssize_t>MEMORY_BOUND_ROWS)
    if net.pool == NULL or work < PARALLEL_FROM:
        operation(net, layer, rows)
    else:
        run_job(Job(operation, net, layer, rows.first, rows.count, split))


cdef void run_job(Job job) noexcept nogil:
    pool_run(job.net.pool, run_part, &job)


cdef void run_part(void *context, int part, int parts) noexcept nogil:
    cdef Job *job = <Job *>context
    cdef Layer piece = job.layer[0]
    cdef Py_ssize_t item = job.net.kernels.item_bytes
    cdef Py_ssize_t strip = job.net.kernels.strip_columns, panel = PANEL_BYTES // item
    cdef Py_ssize_t unit = max(strip, panel) if piece.strips.rows else panel
    cdef bint by_outputs = job.split == BY_OUTPUTS
    cdef Span span
    if job.split == EITHER_WAY:  # inputs can be cut finely, and outputs only between panels
        by_outputs = piece.output.columns >= LOPSIDED * piece.input.columns
        by_outputs = by_outputs or is_wide(&piece, item, parts)
    if by_outputs:
        span = part_of(piece.output.columns, unit, part, parts)
        piece.strips.data = row_of(&piece.strips, span.first // strip)
        piece.output = some_columns(piece.output, span, item)
        piece.delta = some_columns(piece.delta, span, item)
    else:
        unit = panel if piece.transposed_copy.rows else LINE_BYTES // item
        span = part_of(piece.input.columns, unit, part, parts)
        piece.transposed_copy = some_columns(piece.transposed_copy, span, item)
        piece.input = some_columns(piece.input, span, item)
        piece.input_delta = some_columns(piece.input_delta, span, item)
    if by_outputs != piece.transposed:
        piece.weights = some_columns(piece.weights, span, item)
    else:
        piece.weights = some_rows(piece.weights, span)
    if span.count:
        job.operation(job.net, &piece, Span(job.first, job.count))


cdef inline bint is_wide(Layer *layer, Py_ssize_t item_bytes, int parts) noexcept nogil:
    """Tell whether each thread can keep columns of its own, in its cache, from step to step."""
    return layer.output.columns * item_bytes >= 2 * PANEL_BYTES * parts


cdef Py_ssize_t rows_worth_splitting(Net *net, Py_ssize_t row_bytes, ThreadPool threads) noexcept:
    """From so many rows, each thread takes its own through all the layers."""
    cdef Py_ssize_t rows = max(TILE_ROWS * threads.size, LINE_BYTES * PARALLEL_FROM // row_bytes)
    if is_wide(net.layers, net.kernels.item_bytes, threads.size):
        return max(rows, <Py_ssize_t>WIDE_BATCH_ROWS)
    return rows
