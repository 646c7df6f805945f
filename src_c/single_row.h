/* One sample against a matrix, in one pass over it, with the outputs held in registers. */

/* A strip is the columns whose vectors fit in registers together. */
enum { STRIP_VECTORS = 8 };
/* A pass that both updates and multiplies holds two vectors for each of its columns. */
enum { FUSED_VECTORS = REGISTERS / 4 };

enum { MULTIPLY = 1, UPDATE = 2, INDEXED = 4, ADD = 8 };

/* Over the rows i of w, or those in index: w[i] += u[i] * delta if UPDATE, and then
 * z += x[i] * w[i] if MULTIPLY. z starts from zero unless ADD. */
typedef struct {
    const real *x, *u;
    vec *z;
    const vec *delta;
    const int32_t *index;
    ptrdiff_t count;
} Sweep;

/* Row i of a sweep, which starts at `row` unless it is indexed from there. */
INLINE void sweep_row(int vectors, int mode, const Sweep *s, char **row, const View *w,
                      ptrdiff_t i, const vec *delta, vec *z) {
    char *own = mode & INDEXED ? opaque(*row + s->index[i] * w->row_step) : *row;
    vec u = splat(mode & UPDATE ? s->u[i] : 0), x = splat(mode & MULTIPLY ? s->x[i] : 0);
    UNROLL for (int j = 0; j < vectors; j++) {
        vec *place = (vec *)(own + offset_of(j, w->panel_step)), weight = *place;
        if (mode & UPDATE) *place = weight = multiply_add(u, delta[j], weight);
        if (mode & MULTIPLY) z[j] = multiply_add(x, weight, z[j]);
    }
    if (!(mode & INDEXED)) *row = opaque(own + w->row_step);
}

/* One strip of a sweep, which adds to z. With two `ways`, odd rows have sums of their own. */
INLINE void sweep_strip(int vectors, int ways, int mode, const Sweep s, const View *matrix,
                        ptrdiff_t first, vec *z) {
    const View w = *matrix;
    const vec *deltas = mode & UPDATE ? (const vec *)opaque((const char *)(s.delta + first)) : NULL;
    char *row = w.data + offset_of(first, w.panel_step);
    vec odd[STRIP_VECTORS], delta[STRIP_VECTORS];
    UNROLL for (int j = 0; j < vectors; j++) {
        odd[j] = splat(0);
        delta[j] = mode & UPDATE ? deltas[j] : splat(0);
    }
    ptrdiff_t i = ways == 2 ? s.count & 1 : 0;
    if (i) sweep_row(vectors, mode, &s, &row, &w, 0, delta, z);
    if (i == s.count) return;
    do {
        sweep_row(vectors, mode, &s, &row, &w, i, delta, z);
        if (ways == 2) sweep_row(vectors, mode, &s, &row, &w, i + 1, delta, odd);
    } while ((i += ways) < s.count);
    if (ways == 2) UNROLL for (int j = 0; j < vectors; j++) z[j] += odd[j];
}

/* One sum for each output, so that the bits are those of a product of many rows. */
INLINE void sweep_vectors(int vectors, int mode, Sweep s, const View *w, ptrdiff_t first) {
    vec z[STRIP_VECTORS];
    UNROLL for (int j = 0; j < vectors; j++) z[j] = mode & ADD ? s.z[first + j] : splat(0);
    sweep_strip(vectors, 1, mode, s, w, first, z);
    if (mode & MULTIPLY) UNROLL for (int j = 0; j < vectors; j++) s.z[first + j] = z[j];
}

INLINE void sweep(int mode, Sweep s, const View *w) {
    ptrdiff_t vectors = vectors_in(w->columns);
    if (mode & MULTIPLY && mode & UPDATE) {
        for (ptrdiff_t first = 0; first < vectors; first += FUSED_VECTORS) {
            ptrdiff_t width = smaller(FUSED_VECTORS, vectors - first);
            WITH_CONSTANT(sweep_vectors, width, FUSED_VECTORS, mode, s, w, first);
        }
        return;
    }
    for (ptrdiff_t first = 0; first < vectors; first += STRIP_VECTORS) {
        ptrdiff_t width = smaller(STRIP_VECTORS, vectors - first);
        WITH_CONSTANT(sweep_vectors, width, STRIP_VECTORS, mode, s, w, first);
    }
}

/* The fused pass: w += a[row - 1]^T delta[row - 1], and z[row] = a[row] w. */
static void update_and_multiply(const View *z, const View *a, const View *w,
                                const View *delta, ptrdiff_t row) {
    Sweep s = {.x = (real *)row_of(a, row), .z = (vec *)row_of(z, row), .count = w->rows,
               .u = (real *)row_of(a, row - 1), .delta = (vec *)row_of(delta, row - 1)};
    sweep(UPDATE | MULTIPLY, s, w);
}

INLINE void strip_dots_of(int vectors, vec *to, const vec *delta, const char *start,
                          const View *w, const int32_t *index, ptrdiff_t count) {
    ptrdiff_t row_step = w->row_step, panel_step = w->panel_step;
    vec d[STRIP_VECTORS], sums[LANES];
    UNROLL for (int j = 0; j < vectors; j++) d[j] = delta[j];
    for (ptrdiff_t group = vectors_in(count) - 1; group >= 0; group--) {
        ptrdiff_t rows = count - group * LANES;
        UNROLL for (int lane = LANES - 1; lane >= 0; lane--) {
            sums[lane] = splat(0);
            if (lane >= rows) continue;
            ptrdiff_t i = group * LANES + lane;
            const char *row = start + (index ? index[i] : i) * row_step;
            sums[lane] = d[vectors - 1] * load(row + offset_of(vectors - 1, panel_step));
            UNROLL for (int j = vectors - 2; j >= 0; j--)
                sums[lane] = multiply_add(d[j], load(row + offset_of(j, panel_step)), sums[lane]);
        }
        to[group] = sum_each(sums, LANES);
    }
}

/* The backward product, strip by strip: strips[s, i] = strip s's part of delta . w[i], for each
 * row i or only those listed. It runs backwards through w, whose end is still in cache. */
static void strip_dots(const View *strips, const char *delta, const View *w,
                       const SparseRow *only) {
    ptrdiff_t vectors = vectors_in(w->columns);
    for (ptrdiff_t s = (vectors - 1) / STRIP_VECTORS; s >= 0; s--) {
        ptrdiff_t first = s * STRIP_VECTORS, width = smaller(STRIP_VECTORS, vectors - first);
        const vec *d = (const vec *)delta + first;
        const char *top = w->data + offset_of(first, w->panel_step);
        vec *to = vectors_of(strips, s);
        const int32_t *index = only ? only->index : NULL;
        ptrdiff_t count = only ? only->count : w->rows;
        if (index) WITH_CONSTANT(strip_dots_of, width, STRIP_VECTORS, to, d, top, w, index, count);
        else WITH_CONSTANT(strip_dots_of, width, STRIP_VECTORS, to, d, top, w, NULL, count);
    }
}

/* delta = scale * slope * the sum of the strips, always taken in the same order. */
static void sum_strips(char *delta, const View *strips, const char *slope, double scale,
                         const SparseRow *only) {
    const View m = *strips;
    vec *d = (vec *)delta, *total = vectors_of(&m, 0);
    for (ptrdiff_t j = 0, vectors = vectors_in(only ? only->count : m.columns); j < vectors; j++) {
        vec sum = total[j];
        for (ptrdiff_t s = 1; s < m.rows; s++) sum += vectors_of(&m, s)[j];
        if (only) total[j] = sum * (real)scale;
        else d[j] = sum * (((const vec *)slope)[j] * (real)scale);
    }
    if (!only) return;
    memset(d, 0, vectors_in(m.columns) * VECTOR_BYTES);
    for (ptrdiff_t i = 0, count = only->count; i < count; i++)
        ((real *)d)[only->index[i]] = ((real *)total)[i] * ((const real *)slope)[only->index[i]];
}

/* z = a w, or a w^T; += if add. */
static void sparse_multiply(char *z, const SparseRow *a, const View *w, bool transposed, bool add) {
    Sweep s = {.x = (real *)a->values, .z = (vec *)z, .index = a->index, .count = a->count};
    if (!transposed) {
        if (add) sweep(INDEXED | MULTIPLY | ADD, s, w);
        else sweep(INDEXED | MULTIPLY, s, w);
        return;
    }
    for (ptrdiff_t j = 0; j < w->rows; j++) {
        const real *row = (real *)row_of(w, j);
        real sums[4] = {0};
        ptrdiff_t i = 0;
        for (; i + 4 <= s.count; i += 4)
            UNROLL for (int k = 0; k < 4; k++) sums[k] += s.x[i + k] * row[s.index[i + k]];
        for (; i < s.count; i++) sums[0] += s.x[i] * row[s.index[i]];
        vec sum = splat((sums[0] + sums[1]) + (sums[2] + sums[3]));
        vec before = add || j % LANES ? s.z[j / LANES] : splat(0);
        s.z[j / LANES] = before + where(lane_numbers() == (integer)(j % LANES), sum, splat(0));
    }
}

/* w += a^T delta, or its transpose */
static void sparse_add_outer(char *delta, const SparseRow *a, const View *w, bool transposed) {
    Sweep s = {.u = (real *)a->values, .delta = (vec *)delta, .index = a->index, .count = a->count};
    if (!transposed) {
        sweep(INDEXED | UPDATE, s, w);
        return;
    }
    for (ptrdiff_t j = 0; j < w->rows; j++) {
        real *row = (real *)row_of(w, j), d = ((real *)delta)[j];
        for (ptrdiff_t i = 0; i < s.count; i++) row[s.index[i]] += s.u[i] * d;
    }
}
