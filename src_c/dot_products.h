/* Products with a transposed matrix: dot products of rows, with vectors along the inner index. */

/* GROUP sums share one reduction across lanes. */
enum { GROUP = LANES < 4 ? LANES : 4, DOT_ROWS = REGISTERS == 32 ? 6 : 3 };

/* For some rows of a, the dot products with up to GROUP rows of b, repeated along the lanes. */
INLINE void dot_tile(int rows, int columns, vec *totals, const View *a, const View *b,
                     ptrdiff_t row, ptrdiff_t column) {
    vec sums[DOT_ROWS][GROUP];
    const char *others[GROUP], *own = row_of(a, row);
    UNROLL for (int j = 0; j < GROUP; j++) {
        others[j] = row_of(b, smaller(column + j, b->rows - 1)); /* past the end, repeat the last */
        UNROLL for (int i = 0; i < rows; i++) sums[i][j] = splat(0);
    }
    ptrdiff_t k = 0, vectors = vectors_in(b->columns);
    do {
        vec x[DOT_ROWS];
        UNROLL for (int i = 0; i < rows; i++) x[i] = ((const vec *)(own + i * a->row_step))[k];
        UNROLL for (int j = 0; j < columns; j++) {
            vec y = in_register(load(others[j] + offset_of(k, b->panel_step)));
            UNROLL for (int i = 0; i < rows; i++) sums[i][j] = multiply_add(x[i], y, sums[i][j]);
        }
    } while (++k < vectors);
    UNROLL for (int i = 0; i < rows; i++) totals[i] = sum_each(sums[i], GROUP);
}

/* One vector of columns of some rows of c. It is stored whole, so that a load need not wait. */
INLINE void dot_vector(int rows, const View c, const View a, const View b, ptrdiff_t row,
                       ptrdiff_t vector) {
    vec results[DOT_ROWS] = {{0}}, totals[DOT_ROWS];
    ptrdiff_t columns = smaller(LANES, b.rows - vector * LANES);
    for (ptrdiff_t lane = 0; lane < columns; lane += GROUP) {
        ptrdiff_t column = vector * LANES + lane;
        if (columns - lane <= GROUP / 2) dot_tile(rows, GROUP / 2, totals, &a, &b, row, column);
        else dot_tile(rows, GROUP, totals, &a, &b, row, column);
        ivec group = first_lanes(columns) & ~first_lanes(lane);
        UNROLL for (int i = 0; i < rows; i++) results[i] = where(group, totals[i], results[i]);
    }
    UNROLL for (int i = 0; i < rows; i++) vectors_of(&c, row + i)[vector] = results[i];
}

NOINLINE void dots_of_many(const View *c, const View *a, const View *b, Span rows) {
    enum { BLOCK = 48 }; /* rows of a that stay in cache while those of b go by */
    for (ptrdiff_t first = 0; first < rows.count; first += BLOCK) {
        ptrdiff_t end = smaller(first + BLOCK, rows.count);
        for (ptrdiff_t j = 0; j < vectors_in(b->rows); j++) {
            for (ptrdiff_t i = first, height; i < end; i += height) {
                height = next_piece(end - i, DOT_ROWS);
                WITH_CONSTANT(dot_vector, height, DOT_ROWS, *c, *a, *b, rows.first + i, j);
            }
        }
    }
}

/* c[rows] = a[rows] b^T */
static void dots(const View *c, const View *a, const View *b, Span rows) {
    if (rows.count > 1) {
        dots_of_many(c, a, b, rows);
        return;
    }
    for (ptrdiff_t j = 0; j < vectors_in(b->rows); j++) dot_vector(1, *c, *a, *b, rows.first, j);
}
