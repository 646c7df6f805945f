/* The products of a layer: a sweep for one row and, for many, strips of tiles or of masked rows. */

NOINLINE void multiply_many(const Matrix *c, const Matrix *a, const Matrix *b, Span rows) {
    bool skips = worth_skipping(a, rows, c->columns);
    ptrdiff_t vectors = vectors_in(c->columns);
    Product p = {.c = row_of(c, rows.first), .c_row = c->row_step, .c_panel = c->panel_step,
                 .a_row = a->row_step, .a_step = REAL_BYTES,
                 .b_step = b->row_step, .b_panel = b->panel_step};
    Masks masks;
    for (ptrdiff_t k = 0; k < b->rows; k += DEPTH_BLOCK, p.add = true) {
        p.depth = smaller(b->rows - k, DEPTH_BLOCK);
        p.a = row_of(a, rows.first) + k * REAL_BYTES;
        p.b = row_of(b, k);
        for (ptrdiff_t i = 0, height; i < rows.count; i += height) {
            height = next_piece(rows.count - i, ROW_BLOCK);
            if (skips) mask_rows(masks, part_of(p, i, 0), height);
            for (ptrdiff_t j = 0; j < vectors; j += STRIP_VECTORS) {
                Product part = part_of(p, i, j);
                strip(&part, skips ? masks : NULL, height, smaller(STRIP_VECTORS, vectors - j));
            }
        }
    }
}

/* c[rows] = a[rows] b. For a single row, += if add. */
static void multiply(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, bool add) {
    Sweep s = {.x = (real *)row_of(a, rows.first), .z = vectors_of(c, rows.first), .count = b->rows};
    if (rows.count > 1) multiply_many(c, a, b, rows);
    else if (add) sweep(MULTIPLY | ADD, s, b);
    else sweep(MULTIPLY, s, b);
}

/* c = a[rows]^T b[rows] */
INLINE Product outer(const Matrix *c, const Matrix *a, const Matrix *b, Span rows) {
    return (Product){.c = c->data, .c_row = c->row_step, .c_panel = c->panel_step,
                     .a = row_of(a, rows.first), .a_row = REAL_BYTES, .a_step = a->row_step,
                     .b = row_of(b, rows.first), .b_step = b->row_step, .b_panel = b->panel_step,
                     .depth = rows.count};
}

NOINLINE void add_outer_of_many(const Matrix *c, const Matrix *a, const Matrix *b, Span rows) {
    Product p = outer(c, a, b, rows);
    p.add = true;
    for (ptrdiff_t i = 0; i < c->rows; i += 16 * ROW_BLOCK) {
        Product part = part_of(p, i, 0);
        cover(&part, smaller(16 * ROW_BLOCK, c->rows - i), vectors_in(c->columns));
    }
}

/* c += a[rows]^T b[rows] */
static void add_outer(const Matrix *c, const Matrix *a, const Matrix *b, Span rows) {
    Sweep s = {.u = (real *)row_of(a, rows.first), .delta = vectors_of(b, rows.first), .count = c->rows};
    if (rows.count == 1) sweep(UPDATE, s, c);
    else add_outer_of_many(c, a, b, rows);
}

INLINE Matrix block_of(const Matrix *m, ptrdiff_t row, ptrdiff_t column, const Matrix *like) {
    char *corner = row_of(m, row) + offset_of(column / LANES, m->panel_step);
    return (Matrix){corner, like->rows, like->columns, m->row_step, m->panel_step};
}

/* One step of the rule on c, whose gradient is a[rows]^T b[rows]. The gradient exists only a block
 * at a time. If b is the operand with the zeros, each block is found as its transpose. */
static void descend(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, const Rule *rule) {
    enum { WIDTH = STRIP_VECTORS * LANES };
    bool fits = rows.count <= DEPTH_BLOCK, skips = fits && worth_skipping(a, rows, c->columns);
    bool flips = fits && !skips && rows.count >= 32 && worth_skipping(b, rows, c->rows);
    ptrdiff_t height = flips ? c->columns : c->rows, width = flips ? c->rows : c->columns;
    vec buffers[2][ROW_BLOCK * STRIP_VECTORS];
    Matrix found = {(char *)buffers[0], 0, 0, WIDTH * REAL_BYTES, PANEL_BYTES};
    Matrix flipped = {(char *)buffers[1], 0, 0, ROW_BLOCK * REAL_BYTES, PANEL_BYTES};
    const Product whole = outer(&found, flips ? b : a, flips ? a : b, rows);
    Masks masks;
    for (ptrdiff_t i = 0; i < height; i += ROW_BLOCK) {
        flipped.columns = found.rows = smaller(ROW_BLOCK, height - i);
        if (skips || flips) mask_columns(masks, part_of(whole, i, 0), found.rows);
        for (ptrdiff_t j = 0; j < width; j += WIDTH) {
            flipped.rows = found.columns = smaller(WIDTH, width - j);
            Product part = part_of(whole, i, j / LANES);
            part.c = found.data;
            strip(&part, skips || flips ? masks : NULL, found.rows, vectors_in(found.columns));
            if (flips) transpose(&flipped, &found);
            Matrix block = flips ? block_of(c, j, i, &flipped) : block_of(c, i, j, &found);
            follow(rule, &block, flips ? &flipped : &found);
        }
    }
}
