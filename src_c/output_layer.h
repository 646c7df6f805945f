/* The last layer: from its products to the outputs or, given targets, to losses and deltas. */

/* Scores z, outputs a, targets y and what goes with them, as vectors 0 to last. They run across one
 * row, and the last uses only some lanes; or each is one column, with a row in each lane. */
typedef struct {
    vec *z, *a;
    const vec *bias, *parameter, *y;
    ptrdiff_t last;
    ivec used;
    bool across;
} Scores;

/* Shifts the scores so that the largest is zero, which leaves a softmax as it is. */
INLINE void subtract_largest(Scores s) {
    vec largest = where(s.used, s.z[s.last], splat(-INFINITY));
    for (ptrdiff_t j = 0; j < s.last; j++) largest = at_least(s.z[j], largest);
    if (s.across) largest = largest_lane(largest);
    for (ptrdiff_t j = 0; j <= s.last; j++) s.z[j] -= largest;
}

/* Writes the outputs or, given targets, the deltas, and returns the loss. It spoils z.
 * In the padding, outputs and targets are zero. */
INLINE vec output_layer_of(Loss loss, const OutputLayer *o, Scores s) {
    const bool softmax = loss == SOFTMAX_CROSS_ENTROPY;
    vec *z = s.z, *a = s.a, scale = splat(o->scale), gain = splat(o->gain), sum = {0};
    for (ptrdiff_t j = 0; j <= s.last; j++) z[j] = multiply_add(z[j], scale, s.bias[j]);
    if (softmax) subtract_largest(s);

    vec total = a[s.last] = where(s.used, inverse_link(loss, z[s.last]), splat(0));
    for (ptrdiff_t j = 0; j < s.last; j++) {
        a[j] = inverse_link(loss, z[j]);
        total += a[j];
    }
    if (!softmax) total = splat(1);
    else if (s.across) total = sum_lanes(total, 1);
    if (!o->targets) {
        if (softmax) for (ptrdiff_t j = 0; j <= s.last; j++) a[j] /= total;
        return sum;
    }

    vec log_total = softmax ? logarithm(total) : splat(0), share = 1 / total;
    for (ptrdiff_t j = 0; j <= s.last; j++) {
        LossAndGradient own =
            loss_and_gradient(loss, z[j], a[j] * share, s.y[j], s.parameter[j], log_total);
        a[j] = own.delta * gain;
        sum = j ? sum + own.loss : own.loss;
    }
    return s.across && o->scores->columns > 1 ? sum_lanes(sum, 1) : sum;
}

INLINE void output_row_of(Loss loss, const OutputLayer *o, ptrdiff_t row, ptrdiff_t last,
                          bool is_short) {
    vec z[2], a[2], *scores = vectors_of(o->scores, row), *to = vectors_of(o->to, row);
    if (is_short) for (ptrdiff_t j = 0; j <= last; j++) z[j] = scores[j];
    Scores s = {.z = is_short ? z : scores, .a = is_short ? a : to,
                .bias = vectors_of(o->bias, 0), .parameter = vectors_of(o->parameter, 0),
                .y = o->targets ? vectors_of(o->targets, row) : NULL, .last = last,
                .used = first_lanes(o->scores->columns - last * LANES), .across = true};
    vec sum = output_layer_of(loss, o, s);
    if (is_short) for (ptrdiff_t j = 0; j <= last; j++) to[j] = a[j];
    if (o->targets) o->losses[row] = sum[0];
}

/* Per-sample SGD waits for its one row, so a short row stays in registers. */
INLINE void output_row_as(Loss loss, const OutputLayer *o, ptrdiff_t row) {
    ptrdiff_t last = vectors_in(o->scores->columns) - 1;
    if (last == 0) output_row_of(loss, o, row, 0, true);
    else if (last == 1) output_row_of(loss, o, row, 1, true);
    else output_row_of(loss, o, row, last, false);
}

static void output_layer_row(const OutputLayer *o, ptrdiff_t row) {
    WITH_NAME(output_row_as, o->loss, LOSSES, o, row)
}

INLINE void output_scores_as(Loss loss, const OutputLayer *o, Scores s, vec *losses) {
    *losses = output_layer_of(loss, o, s);
}

/* Few outputs would leave most lanes idle, so their rows are turned to lie in the lanes. */
enum { FEW_OUTPUTS = 24 };

static void output_layer(const OutputLayer *o, Span rows) {
    ptrdiff_t columns = o->scores->columns, end = rows.first + rows.count;
    if (columns > FEW_OUTPUTS) {
        for (ptrdiff_t row = rows.first; row < end; row++) output_layer_row(o, row);
        return;
    }
    vec z[FEW_OUTPUTS], a[FEW_OUTPUTS], y[FEW_OUTPUTS], bias[FEW_OUTPUTS], parameter[FEW_OUTPUTS];
    for (ptrdiff_t j = 0; j < columns; j++) {
        bias[j] = broadcast(o->bias->data + j * REAL_BYTES);
        parameter[j] = broadcast(o->parameter->data + j * REAL_BYTES);
    }
    for (ptrdiff_t row = rows.first; row < end; row += LANES) {
        ptrdiff_t count = smaller(LANES, end - row);
        rows_to_lanes(z, o->scores, row, count);
        if (o->targets) rows_to_lanes(y, o->targets, row, count);
        Scores s = {z, a, bias, parameter, y, columns - 1, first_lanes(LANES), false};
        vec losses = {0};
        WITH_NAME(output_scores_as, o->loss, LOSSES, o, s, &losses)
        lanes_to_rows(o->to, a, row, count);
        if (o->targets) for (ptrdiff_t i = 0; i < count; i++) o->losses[row + i] = losses[i];
    }
}
