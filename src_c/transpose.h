/* Transposition, a square of vectors at a time. */

/* A square of LANES vectors. Only so many of its rows, and of its columns, exist. */
INLINE void transpose_square(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step,
                             ptrdiff_t rows, ptrdiff_t columns) {
    vec x[LANES];
    UNROLL for (int n = 0; n < LANES; n++) x[n] = n < rows ? load(from + n * from_step) : splat(0);
    UNROLL for (int level = 0; level < LANE_LEVELS; level++)
        UNROLL for (int n = 0; n < LANES; n++)
            if (1 << level < LANES && !(n >> level & 1))
                exchange(&x[n], &x[n + (1 << level)], 1 << level);
    UNROLL for (int n = 0; n < LANES; n++) if (n < columns) store(to + n * to_step, x[n]);
}

/* to = from^T. For a large batch, this and a plain product cost less than the dots' sums. */
static void transpose(const View *to, const View *from) {
    const View t = *to, f = *from;
    for (ptrdiff_t j = 0; j < f.columns; j += LANES) {
        for (ptrdiff_t i = 0; i < f.rows; i += LANES) {
            char *target = row_of(&t, j) + offset_of(i / LANES, t.panel_step);
            const char *source = row_of(&f, i) + offset_of(j / LANES, f.panel_step);
            if (i + LANES <= f.rows && j + LANES <= f.columns)
                transpose_square(target, t.row_step, source, f.row_step, LANES, LANES);
            else
                transpose_square(target, t.row_step, source, f.row_step, f.rows - i, f.columns - j);
        }
    }
}

/* A vector for each column of m, with up to LANES of its rows in the lanes. */
INLINE void rows_to_lanes(vec *to, const View *m, ptrdiff_t row, ptrdiff_t count) {
    for (ptrdiff_t j = 0; j < m->columns; j += LANES)
        transpose_square((char *)(to + j), VECTOR_BYTES, row_of(m, row) + j * REAL_BYTES,
                         m->row_step, count, m->columns - j);
}

INLINE void lanes_to_rows(const View *m, const vec *from, ptrdiff_t row, ptrdiff_t count) {
    for (ptrdiff_t j = 0; j < m->columns; j += LANES)
        transpose_square(row_of(m, row) + j * REAL_BYTES, m->row_step, (const char *)(from + j),
                         VECTOR_BYTES, m->columns - j, count);
}
