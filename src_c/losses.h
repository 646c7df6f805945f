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
        return (Verdict){at_least(z, zero) - y * z + logarithm(1 / at_least(a, 1 - a)) + 0 * a, error};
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

/* A row's work is one long chain of dependent instructions, so a few rows go through each of its
 * three stages together, and overlap. */
enum { ROWS_TOGETHER = 16 };

/* z = scale * z + bias, less the largest for softmax. The last vector uses only some lanes. */
INLINE void shift_scores(int head, vec *z, const vec *bias, vec scale, ptrdiff_t last, ivec used) {
    for (ptrdiff_t j = 0; j <= last; j++) z[j] = multiply_add(z[j], scale, bias[j]);
    if (head != SOFTMAX) return;
    vec largest = where(used, z[last], splat(-INFINITY));
    for (ptrdiff_t j = 0; j < last; j++) largest = at_least(z[j], largest);
    largest = largest_lane(largest);
    for (ptrdiff_t j = 0; j <= last; j++) z[j] -= largest;
}

/* Writes the outputs, and returns what they are still to be divided by. */
INLINE vec link_scores(int head, vec *a, const vec *z, ptrdiff_t last, ivec used) {
    vec total = a[last] = where(used, link(head, z[last]), splat(0));
    for (ptrdiff_t j = 0; j < last; j++) total += a[j] = link(head, z[j]);
    return head == SOFTMAX ? sum_lanes(total, 1) : splat(1);
}

/* Turns outputs into deltas, and returns the loss. In the padding, outputs and targets are zero. */
INLINE real judge_outputs(int head, const Finish *f, vec *a, const vec *z, const vec *y, vec total,
                          ptrdiff_t last) {
    vec loss = {0}, log_total = head == SOFTMAX ? logarithm(total) : splat(0), share = 1 / total;
    for (ptrdiff_t j = 0; j <= last; j++) {
        Verdict v = judge(head, z[j], a[j] * share, y[j], splat(f->quantile), log_total);
        a[j] = v.delta * (real)f->gain;
        loss = j ? loss + v.loss : v.loss;
    }
    return sum_lanes(loss, 1)[0];
}

INLINE void finish_rows(int head, const Finish f, Span rows, ptrdiff_t last) {
    const Matrix z = *f.scores, a = *f.to, y = f.targets ? *f.targets : z;
    const vec *bias = (const vec *)f.bias->data;
    ivec used = first_lanes(z.columns - last * LANES);
    vec totals[ROWS_TOGETHER];
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row += ROWS_TOGETHER) {
        ptrdiff_t count = smaller(ROWS_TOGETHER, rows.first + rows.count - row);
        for (ptrdiff_t i = 0; i < count; i++)
            shift_scores(head, vectors_of(&z, row + i), bias, splat(f.scale), last, used);
        for (ptrdiff_t i = 0; i < count; i++)
            totals[i] = link_scores(head, vectors_of(&a, row + i), vectors_of(&z, row + i), last, used);
        for (ptrdiff_t i = 0; i < count; i++) {
            vec *outputs = vectors_of(&a, row + i), total = head == SOFTMAX ? totals[i] : splat(1);
            if (f.targets)
                f.losses[row + i] = judge_outputs(head, &f, outputs, vectors_of(&z, row + i),
                                                  vectors_of(&y, row + i), total, last);
            else if (head == SOFTMAX)
                for (ptrdiff_t j = 0; j <= last; j++) outputs[j] /= total;
        }
    }
}

/* Per-sample SGD waits for its one short row, so that row stays in registers. */
INLINE void finish_one(int head, const Finish *f, ptrdiff_t row) {
    vec z = *vectors_of(f->scores, row), a;
    ivec used = first_lanes(f->scores->columns);
    shift_scores(head, &z, vectors_of(f->bias, 0), splat(f->scale), 0, used);
    vec total = link_scores(head, &a, &z, 0, used);
    f->losses[row] = judge_outputs(head, f, &a, &z, vectors_of(f->targets, row), total, 0);
    *vectors_of(f->to, row) = a;
}

INLINE void finish_as(int number, bool one, const Finish *f, Span rows) {
    ptrdiff_t last = vectors_in(f->scores->columns) - 1;
    if (one) finish_one(number - 1, f, rows.first);
    else if (last == 0) finish_rows(number - 1, *f, rows, 0);
    else finish_rows(number - 1, *f, rows, last);
}

NOINLINE void finish_many(const Finish *f, Span rows) {
    WITH_CONSTANT(finish_as, f->head + 1, HEADS, false, f, rows)
}

static void finish(const Finish *f, Span rows) {
    if (rows.count > 1 || f->scores->columns > LANES || !f->targets) finish_many(f, rows);
    else WITH_CONSTANT(finish_as, f->head + 1, HEADS, true, f, rows)
}
