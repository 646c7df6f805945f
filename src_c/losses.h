/* Outputs and losses. Both start from the raw scores z, so that nothing overflows. */

/* In the order of HEADS in fastfc/engine/options.py. */
enum { SOFTMAX, SIGMOID_SQUARED, SIGMOID_ENTROPY, SQUARED, ABSOLUTE, QUANTILE, POISSON, HEADS };

/* A row of scores, and for softmax what its outputs share. */
typedef struct {
    const vec *z;
    ptrdiff_t last;
    ivec used; /* the lanes of the last vector that are not padding */
    vec largest, total;
} Scores;

INLINE vec unpadded(const Scores *s, ptrdiff_t j, vec x, real padding) {
    return j < s->last ? x : where(s->used, x, splat(padding));
}

/* Writes a row's outputs to a. Softmax's are still to be divided by the total. */
INLINE Scores link(int head, const Matrix *z, ptrdiff_t row, vec *a) {
    ptrdiff_t last = vectors_in(z->columns) - 1;
    Scores s = {(vec *)row_of(z, row), last, first_lanes(z->columns - last * LANES), {0}, {0}};
    if (head == SOFTMAX) {
        s.largest = unpadded(&s, last, s.z[last], -INFINITY);
        for (ptrdiff_t j = 0; j < last; j++) s.largest = at_least(s.z[j], s.largest);
        s.largest = largest_lane(s.largest);
    }
    for (ptrdiff_t j = 0; j <= last; j++) {
        vec output = s.z[j];
        if (head == SOFTMAX || head == POISSON) output = exponential(output - s.largest);
        if (head == SIGMOID_SQUARED || head == SIGMOID_ENTROPY) output = sigmoid(output);
        s.total += a[j] = unpadded(&s, j, output, 0);
    }
    s.total = head == SOFTMAX ? sum_lanes(s.total, 1) : splat(1);
    return s;
}

typedef struct {
    vec loss, delta;
} Verdict;

/* The loss of output a against target y, and its derivative by z. */
INLINE Verdict judge(int head, vec z, vec a, vec y, vec quantile, vec log_total) {
    vec error = a - y, zero = splat(0), delta;
    switch (head) {
    case SOFTMAX:
        return (Verdict){y * (log_total - z), error};
    case SIGMOID_SQUARED:
        return (Verdict){error * error / 2, error * multiply_add(-a, a, a)};
    case SIGMOID_ENTROPY: /* log(1 + e^-|z|) is -log of the likelier side's probability */
        return (Verdict){at_least(z, zero) - y * z + logarithm(1 / at_least(a, 1 - a)), error};
    case ABSOLUTE:
        delta = where(error > 0, splat(1), where(error < 0, splat(-1), zero));
        return (Verdict){error * delta, delta};
    case QUANTILE:
        delta = where(error > 0, 1 - quantile, where(error < 0, -quantile, zero));
        return (Verdict){error * delta, delta};
    case POISSON:
        return (Verdict){a - y * z, error};
    default:
        return (Verdict){error * error / 2, error};
    }
}

INLINE void respond_rows(int number, const Matrix *z, Span rows) {
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec *a = (vec *)row_of(z, row);
        Scores s = link(number - 1, z, row, a);
        if (number - 1 == SOFTMAX)
            for (ptrdiff_t j = 0; j <= s.last; j++) a[j] /= s.total;
    }
}

/* Turns scores into outputs, in place. */
static void respond(int head, const Matrix *z, Span rows) {
    WITH_CONSTANT(respond_rows, head + 1, HEADS, z, rows)
}

INLINE void compare_rows(int number, const Matrix *z, const Matrix *y, const Matrix *delta,
                         Span rows, vec quantile, double *losses) {
    int head = number - 1;
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec *d = (vec *)row_of(delta, row), *target = (vec *)row_of(y, row), loss = {0};
        Scores s = link(head, z, row, d);
        vec log_total = head == SOFTMAX ? logarithm(s.total) : splat(0);
        for (ptrdiff_t j = 0; j <= s.last; j++) {
            Verdict v = judge(head, s.z[j] - s.largest, d[j] / s.total, target[j], quantile, log_total);
            d[j] = v.delta; /* zero in the padding, where output and target both are */
            loss += v.loss + v.delta * 0; /* a NaN anywhere must reach the loss */
        }
        losses[row] = sum_lanes(loss, 1)[0];
    }
}

/* Writes each row's loss, and the output deltas. */
static void compare(int head, const Matrix *z, const Matrix *y, const Matrix *delta, Span rows,
                    double quantile, double *losses) {
    WITH_CONSTANT(compare_rows, head + 1, HEADS, z, y, delta, rows, splat(quantile), losses)
}
