/* Row by row: copies to and from the caller's arrays, norms and scaling. */

/* How many rows to prefetch: enough to cover the wait for memory, which is a few kilobytes. */
INLINE ptrdiff_t rows_ahead(ptrdiff_t columns) {
    if (columns > 256) return 3;
    return columns > 32 ? 4 : 12;
}

/* Copies one of the caller's rows and pads it, while another, `ahead`, comes from memory. */
INLINE void copy_row(char *to, const char *from, const char *ahead, size_t columns) {
    size_t at = 0, size = columns * REAL_BYTES;
    for (; at + VECTOR_BYTES < size; at += VECTOR_BYTES) {
        __builtin_prefetch(ahead + at);
        store(to + at, load(from + at));
    }
    __builtin_prefetch(ahead + size - 1);
    store(to + at, load_first(from + at, (size - at) / REAL_BYTES));
}

/* A row's dot products with itself and with another. */
typedef struct {
    real own, other;
} RowProducts;

INLINE vec pack_vector(bool drops, vec x, const Dropout *d, words keys, const char *other,
                       vec *sums) {
    if (drops) x = drop(x, d, keys);
    sums[0] = multiply_add(x, x, sums[0]);
    sums[1] = multiply_add(x, *(const vec *)other, sums[1]);
    return x;
}

INLINE RowProducts pack_row_as(bool drops, char *to, const char *from, const char *ahead,
                               const char *other, size_t columns, const Dropout d, ptrdiff_t row) {
    size_t at = 0, size = columns * REAL_BYTES;
    words keys = first_keys(&d, row);
    vec sums[2] = {{0}};
    for (; at + VECTOR_BYTES < size; at += VECTOR_BYTES, keys = next_keys(keys)) {
        __builtin_prefetch(ahead + at);
        store(to + at, pack_vector(drops, load(from + at), &d, keys, other + at, sums));
    }
    __builtin_prefetch(ahead + at);
    __builtin_prefetch(ahead + size - 1);
    vec last = load_first(from + at, (size - at) / REAL_BYTES);
    store(to + at, pack_vector(drops, last, &d, keys, other + at, sums));
    vec totals = sum_each(sums, 2);
    return (RowProducts){totals[0], totals[1]};
}

/* copy_row with dropout, for row number `row`. It also takes the copy's product with `other`. */
INLINE RowProducts pack_row(char *to, const char *from, const char *ahead, const char *other,
                            size_t columns, const Dropout *d, ptrdiff_t row) {
    if (columns == 0) return (RowProducts){0, 0};
    if (d->threshold) return pack_row_as(true, to, from, ahead, other, columns, *d, row);
    return pack_row_as(false, to, from, ahead, other, columns, *d, row);
}

/* The caller's row order[i] or, without an order, row i. */
INLINE const char *source_row(const char *from, const int64_t *order, ptrdiff_t i, size_t columns) {
    return from + (order ? order[i] : i) * columns * REAL_BYTES;
}

/* Copies the caller's first rows, in that order, to a span of rows, a panel at a time. */
static void pack(const View *to, Span rows, const char *from, const int64_t *order) {
    enum { PANEL = PANEL_BYTES / REAL_BYTES };
    const View m = *to;
    ptrdiff_t lead = rows_ahead(m.columns), width = m.panel_step == PANEL_BYTES ? m.columns : PANEL;
    for (ptrdiff_t j = 0; j < m.columns; j += width) {
        char *row = row_of(&m, rows.first) + offset_of(j / LANES, m.panel_step);
        const char *start = from + j * REAL_BYTES;
        ptrdiff_t columns = smaller(width, m.columns - j);
        for (ptrdiff_t i = 0; i < rows.count; i++, row += m.row_step) {
            ptrdiff_t later = smaller(i + lead, rows.count - 1);
            const char *ahead = source_row(start, order, later, m.columns);
            copy_row(row, source_row(start, order, i, m.columns), ahead, columns);
        }
    }
}

/* pack, with dropout. If there are norms, they receive each row's squared norm. */
static void pack_inputs(const View *to, Span rows, const char *from, const int64_t *order,
                        const Dropout *d, double *norms) {
    if (!d->threshold && !norms) {
        pack(to, rows, from, order);
        return;
    }
    ptrdiff_t columns = to->columns, lead = rows_ahead(columns);
    for (ptrdiff_t i = 0, row = rows.first; i < rows.count; i++, row++) {
        const char *ahead = source_row(from, order, smaller(i + lead, rows.count - 1), columns);
        const char *source = source_row(from, order, i, columns);
        real norm = pack_row(row_of(to, row), source, ahead, row_of(to, row), columns, d, row).own;
        if (norms) norms[row] = norm;
    }
}

/* Moves the values of x, in row number `row`, with dropout. Returns their squared norm. */
INLINE double pack_sparse(SparseRow *x, char *to, const Dropout *d, ptrdiff_t row,
                          ptrdiff_t first_column) {
    const SparseRow from = *x;
    vec squares = splat(0);
    for (ptrdiff_t at = 0; at < from.count; at += LANES) {
        int count = smaller(LANES, from.count - at);
        vec values = load_first(from.values + at * REAL_BYTES, count);
        words columns = load_indices(from.index + at, count) + (uint32_t)first_column;
        if (d->threshold) values = drop(values, d, keys_of(d, row, columns));
        store(to + at * REAL_BYTES, values);
        squares = multiply_add(values, values, squares);
    }
    x->values = to;
    return sum_lanes(squares, 1)[0];
}

/* Copies a span of rows to the caller's array, and tells whether all were finite. */
static bool unpack(const View *from, Span rows, char *to) {
    const View m = *from;
    ptrdiff_t whole = m.columns / LANES, rest = m.columns % LANES;
    ivec poison = {0}; /* x - x has a bit set only for infinities and NaNs */
    for (ptrdiff_t i = 0; i < rows.count; i++) {
        real *target = (real *)to + i * m.columns;
        for (ptrdiff_t j = 0; j < whole + (rest > 0); j++) {
            vec x = load(row_of(&m, rows.first + i) + offset_of(j, m.panel_step));
            poison |= (ivec)(x - x);
            if (j < whole) store(target + j * LANES, x);
            else store_first(target + j * LANES, x, rest);
        }
    }
    return sum_lanes((vec)poison, 1)[0] == 0;
}

/* Tells whether the caller's values are all finite, and from low to high. */
static bool within(const char *values, ptrdiff_t count, double low, double high) {
    const real *x = (const real *)values, largest = BY_DTYPE(DBL_MAX, FLT_MAX);
    vec least = splat(low < -largest ? -largest : low);
    vec most = splat(high > largest ? largest : high);
    ivec outside = {0};
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        ptrdiff_t left = smaller(LANES, count - i);
        vec own = left == LANES ? load(x + i) : load_first(x + i, left);
        if (left < LANES) own = where(first_lanes(left), own, least);
        outside |= ~((ivec)(own >= least) & (ivec)(own <= most));
    }
    return !nonzero_lanes(where(outside, splat(1), splat(0)));
}

/* Tells whether the first value of each row is finite. */
static bool starts_finite(const View *m, Span rows) {
    bool finite = true;
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++)
        finite &= isfinite(*(const real *)row_of(m, row)) != 0;
    return finite;
}

/* Lists the non-zeros of a row. */
static void compress(SparseRow *to, const View *m, ptrdiff_t row) {
    const vec *x = (const vec *)row_of(m, row);
    int32_t *index = to->index;
    real *values = (real *)to->values;
    ptrdiff_t count = 0, vectors = vectors_in(m->columns);
    for (ptrdiff_t j = 0; j < vectors; j++)
        count += write_nonzeros(index + count, values + count, x[j], j * LANES);
    to->count = count;
}

/* The squared norm of a row. */
static double squared_norm(const View *m, ptrdiff_t row) {
    const vec *x = (const vec *)row_of(m, row);
    ptrdiff_t vectors = vectors_in(m->columns), j = 0;
    vec sums[4] = {{0}};
    for (; j + 4 <= vectors; j += 4)
        UNROLL for (int i = 0; i < 4; i++) sums[i] = multiply_add(x[j + i], x[j + i], sums[i]);
    for (; j < vectors; j++) sums[0] = multiply_add(x[j], x[j], sums[0]);
    return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]), 1)[0];
}

INLINE void scale_row(char *row, ptrdiff_t columns, double factor) {
    for (ptrdiff_t j = 0; j < vectors_in(columns); j++) ((vec *)row)[j] *= (real)factor;
}

/* m[row] *= factor */
static void rescale(const View *m, ptrdiff_t row, double factor) {
    scale_row(row_of(m, row), m->columns, factor);
}

/* to += factor * m[row] */
static void add_row(const View *to, const View *m, ptrdiff_t row, double factor) {
    vec *x = vectors_of(m, row), *sum = vectors_of(to, 0);
    for (ptrdiff_t j = 0, vectors = vectors_in(m->columns); j < vectors; j++)
        sum[j] = multiply_add(x[j], splat(factor), sum[j]);
}
