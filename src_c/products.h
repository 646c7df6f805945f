/* The register-tiled matrix product. Each output is one chain of multiply-adds in the order of
 * the inner index, so its bits do not depend on the tiles, the blocks or the threads. */

enum { TILE_ROWS = 6, TILE_VECTORS = REGISTERS / 8 };

/* Blocks of the inner index and of the rows that keep both operands in the L2 cache. */
#ifndef DEPTH_BLOCK
#define DEPTH_BLOCK 512
#endif
#ifndef ROW_BLOCK
#define ROW_BLOCK 96
#endif

/* c[i, j] = sum over k < depth of a[i, k] b[k, j], added to c if add. Steps are in bytes. */
typedef struct {
    char *c;
    const char *a, *b;
    ptrdiff_t c_row, a_row, a_step, b_step, depth;
    bool add;
} Tile;

INLINE void tile_of(int vectors, int rows, const Tile *t) {
    vec sums[TILE_ROWS][TILE_VECTORS], row[TILE_VECTORS];
    char *c = t->c;
    const char *a = t->a, *b = t->b;
    ptrdiff_t c_row = t->c_row, a_row = t->a_row, a_step = t->a_step, b_step = t->b_step;
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = splat(0);
    if (t->add)
        UNROLL for (int i = 0; i < rows; i++)
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = ((vec *)(c + i * c_row))[j];
    for (ptrdiff_t k = t->depth; k > 0; k--, a += a_step, b += b_step) {
        UNROLL for (int j = 0; j < vectors; j++) row[j] = ((const vec *)b)[j];
        UNROLL for (int i = 0; i < rows; i++) {
            vec x = broadcast(a + i * a_row);
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = multiply_add(x, row[j], sums[i][j]);
        }
    }
    /* Hidden, or the compiler keeps every address in c on the stack across the loop. */
    __asm__("" : "+r"(c));
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < vectors; j++) ((vec *)(c + i * c_row))[j] = sums[i][j];
}

INLINE void tile_of_rows(int rows, int vectors, const Tile *t) {
    WITH_CONSTANT(tile_of, vectors, TILE_VECTORS, rows, t)
}

NOINLINE void tile(int rows, int vectors, const Tile *t) {
    WITH_CONSTANT(tile_of_rows, rows, TILE_ROWS, vectors, t)
}

/* The size of the next piece of what is left: the last two are even, so that neither is thin. */
INLINE ptrdiff_t next_piece(ptrdiff_t left, ptrdiff_t most) {
    return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

/* Covers some rows of c with tiles, a panel at a time. In a descent, the product is a gradient
 * to apply to c. */
INLINE void cover(const Matrix *c, const Matrix *b, Span rows, Tile whole, const Descent *d) {
    vec gradient[TILE_ROWS * TILE_VECTORS];
    Tile t = whole;
    ptrdiff_t vectors = vectors_in(c->columns), end = rows.first + rows.count;
    for (ptrdiff_t panel = 0; panel < vectors; panel += PANEL_VECTORS) {
        for (ptrdiff_t i = rows.first, height; i < end; i += height) {
            height = next_piece(end - i, TILE_ROWS);
            t.a = whole.a + i * t.a_row;
            for (ptrdiff_t j = panel; j < smaller(vectors, panel + PANEL_VECTORS); j += TILE_VECTORS) {
                int width = smaller(TILE_VECTORS, vectors - j);
                char *place = row_of(c, i) + offset_of(j, c->panel_step);
                t.b = whole.b + offset_of(j, b->panel_step);
                t.c = d ? (char *)gradient : place;
                t.c_row = d ? width * VECTOR_BYTES : c->row_step;
                tile(height, width, &t);
                if (d) follow(d, &(Matrix){place, height, width * LANES, c->row_step, 0}, gradient);
            }
        }
    }
}

NOINLINE void multiply_many(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, bool add) {
    Tile t = {.a_row = a->row_step, .a_step = REAL_BYTES, .b_step = b->row_step};
    for (ptrdiff_t k = 0; k < b->rows; k += t.depth) {
        t.depth = next_piece(b->rows - k, DEPTH_BLOCK);
        t.a = a->data + k * REAL_BYTES;
        t.b = row_of(b, k);
        t.add = add || k > 0;
        for (ptrdiff_t i = 0; i < rows.count; i += ROW_BLOCK)
            cover(c, b, (Span){rows.first + i, smaller(ROW_BLOCK, rows.count - i)}, t, NULL);
    }
}

/* c[rows] = a[rows] b, or += if add */
static void multiply(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, bool add) {
    Sweep s = {.x = (real *)row_of(a, rows.first), .z = (vec *)row_of(c, rows.first), .count = b->rows};
    if (rows.count > 1) multiply_many(c, a, b, rows, add);
    else if (add) sweep(MULTIPLY | ADD, s, b);
    else sweep(MULTIPLY, s, b);
}

NOINLINE void outer_many(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, const Descent *d) {
    Tile t = {.a = row_of(a, rows.first), .a_row = REAL_BYTES, .a_step = a->row_step,
              .b = row_of(b, rows.first), .b_step = b->row_step, .depth = rows.count, .add = !d};
    ptrdiff_t block = ROW_BLOCK * DEPTH_BLOCK / (rows.count + 1) / TILE_ROWS * TILE_ROWS + TILE_ROWS;
    for (ptrdiff_t i = 0; i < c->rows; i += block)
        cover(c, b, (Span){i, smaller(block, c->rows - i)}, t, d);
}

/* c += a[rows]^T b[rows] */
static void add_outer(const Matrix *c, const Matrix *a, const Matrix *b, Span rows) {
    Sweep s = {.u = (real *)row_of(a, rows.first), .delta = (vec *)row_of(b, rows.first), .count = c->rows};
    if (rows.count == 1) sweep(UPDATE, s, c);
    else outer_many(c, a, b, rows, NULL);
}

/* One step of the rule on c, whose gradient is a[rows]^T b[rows]. */
static void descend(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, const Rule *rule) {
    Descent d = start_descent(rule);
    outer_many(c, a, b, rows, &d);
}

static double multiply_adds(ptrdiff_t rounds) {
    enum { CHAINS = 12 };
    volatile real opaque = 0.5;
    vec sums[CHAINS], x = splat(opaque), total = {0};
    UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = splat(opaque);
    for (ptrdiff_t round = 0; round < rounds; round++)
        UNROLL for (int i = 0; i < CHAINS; i++) sums[i] = multiply_add(sums[i], x, x);
    UNROLL for (int i = 0; i < CHAINS; i++) total += sums[i];
    opaque = sum_lanes(total, 1)[0];
    return 2.0 * CHAINS * LANES * rounds;
}
