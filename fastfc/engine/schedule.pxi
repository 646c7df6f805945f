# Fills the table that schedule.py describes.

cdef enum:
    RATE, SCALE, PENALTY, KEEP, EPSILON, TABLE_ROWS

cdef double VANISHED = 40  # e to the minus this is lost when it is taken from 1


def step_table(options, steps, Py_ssize_t total, span, Py_ssize_t taken):
    """Return the table for some of `total` steps, which cover `span` of the schedule.

    `taken` counts the optimizer's steps before the first of the `total`.
    """
    cdef Py_ssize_t i, first = steps.start, count = len(steps)
    cdef cnp.npy_intp[2] shape = [TABLE_ROWS, count]
    cdef cnp.ndarray table = cnp.PyArray_EMPTY(2, shape, cnp.NPY_FLOAT64, False)
    cdef double *rows = <double *>address(table)
    cdef double *rate = rows + RATE * count
    cdef double decay = options.weight_decay
    fill(rate, count, options.learning_rate)
    fill(rows + SCALE * count, count, 1)
    fill(rows + PENALTY * count, count, options.l2)
    fill(rows + EPSILON * count, count, options.epsilon)
    if options.schedule != "constant":
        lower_rates(rate, Span(first, count), total, span[0], span[1], options.schedule == "cosine")
    for i in range(count):
        rows[KEEP * count + i] = 1 - rate[i] * decay
    if options.optimizer == "adam":
        beta1, beta2 = options.betas
        correct_adam(rate, rows + EPSILON * count, Span(taken + first + 1, count), beta1, beta2)
    return table


cdef inline void fill(double *values, Py_ssize_t count, double value) noexcept:
    cdef Py_ssize_t i
    for i in range(count):
        values[i] = value


cdef void lower_rates(
    double *rate, Span steps, Py_ssize_t total, double start, double stop, bint cosine
) noexcept:
    cdef double done, pace = (stop - start) / total
    cdef Py_ssize_t i
    for i in range(steps.count):
        done = start + pace * (steps.first + i)
        rate[i] *= (1 + cos(M_PI * done)) / 2 if cosine else 1 - done


cdef void correct_adam(double *rate, double *epsilon, Span t, double beta1, double beta2) noexcept:
    """Fold both bias corrections into the rate and epsilon."""
    cdef double log1 = log(beta1), log2 = log(beta2), correction
    cdef Py_ssize_t i
    for i in range(t.count):
        correction = sqrt(warmed(log2, t.first + i))
        rate[i] *= correction / warmed(log1, t.first + i)
        epsilon[i] *= correction


cdef inline double warmed(double log_beta, Py_ssize_t t) noexcept:
    """1 - beta^t. The power is slow to underflow, long after it has ceased to count."""
    return 1 - exp(t * log_beta) if t * log_beta > -VANISHED else 1
