/* Row by row: copies to and from the caller's arrays, dropout, and scaling. */

/* How many rows to prefetch: enough to cover the wait for memory, which is a few kilobytes. */
INLINE ptrdiff_t rows_ahead(ptrdiff_t columns) {
    if (columns > 256) return 1;
    return columns > 32 ? 4 : 12;
}

/* Copies the caller's rows order[0], order[1], ... (without an order, 0, 1, ...) to a span of
 * rows. */
static void pack(const View *to, Span rows, const char *from, const int64_t *order) {
    const View m = *to;
    ptrdiff_t whole = m.columns / LANES, rest = m.columns % LANES;
    ptrdiff_t lead = rows_ahead(m.columns);
    for (ptrdiff_t i = 0; i < rows.count; i++) {
        ptrdiff_t later = smaller(i + lead, rows.count - 1);
        const real *source = (const real *)from + (order ? order[i] : i) * m.columns;
        const real *ahead = (const real *)from + (order ? order[later] : later) * m.columns;
        __builtin_prefetch(ahead + m.columns - 1);
        char *row = row_of(&m, rows.first + i);
        for (ptrdiff_t j = 0; j < whole + (rest > 0); j++) {
            vec x = j < whole ? load(source + j * LANES) : load_first(source + j * LANES, rest);
            __builtin_prefetch(ahead + j * LANES);
            store(row + offset_of(j, m.panel_step), x);
        }
    }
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

/* Tells whether the first value of each row is finite. */
static bool starts_finite(const View *m, Span rows) {
    bool finite = true;
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++)
        finite &= isfinite(*(const real *)row_of(m, row)) != 0;
    return finite;
}

/* An integer hash in which each bit of x reaches every bit of the result. */
INLINE uint32_t hash32(uint32_t x) {
    x = (x ^ (x >> 16)) * 0x7FEB352Du;
    x = (x ^ (x >> 15)) * 0x846CA68Bu;
    return x ^ (x >> 16);
}

static const uint32_t GOLDEN_RATIO = 0x9E3779B9u; /* of 2^32: spreads the columns apart */

/* Zeroes a share of the values and scales up the others. A draw is a hash of the seed, the row's
 * number and the column (index[j] in a sparse row), so it is the same on any path or thread. */
static void dropout(const View *m, Span rows, const int32_t *index, Dropout d) {
    uint32_t threshold = (uint32_t)(d.share * 0x1p32), columns = m->columns;
    real gain = 1 / (1 - d.share);
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        uint32_t key = hash32(hash32(d.seed) + d.first_row + (uint32_t)row);
        key += GOLDEN_RATIO * d.first_column;
        real *values = (real *)row_of(m, row);
        for (uint32_t j = 0; j < columns; j++) {
            uint32_t draw = hash32(key + GOLDEN_RATIO * (index ? (uint32_t)index[j] : j));
            values[j] *= (real)(int32_t)(draw >= threshold) * gain;
        }
    }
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

/* m *= factor */
static void rescale(const View *matrix, Span rows, double factor) {
    const View m = *matrix;
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++)
        for (ptrdiff_t j = 0; j < vectors_in(m.columns); j++)
            *(vec *)(row_of(&m, row) + offset_of(j, m.panel_step)) *= (real)factor;
}

/* to += factor * m[row] */
static void add_row(const View *to, const View *m, ptrdiff_t row, double factor) {
    vec *x = vectors_of(m, row), *sum = vectors_of(to, 0);
    for (ptrdiff_t j = 0, vectors = vectors_in(m->columns); j < vectors; j++)
        sum[j] = multiply_add(x[j], splat(factor), sum[j]);
}
