# Threads. They are Python's own, parked in a nogil loop, so a fork leaves nothing broken behind.


cdef class Crew:
    """A team of `size` threads, the caller's included, for the length of a `with` block.

    An `optional` team is used only while it proves faster than the caller alone.
    """

    cdef Team *team
    cdef int size
    cdef bint optional
    cdef list threads

    def __cinit__(self, int size, bint optional=False):
        self.size, self.optional, self.threads = size, optional and size > 1, []
        if size > 1:
            self.team = team_new(size)
            if self.team == NULL:
                raise MemoryError()

    def __dealloc__(self):
        team_free(self.team)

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
        if self.team != NULL:
            team_dismiss(self.team)
        while self.threads:
            self.threads.pop().join()

    def _serve(self, int part):
        with nogil:
            team_serve(self.team, part)


cdef inline Span share(Py_ssize_t count, Py_ssize_t unit, int part, int parts) noexcept nogil:
    """One of `parts` nearly equal pieces of `count` things, cut at multiples of `unit`."""
    cdef Py_ssize_t first = min(count, (count * part // parts + unit // 2) // unit * unit)
    cdef Py_ssize_t end = min(count, (count * (part + 1) // parts + unit // 2) // unit * unit)
    return Span(first, (count if part == parts - 1 else end) - first)


cdef enum:
    SPREAD_FROM = 100_000  # multiply-adds; a pass for one row is bound by memory, and counts as 4

ctypedef void (*Operation)(Net *net, Layer *layer, Span rows) noexcept nogil

cdef enum Cut:
    BY_OUTPUTS
    BY_INPUTS
    EITHER_WAY

cdef struct Job:
    Operation operation
    Net *net
    Layer *layer
    Py_ssize_t first, count
    Cut cut


cdef inline void spread(
    Operation operation, Net *net, Layer *layer, Span rows, Cut cut
) noexcept nogil:
    """Run an operation on a layer, in pieces if it is worth the team's while.

    Pieces split what is written, never a sum, so the bits do not depend on the threads.
    """
    if net.team == NULL or layer.work * max(rows.count, 4) < SPREAD_FROM:
        operation(net, layer, rows)
    else:
        run_job(Job(operation, net, layer, rows.first, rows.count, cut))


cdef void run_job(Job job) noexcept nogil:
    team_run(job.net.team, run_piece, &job)


cdef void run_piece(void *context, int part, int parts) noexcept nogil:
    cdef Job *job = <Job *>context
    cdef Layer piece = job.layer[0]
    cdef Py_ssize_t item = job.net.kernels.item_bytes
    cdef Py_ssize_t strip = job.net.kernels.strip_columns, panel = PANEL_BYTES // item
    cdef Py_ssize_t unit = max(strip, panel) if piece.strips.rows else panel
    cdef bint by_outputs = job.cut == BY_OUTPUTS
    cdef Span span
    if job.cut == EITHER_WAY:  # inputs can be cut finely, and outputs only between panels
        by_outputs = is_wide(&piece, item, parts) or piece.output.columns >= 8 * piece.input.columns
    if by_outputs:
        span = share(piece.output.columns, unit, part, parts)
        piece.strips.data = row_of(&piece.strips, span.first // strip)
        piece.output = some_columns(piece.output, span, item)
        piece.delta = some_columns(piece.delta, span, item)
    else:
        unit = panel if piece.flipped.rows else LINE_BYTES // item
        span = share(piece.input.columns, unit, part, parts)
        piece.flipped = some_columns(piece.flipped, span, item)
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
