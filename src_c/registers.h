/* The primitives of fastfc/engine/_small.pyx, which inlines them. They hand each other a strip of
 * one row in registers, so `vectors` must be a constant. A strip starts `at` bytes into its row;
 * where there is no `at`, pointers are to the strip itself. */
#pragma GCC diagnostic ignored "-Wunused-function" /* few of the table's kernels are needed here */
#include "primitives.h"

typedef struct {
    vec v[STRIP_VECTORS];
} Strip;

/* Calls function(vectors, at, ...) for each strip of a row, which starts `at` bytes into it. */
#define BY_STRIPS(function, columns, most, ...)                                                   \
    do {                                                                                          \
        size_t at = 0;                                                                            \
        ptrdiff_t left = vectors_in(columns);                                                     \
        do {                                                                                      \
            WITH_CONSTANT(function, smaller(left, most), most, at, __VA_ARGS__);                  \
            at += (most) * VECTOR_BYTES;                                                          \
        } while ((left -= (most)) > 0);                                                           \
    } while (0)

#define EACH_VECTOR UNROLL for (int j = 0; j < vectors; j++)

INLINE char *strip_of(const View *w, size_t at) {
    return w->data + at / PANEL_BYTES * w->panel_step + at % PANEL_BYTES;
}

INLINE void clear_strip(int vectors, Strip *z) { EACH_VECTOR z->v[j] = splat(0); }

INLINE void load_strip(int vectors, Strip *z, const char *from) {
    const vec *own = (const vec *)opaque(from);
    EACH_VECTOR z->v[j] = own[j];
}

INLINE void store_strip(int vectors, const Strip *z, char *to) {
    vec *own = (vec *)opaque(to);
    EACH_VECTOR own[j] = z->v[j];
}

/* z *= scale * other */
INLINE void multiply_strip(int vectors, Strip *z, const char *other, double scale) {
    const vec *own = (const vec *)opaque(other);
    EACH_VECTOR z->v[j] *= own[j] * (real)scale;
}

/* z += factor * other */
INLINE void add_strip(int vectors, Strip *z, const char *other, double factor) {
    const vec *own = (const vec *)opaque(other);
    EACH_VECTOR z->v[j] = multiply_add(own[j], splat(factor), z->v[j]);
}

/* Sums of squares stay in the lanes of a vector until their total is needed. */
INLINE vec zero(void) { return splat(0); }
INLINE double total_of(vec sums) { return sum_lanes(sums, 1)[0]; }

INLINE vec add_squares(int vectors, const Strip *z, vec sums) {
    vec own = z->v[0] * z->v[0]; /* so that one strip does not wait for another */
    EACH_VECTOR if (j) own = multiply_add(z->v[j], z->v[j], own);
    return sums + own;
}

/* A narrow strip would wait on its own sums, so it keeps two of each. */
INLINE int ways_for(int vectors) { return vectors <= 4 ? 2 : 1; }

/* z += x w, for the first `count` rows of the strip of w that starts `at` bytes into a row. */
INLINE void add_products(int vectors, Strip *z, const char *x, const View *w, size_t at,
                         ptrdiff_t count) {
    Sweep s = {.x = (const real *)x, .count = count};
    sweep_strip(vectors, ways_for(vectors), MULTIPLY, s, w, at / VECTOR_BYTES, z->v);
}

/* z += x w, for the strip of w that starts `at` bytes into a row. */
INLINE void add_sparse_products(int vectors, Strip *z, const SparseRow *x, const View *w,
                                size_t at) {
    Sweep s = {.x = (const real *)x->values, .index = x->index, .count = x->count};
    sweep_strip(vectors, ways_for(vectors), MULTIPLY | INDEXED, s, w, at / VECTOR_BYTES, z->v);
}

/* w += x^T delta, for that strip of w and of delta. */
INLINE void add_sparse_outer(int vectors, const View *w, const SparseRow *x, const char *delta,
                             size_t at) {
    Sweep s = {.u = (const real *)x->values, .delta = (const vec *)delta, .index = x->index,
               .count = x->count};
    sweep_vectors(vectors, UPDATE | INDEXED, s, w, at / VECTOR_BYTES);
}

/* w += earlier^T delta, and then z += x w, for that strip of w and of delta. */
INLINE void update_and_add_products(int vectors, Strip *z, const char *x, const View *w,
                                    const char *earlier, const char *delta, size_t at) {
    Sweep s = {.x = (const real *)x, .u = (const real *)earlier,
               .delta = (const vec *)delta, .count = w->rows};
    sweep_strip(vectors, ways_for(vectors), MULTIPLY | UPDATE, s, w, at / VECTOR_BYTES, z->v);
}

/* w[0] += delta * earlier, and then the parts of x . w[0]. It moves w on to its next row. */
INLINE vec update_and_dot_row(int vectors, const Strip *x, View *w, const Strip *earlier,
                              vec delta) {
    bool two_ways = vectors > 4; /* a long chain of sums is cut in two */
    vec sums[2];
    EACH_VECTOR {
        vec *place = (vec *)(w->data + offset_of(j, w->panel_step));
        vec weight = *place = multiply_add(delta, earlier->v[j], *place);
        int way = two_ways ? j % 2 : 0;
        sums[way] = j > way ? multiply_add(x->v[j], weight, sums[way]) : x->v[j] * weight;
    }
    w->data = opaque(w->data + w->row_step);
    return two_ways ? sums[0] + sums[1] : sums[0];
}

/* The same for up to LANES rows, with a total in each lane. Few rows take a short sum. */
INLINE vec update_and_dot_rows(int vectors, const Strip *x, View *w, const Strip *earlier,
                               const real *delta) {
    vec sums[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
        sums[i] = splat(0);
        if (i == 0 || i < w->rows)
            sums[i] = update_and_dot_row(vectors, x, w, earlier, splat(delta[i]));
        bool power_of_two = (i & (i + 1)) == 0;
        if (power_of_two && i + 1 < LANES && w->rows <= i + 1)
            return where(first_lanes(i + 1), sum_each(sums, i + 1), splat(0));
    }
    return sum_each(sums, LANES);
}

/* For a strip of transposed weights: w += delta^T earlier, and then z = x w^T, added to z unless
 * this is the first strip. Returns the last vector of z. */
INLINE vec update_and_dot(int vectors, char *z, const Strip *x, const View *w, const Strip *earlier,
                          const char *delta, size_t at) {
    View rest = *w;
    rest.data = strip_of(w, at);
    vec sums;
    do {
        sums = update_and_dot_rows(vectors, x, &rest, earlier, (const real *)delta);
        if (at) sums += *(vec *)z;
        *(vec *)z = sums;
        z += VECTOR_BYTES;
        delta += VECTOR_BYTES;
    } while ((rest.rows -= LANES) > 0);
    return sums;
}

/* For the rows of w that `active` lists: to = the dot products of one strip of delta with them,
 * added to what is there unless this is the first strip. */
INLINE void dot_active(int vectors, char *to, const char *delta, const View *w,
                       const SparseRow *active, size_t at) {
    const char *start = strip_of(w, at);
    ptrdiff_t row_step = w->row_step, panel_step = w->panel_step;
    const int32_t *index = active->index;
    Strip d;
    load_strip(vectors, &d, delta + at);
    for (ptrdiff_t left = active->count; left > 0; left -= LANES) {
        vec sums[LANES];
        UNROLL for (int i = 0; i < LANES; i++) {
            const char *row = opaque(start + *index++ * row_step);
            sums[i] = d.v[0] * *(const vec *)row;
            UNROLL for (int j = 1; j < vectors; j++)
                sums[i] = multiply_add(d.v[j], load(row + offset_of(j, panel_step)), sums[i]);
        }
        vec totals = sum_each(sums, LANES);
        *(vec *)to = at ? totals + *(vec *)to : totals;
        to += VECTOR_BYTES;
    }
}

/* Spreads values over the lanes of z in which x is not zero, and returns the values that follow. */
INLINE char *spread_strip(int vectors, Strip *z, const char *values, const Strip *x) {
    EACH_VECTOR values += REAL_BYTES * read_nonzeros(&z->v[j], (const real *)values, x->v[j]);
    return (char *)values;
}

/* Adds the non-zeros of a strip to a list. */
INLINE void list_nonzeros(int vectors, SparseRow *list, const Strip *x, size_t at) {
    int32_t *index = list->index;
    real *values = (real *)list->values;
    ptrdiff_t count = at ? list->count : 0, first = at / REAL_BYTES;
    EACH_VECTOR count += write_nonzeros(index + count, values + count, x->v[j], first + j * LANES);
    memset(index + count, 0, sizeof(words)); /* dot_active reads whole vectors of rows */
    list->count = count;
}

INLINE void activate_strip_as(Activation activation, int vectors, Strip *z, vec *slopes) {
    EACH_VECTOR {
        Unit u = unit(activation, z->v[j]);
        z->v[j] = u.value;
        slopes[j] = u.slope;
    }
}

/* z = f(scale * z + b), and slope = f' there. Any lanes after `columns` are zero. */
INLINE void activate_strip(int vectors, Strip *z, const Strip *b, double scale, int activation,
                           char *slope, ptrdiff_t columns) {
    EACH_VECTOR z->v[j] = multiply_add(z->v[j], splat(scale), b->v[j]);
    WITH_NAME(activate_strip_as, activation, ACTIVATIONS, vectors, z, (vec *)opaque(slope))
    ptrdiff_t left = columns - (vectors - 1) * LANES;
    if (left < LANES) z->v[vectors - 1] = where(first_lanes(left), z->v[vectors - 1], splat(0));
}

INLINE void set_strip(Strip *z, vec only) { z->v[0] = only; }

/* The output layer, for products that fill one vector: z becomes the deltas. Returns the loss. */
INLINE double output_strip(const OutputLayer *o, Strip *z, const Strip *b, const char *target) {
    vec delta = splat(0), loss = delta;
    if (!o->targets) __builtin_unreachable();
    Scores s = {.z = z->v, .a = &delta, .bias = b->v, .parameter = vectors_of(o->parameter, 0),
                .y = (const vec *)target, .used = first_lanes(o->scores->columns), .across = true};
    WITH_NAME(output_scores_as, o->loss, LOSSES, o, s, &loss)
    z->v[0] = delta;
    return loss[0];
}

#include "lanes.h"
