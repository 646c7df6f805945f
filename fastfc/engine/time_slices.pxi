# How long the loop runs between looks at Ctrl-C, and whether its pool comes along.
#
# Threads pay or not by how far apart their cores are, and by what else is running. Neither
# choice changes a bit of the result, so both are made by the clock.

cdef enum:
    TRIAL_WORK = 1 << 26  # bytes of weights, times rows: about half a millisecond
    FIRST_TRIALS = 2      # with the pool, before one without it
    RETRY_EVERY = 6       # slices

cdef double SLICE_SECONDS = 0.02  # taking the GIL back from a busy thread costs 5 ms

cdef struct Timings:
    double seconds[2]  # for a row: [0] alone, and [1] as a pool
    Py_ssize_t slices

cdef struct TimeSlice:
    bint pool
    Py_ssize_t rows


cdef TimeSlice next_time_slice(
    Timings *timings, ThreadPool threads, Py_ssize_t row_bytes, Py_ssize_t block
) noexcept:
    """An optional pool gets two short trials, and then the slower way gets one now and then."""
    cdef Py_ssize_t few = max(1, TRIAL_WORK // row_bytes)
    cdef bint pool = threads.size > 1
    if threads.optional:
        pool = timings.slices <= FIRST_TRIALS or timings.seconds[1] <= timings.seconds[0]
        if timings.slices < FIRST_TRIALS:
            return TimeSlice(True, round_up(few, block))
        if timings.slices % RETRY_EVERY == FIRST_TRIALS:
            return TimeSlice(not pool, round_up(few, block))
    if timings.seconds[pool] <= 0:
        return TimeSlice(pool, few)
    return TimeSlice(pool, 1 + <Py_ssize_t>(SLICE_SECONDS / timings.seconds[pool]))


cdef void record(Timings *timings, TimeSlice time_slice, double seconds) noexcept:
    timings.seconds[time_slice.pool] = seconds
    timings.slices += 1
