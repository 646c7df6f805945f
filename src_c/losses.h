/* Outputs and losses. Both start from the raw scores z, so that nothing overflows. */

/* In the order of HEADS in fastfc/engine/options.py. */
enum { SOFTMAX, SIGMOID_SQUARED, SIGMOID_ENTROPY, SQUARED, ABSOLUTE, QUANTILE, POISSON, HEADS };

INLINE vec link(int head, vec z) {
    if (head == SOFTMAX || head == POISSON) return exponential(z);
    return head == SIGMOID_SQUARED || head == SIGMOID_ENTROPY ? sigmoid(z) : z;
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
        return (Verdict){at_least(z, zero) - y * z - logarithm(at_least(a, 1 - a)) + 0 * a, error};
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

/* Scores, outputs and targets as vectors 0 to last. They run across one row, and the last uses only
 * some lanes; or each is one column, with a row in each lane. */
typedef struct {
    vec *z, *a;
    const vec *bias, *y;
    ptrdiff_t last;
    ivec used;
    bool across;
} Scores;

/* Writes the outputs or, given targets, the deltas, and returns the loss. It spoils z.
 * In the padding, outputs and targets are zero. */
INLINE vec finish_scores(int head, const Finish *f, Scores s) {
    vec *z = s.z, *a = s.a, scale = splat(f->scale), gain = splat(f->gain), loss = {0};
    for (ptrdiff_t j = 0; j <= s.last; j++) z[j] = multiply_add(z[j], scale, s.bias[j]);
    if (head == SOFTMAX) {
        vec largest = where(s.used, z[s.last], splat(-INFINITY));
        for (ptrdiff_t j = 0; j < s.last; j++) largest = at_least(z[j], largest);
        if (s.across) largest = largest_lane(largest);
        for (ptrdiff_t j = 0; j <= s.last; j++) z[j] -= largest;
    }
    vec total = a[s.last] = where(s.used, link(head, z[s.last]), splat(0));
    for (ptrdiff_t j = 0; j < s.last; j++) total += a[j] = link(head, z[j]);
    total = head != SOFTMAX ? splat(1) : s.across ? sum_lanes(total, 1) : total;
    if (!f->targets) {
        if (head == SOFTMAX) for (ptrdiff_t j = 0; j <= s.last; j++) a[j] /= total;
        return loss;
    }
    vec log_total = head == SOFTMAX ? logarithm(total) : splat(0), share = 1 / total;
    for (ptrdiff_t j = 0; j <= s.last; j++) {
        Verdict v = judge(head, z[j], a[j] * share, s.y[j], splat(f->quantile), log_total);
        a[j] = v.delta * gain;
        loss = j ? loss + v.loss : v.loss;
    }
    return s.across && f->scores->columns > 1 ? sum_lanes(loss, 1) : loss;
}

INLINE void finish_row_of(int head, const Finish *f, ptrdiff_t row, ptrdiff_t last, bool is_short) {
    vec z[2], a[2], *scores = vectors_of(f->scores, row), *to = vectors_of(f->to, row);
    if (is_short) for (ptrdiff_t j = 0; j <= last; j++) z[j] = scores[j];
    Scores s = {is_short ? z : scores, is_short ? a : to, vectors_of(f->bias, 0),
                f->targets ? vectors_of(f->targets, row) : NULL,
                last, first_lanes(f->scores->columns - last * LANES), true};
    vec loss = finish_scores(head, f, s);
    if (is_short) for (ptrdiff_t j = 0; j <= last; j++) to[j] = a[j];
    if (f->targets) f->losses[row] = loss[0];
}

/* Per-sample SGD waits for its one row, so a short row stays in registers. */
INLINE void finish_row_as(int number, const Finish *f, ptrdiff_t row) {
    ptrdiff_t last = vectors_in(f->scores->columns) - 1;
    if (last == 0) finish_row_of(number - 1, f, row, 0, true);
    else if (last == 1) finish_row_of(number - 1, f, row, 1, true);
    else finish_row_of(number - 1, f, row, last, false);
}

static void finish_row(const Finish *f, ptrdiff_t row) {
    WITH_CONSTANT(finish_row_as, f->head + 1, HEADS, f, row)
}

INLINE void finish_columns_as(int number, const Finish *f, Scores s, vec *loss) {
    *loss = finish_scores(number - 1, f, s);
}

/* Few outputs would leave most lanes idle, so their rows are turned to lie in the lanes. */
enum { FEW_OUTPUTS = 24 };

static void finish(const Finish *f, Span rows) {
    ptrdiff_t columns = f->scores->columns, end = rows.first + rows.count;
    if (columns > FEW_OUTPUTS) {
        for (ptrdiff_t row = rows.first; row < end; row++) finish_row(f, row);
        return;
    }
    vec z[FEW_OUTPUTS], a[FEW_OUTPUTS], y[FEW_OUTPUTS], bias[FEW_OUTPUTS], loss = {0};
    for (ptrdiff_t j = 0; j < columns; j++) bias[j] = splat(((const real *)f->bias->data)[j]);
    for (ptrdiff_t row = rows.first; row < end; row += LANES) {
        ptrdiff_t count = smaller(LANES, end - row);
        for (ptrdiff_t j = 0; j < columns; j += LANES) {
            transpose_square((char *)(z + j), VECTOR_BYTES, row_of(f->scores, row) + j * REAL_BYTES,
                             f->scores->row_step, count, columns - j);
            if (f->targets)
                transpose_square((char *)(y + j), VECTOR_BYTES, row_of(f->targets, row) + j * REAL_BYTES,
                                 f->targets->row_step, count, columns - j);
        }
        Scores s = {z, a, bias, y, columns - 1, first_lanes(LANES), false};
        WITH_CONSTANT(finish_columns_as, f->head + 1, HEADS, f, s, &loss)
        for (ptrdiff_t j = 0; j < columns; j += LANES)
            transpose_square(row_of(f->to, row) + j * REAL_BYTES, f->to->row_step, (char *)(a + j),
                             VECTOR_BYTES, columns - j, count);
        if (f->targets) for (ptrdiff_t i = 0; i < count; i++) f->losses[row + i] = loss[i];
    }
}
