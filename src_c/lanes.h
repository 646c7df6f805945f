/* The primitives of fastfc/engine/lanes.pxi, where each lane holds a row of a batch. A strip is
 * then one unit's values. Its vectors lie a group apart, so that one group's form an array. */

enum { LANE_GROUPS = LANES < 8 ? 8 : 4 }; /* so that a usual batch of 32 rows is one piece */
enum { GROUP_VECTORS = LANE_UNITS + 1 };  /* odd, to spread over the cache's sets */

_Static_assert((3 * LANE_GROUPS + 2) * GROUP_VECTORS * VECTOR_BYTES <= LANE_SCRATCH_BYTES,
               "room for the values, slopes and deltas, and for the bias and the parameter");

INLINE vec *group_of(const vec *units, int group) { return (vec *)units + group * GROUP_VECTORS; }

INLINE void load_unit(int vectors, Strip *z, const vec *unit) {
    EACH_VECTOR z->v[j] = *group_of(unit, j);
}

INLINE void store_unit(int vectors, const Strip *z, vec *unit) {
    EACH_VECTOR *group_of(unit, j) = z->v[j];
}

/* z *= unit */
INLINE void multiply_unit(int vectors, Strip *z, const vec *unit) {
    EACH_VECTOR z->v[j] *= *group_of(unit, j);
}

INLINE void fill_strip(int vectors, Strip *z, real value) { EACH_VECTOR z->v[j] = splat(value); }

/* A vector for each column of the caller's rows order[0], order[1], ... Spare lanes repeat the
 * last of the `count` rows. */
INLINE void gather_columns(vec *to, const char *from, ptrdiff_t columns, const int64_t *order,
                           ptrdiff_t count) {
    const real *rows[LANES];
    UNROLL for (int i = 0; i < LANES; i++)
        rows[i] = (const real *)from + order[count >= LANES ? i : smaller(i, count - 1)] * columns;
    for (ptrdiff_t j = 0; j < columns; j++) {
        vec column = {0};
        UNROLL for (int i = 0; i < LANES; i++) column[i] = rows[i][j];
        to[j] = column;
    }
}

/* The weights of those rows, which are 1 if there are none, and zero in the spare lanes. */
INLINE vec gather_weights(const double *weights, const int64_t *order, ptrdiff_t count) {
    vec own = splat(1);
    if (weights)
        UNROLL for (int i = 0; i < LANES; i++) own[i] = weights[order[smaller(i, count - 1)]];
    return where(first_lanes(count), own, splat(0));
}

/* z += the sum of `count` units, times weights that lie `step` bytes apart. */
INLINE void add_units(int vectors, Strip *z, const vec *units, const char *weights, ptrdiff_t step,
                      ptrdiff_t count) {
    const vec *end = units + count;
    do {
        vec weight = broadcast(weights);
        EACH_VECTOR z->v[j] = multiply_add(weight, *group_of(units, j), z->v[j]);
        weights += step;
    } while (++units < end);
}

INLINE void activate_unit_as(Activation activation, int vectors, Strip *z, vec *slope) {
    EACH_VECTOR {
        Unit u = unit(activation, z->v[j]);
        z->v[j] = u.value;
        *group_of(slope, j) = u.slope;
    }
}

/* z = f(z), and slope = f' there. */
INLINE void activate_unit(int vectors, Strip *z, int activation, vec *slope) {
    WITH_NAME(activate_unit_as, activation, ACTIVATIONS, vectors, z, slope)
}

INLINE void output_lanes_as(Loss loss, const OutputLayer *o, Scores s, vec *losses) {
    Scores one = s, two = s; /* as constants, these counts leave no loops */
    one.last = 0;
    two.last = 1;
    if (s.last == 0) *losses = output_layer_of(loss, o, one);
    else if (s.last == 1) *losses = output_layer_of(loss, o, two);
    else *losses = output_layer_of(loss, o, s);
}

/* The output layer for one group of rows. Returns `losses` plus their weighted losses. */
NOINLINE vec output_lanes(const OutputLayer *layer, vec *z, vec *delta, const vec *y,
                          const vec *bias, const vec *parameter, vec weights, vec losses) {
    const OutputLayer o = *layer;
    if (!o.targets) __builtin_unreachable();
    Scores s = {z, delta, bias, parameter, y, o.scores->columns - 1, first_lanes(LANES), false};
    vec own = {0};
    WITH_NAME(output_lanes_as, o.loss, LOSSES, &o, s, &own)
    for (ptrdiff_t j = 0; j <= s.last; j++) delta[j] *= weights;
    return multiply_add(own, weights, losses);
}

/* A vector for each of a row's values. */
INLINE void broadcast_row(vec *to, const View *row) {
    for (ptrdiff_t j = 0; j < row->columns; j++) to[j] = broadcast(row->data + j * REAL_BYTES);
}

/* The dot products of x with `count` units, up to `most`, which is a power of two. */
INLINE vec dot_units(int vectors, int most, const Strip *x, const vec *units, ptrdiff_t count) {
    vec sums[LANES];
    UNROLL for (int i = 0; i < most; i++) {
        sums[i] = splat(0);
        if (i < count)
            EACH_VECTOR sums[i] = multiply_add(x->v[j], group_of(units, j)[i], sums[i]);
    }
    vec totals = sum_each(sums, most);
    return most < LANES ? where(first_lanes(most), totals, splat(0)) : totals;
}

/* An optimizer's step on the row that starts `at` bytes into the parameters, whose gradient
 * is x times each unit. */
INLINE void step_row(int vectors, const OptimizerVectors *o, ptrdiff_t at, const Strip *x,
                     const vec *units, ptrdiff_t count) {
    do {
        vec g;
        if (count <= 2) g = dot_units(vectors, 2, x, units, count);
        else if (count <= 4) g = dot_units(vectors, smaller(4, LANES), x, units, count);
        else if (count <= 8) g = dot_units(vectors, smaller(8, LANES), x, units, count);
        else g = dot_units(vectors, LANES, x, units, count);
        WITH_NAME(update_vector, o->plain.kind, OPTIMIZERS, o, g, at)
        units += LANES;
        at += VECTOR_BYTES;
    } while ((count -= LANES) > 0);
}

/* Biases are neither penalised nor decayed. */
INLINE OptimizerVectors for_biases(OptimizerVectors o) {
    o.penalty = splat(0);
    o.keep = splat(1);
    return o;
}
