/* One sample against a matrix, in one pass over it, with the outputs held in registers. */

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

INLINE void sweep_vectors(int vectors, int mode, Sweep s, const Matrix *w, ptrdiff_t first) {
    ptrdiff_t row_step = w->row_step, panel_step = w->panel_step;
    char *start = w->data + offset_of(first, panel_step);
    vec z[8], delta[8];
    UNROLL for (int j = 0; j < vectors; j++) {
        z[j] = mode & ADD ? s.z[first + j] : splat(0);
        delta[j] = mode & UPDATE ? s.delta[first + j] : splat(0);
    }
    for (ptrdiff_t i = 0; i < s.count; i++) {
        char *row = start + (mode & INDEXED ? s.index[i] : i) * row_step;
        vec u = splat(mode & UPDATE ? s.u[i] : 0), x = splat(mode & MULTIPLY ? s.x[i] : 0);
        UNROLL for (int j = 0; j < vectors; j++) {
            vec *place = (vec *)(row + offset_of(j, panel_step)), weight = *place;
            if (mode & UPDATE) *place = weight = multiply_add(u, delta[j], weight);
            if (mode & MULTIPLY) z[j] = multiply_add(x, weight, z[j]);
        }
    }
    if (mode & MULTIPLY) UNROLL for (int j = 0; j < vectors; j++) s.z[first + j] = z[j];
}

INLINE void sweep(int mode, Sweep s, const Matrix *w) {
    int most = mode & MULTIPLY && mode & UPDATE ? REGISTERS / 4 : 8;
    for (ptrdiff_t first = 0, vectors = vectors_in(w->columns); first < vectors; first += most)
        WITH_CONSTANT(sweep_vectors, smaller(most, vectors - first), most, mode, s, w, first)
}

/* The fused pass: w += a[row - 1]^T delta[row - 1], and z[row] = a[row] w. */
static void update_and_multiply(const Matrix *z, const Matrix *a, const Matrix *w,
                                const Matrix *delta, ptrdiff_t row) {
    Sweep s = {.x = (real *)row_of(a, row), .z = (vec *)row_of(z, row), .count = w->rows,
               .u = (real *)row_of(a, row - 1), .delta = (vec *)row_of(delta, row - 1)};
    sweep(UPDATE | MULTIPLY, s, w);
}

/* z = a w, or a w^T */
static void sparse_multiply(char *z, const Sparse *a, const Matrix *w, bool transposed) {
    Sweep s = {.x = (real *)a->values, .z = (vec *)z, .index = a->index, .count = a->count};
    if (!transposed) {
        sweep(INDEXED | MULTIPLY, s, w);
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
        s.z[j / LANES] = where(lane_numbers() == (integer)(j % LANES), sum,
                               j % LANES ? s.z[j / LANES] : splat(0));
    }
}

/* w += a^T delta, or its transpose */
static void sparse_add_outer(char *delta, const Sparse *a, const Matrix *w, bool transposed) {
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
