/* Products with a transposed matrix: dot products of rows, with vectors along the inner index. */

/* GROUP sums share one reduction across lanes. */
enum { GROUP = LANES < 4 ? LANES : 4, DOT_ROWS = REGISTERS == 32 ? 6 : 3 };

/* Sums of neighbours at this distance: a's in the lanes without that bit, b's in the others. */
INLINE vec merge(vec a, vec b, int distance) {
    ivec lanes = lane_numbers(), from = (ivec)((lanes & distance) != 0) & LANES;
    return shuffle(a, b, lanes + from) + shuffle(a, b, (lanes ^ distance) + from);
}

/* In each lane, the total of sums[lane % GROUP]. */
INLINE vec totals(const vec *sums) {
    vec merged = merge(sums[0], sums[1], 1);
    if (GROUP == 4) merged = merge(merged, merge(sums[2], sums[3], 1), 2);
    return sum_lanes(merged, GROUP);
}

/* Writes a group's totals into their vector, whole, so that the next load need not wait. */
INLINE void put(char *row, size_t column, vec x, ptrdiff_t columns) {
    vec *place = (vec *)row + column / LANES;
    size_t lane = column % LANES;
    x = where(first_lanes(smaller(lane + GROUP, columns - (column - lane))), x, splat(0));
    *place = lane ? where(first_lanes(lane), *place, x) : x;
}

INLINE void dot_tile(int rows, int width, const Matrix *c, const Matrix *a, const Matrix *b,
                     ptrdiff_t row, ptrdiff_t column, const int32_t *index, ptrdiff_t count) {
    vec sums[DOT_ROWS][8];
    const char *others[8], *own = row_of(a, row);
    UNROLL for (int j = 0; j < width; j++) {
        ptrdiff_t which = smaller(column + j, count - 1); /* past the end, repeat the last row */
        others[j] = row_of(b, index ? index[which] : which);
        UNROLL for (int i = 0; i < rows; i++) sums[i][j] = splat(0);
    }
    for (ptrdiff_t k = 0, vectors = vectors_in(b->columns); k < vectors; k++) {
        vec x[DOT_ROWS];
        UNROLL for (int i = 0; i < rows; i++) x[i] = ((const vec *)(own + i * a->row_step))[k];
        UNROLL for (int j = 0; j < width; j++) {
            vec y = *(const vec *)(others[j] + offset_of(k, b->panel_step));
            UNROLL for (int i = 0; i < rows; i++) sums[i][j] = multiply_add(x[i], y, sums[i][j]);
        }
    }
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < width; j += GROUP) {
            vec x = totals(sums[i] + j);
            char *to = row_of(c, row + i);
            if (!index) put(to, column + j, x, count);
            else UNROLL for (int n = 0; n < GROUP; n++)
                ((real *)to)[index[smaller(column + j + n, count - 1)]] = x[n];
        }
    }
}

INLINE void dots_of_one(const Matrix c, const Matrix a, const Matrix b, ptrdiff_t row,
                        const int32_t *index, ptrdiff_t count) {
    ptrdiff_t j = 0;
    for (; j + 8 - GROUP < count; j += 8) dot_tile(1, 8, &c, &a, &b, row, j, index, count);
    for (; j < count; j += GROUP) dot_tile(1, GROUP, &c, &a, &b, row, j, index, count);
}

INLINE void dots_of(int rows, const Matrix c, const Matrix a, const Matrix b, ptrdiff_t row,
                    ptrdiff_t first, ptrdiff_t end) {
    for (ptrdiff_t j = first; j < end; j += GROUP) dot_tile(rows, GROUP, &c, &a, &b, row, j, NULL, b.rows);
}

NOINLINE void dots_of_many(const Matrix *c, const Matrix *a, const Matrix *b, Span rows) {
    enum { BLOCK = 64 }; /* rows of b that stay in cache while those of a go by */
    for (ptrdiff_t j = 0; j < b->rows; j += BLOCK) {
        for (ptrdiff_t i = 0, height; i < rows.count; i += height) {
            height = next_piece(rows.count - i, DOT_ROWS);
            WITH_CONSTANT(dots_of, height, DOT_ROWS, *c, *a, *b, rows.first + i, j, smaller(j + BLOCK, b->rows))
        }
    }
}

/* c[rows] = a[rows] b^T. For a single row, only may list the columns that are wanted. */
static void dots(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, const Sparse *only) {
    if (rows.count > 1) dots_of_many(c, a, b, rows);
    else if (only) dots_of_one(*c, *a, *b, rows.first, only->index, only->count);
    else dots_of_one(*c, *a, *b, rows.first, NULL, b->rows);
}
