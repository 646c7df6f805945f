/* The products of a layer: a sweep for one row and, for many, strips of tiles or of masked rows. */

NOINLINE void multiply_many(const View *c, const View *a, const View *b, Span rows) {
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
static void multiply(const View *c, const View *a, const View *b, Span rows, bool add) {
    Sweep s = {.x = (real *)row_of(a, rows.first), .z = vectors_of(c, rows.first),
               .count = b->rows};
    if (rows.count > 1) multiply_many(c, a, b, rows);
    else if (add) sweep(MULTIPLY | ADD, s, b);
    else sweep(MULTIPLY, s, b);
}

/* c = a[rows]^T b[rows] */
INLINE Product outer(const View *c, const View *a, const View *b, Span rows) {
    return (Product){.c = c->data, .c_row = c->row_step, .c_panel = c->panel_step,
                     .a = row_of(a, rows.first), .a_row = REAL_BYTES, .a_step = a->row_step,
                     .b = row_of(b, rows.first), .b_step = b->row_step, .b_panel = b->panel_step,
                     .depth = rows.count};
}

NOINLINE void add_outer_of_many(const View *c, const View *a, const View *b, Span rows) {
    enum { HEIGHT = 16 * ROW_BLOCK }; /* so many columns of a stay in cache from panel to panel */
    Product p = outer(c, a, b, rows);
    p.add = true;
    for (ptrdiff_t i = 0; i < c->rows; i += HEIGHT) {
        Product part = part_of(p, i, 0);
        cover(&part, smaller(HEIGHT, c->rows - i), vectors_in(c->columns));
    }
}

/* c += a[rows]^T b[rows] */
static void add_outer(const View *c, const View *a, const View *b, Span rows) {
    Sweep s = {.u = (real *)row_of(a, rows.first), .delta = vectors_of(b, rows.first),
               .count = c->rows};
    if (rows.count == 1) sweep(UPDATE, s, c);
    else add_outer_of_many(c, a, b, rows);
}

INLINE View block_of(const View *m, ptrdiff_t row, ptrdiff_t column, const View *like) {
    char *corner = row_of(m, row) + offset_of(column / LANES, m->panel_step);
    return (View){corner, like->rows, like->columns, m->row_step, m->panel_step};
}

/* One step of the optimizer on c, whose gradient is a[rows]^T b[rows]. The gradient exists only a
 * block at a time. If b is the operand with the zeros, each block is found as its transpose. */
static void optimizer_step(const View *c, const View *a, const View *b, Span rows,
                           const Optimizer *optimizer) {
    enum { WIDTH = STRIP_VECTORS * LANES };
    enum { TRANSPOSED_ROWS_FROM = 32 }; /* fewer rows do not repay transposing each block back */
    bool fits = rows.count <= DEPTH_BLOCK, skips = fits && worth_skipping(a, rows, c->columns);
    bool transposes = fits && !skips && rows.count >= TRANSPOSED_ROWS_FROM &&
                      worth_skipping(b, rows, c->rows);
    ptrdiff_t height = transposes ? c->columns : c->rows, width = transposes ? c->rows : c->columns;
    vec buffers[2][ROW_BLOCK * STRIP_VECTORS];
    View found = {(char *)buffers[0], 0, 0, WIDTH * REAL_BYTES, PANEL_BYTES};
    View turned = {(char *)buffers[1], 0, 0, ROW_BLOCK * REAL_BYTES, PANEL_BYTES};
    const Product whole = outer(&found, transposes ? b : a, transposes ? a : b, rows);
    Masks masks;
    for (ptrdiff_t i = 0; i < height; i += ROW_BLOCK) {
        turned.columns = found.rows = smaller(ROW_BLOCK, height - i);
        if (skips || transposes) mask_columns(masks, part_of(whole, i, 0), found.rows);
        for (ptrdiff_t j = 0; j < width; j += WIDTH) {
            turned.rows = found.columns = smaller(WIDTH, width - j);
            Product part = part_of(whole, i, j / LANES);
            part.c = found.data;
            strip(&part, skips || transposes ? masks : NULL, found.rows, vectors_in(found.columns));
            if (transposes) transpose(&turned, &found);
            View block = transposes ? block_of(c, j, i, &turned) : block_of(c, i, j, &found);
            apply_update(optimizer, &block, transposes ? &turned : &found);
        }
    }
}
