/* The register-tiled matrix product. Each output is one chain of multiply-adds in the order of
 * the inner index, so its bits do not depend on the tiles, the blocks or the threads. */

/* A tile's sums, a row of b and a value of a fill 15 of 16 registers, or 29 of the 32 that AVX-512
 * and NEON have. */
enum { TILE_ROWS = 6, TILE_VECTORS = REGISTERS / 8 };
/* Blocks of the rows and of the inner index that keep both operands in the L2 cache. */
enum { ROW_BLOCK = 64, DEPTH_BLOCK = 512 };

/* c[i, j] = sum over k < depth of a[i, k] b[k, j], added to c if add. Steps are in bytes. */
typedef struct {
    char *c;
    const char *a, *b;
    ptrdiff_t c_row, c_panel, a_row, a_step, b_step, b_panel, depth;
    bool add;
} Product;

/* The part of a product that starts at this row and vector of c. It is built field by field, since
 * a copy in vectors would wait for the stores that have just written p. */
INLINE Product part_of(const Product p, ptrdiff_t row, ptrdiff_t vector) {
    return (Product){p.c + row * p.c_row + offset_of(vector, p.c_panel), p.a + row * p.a_row,
                     p.b + offset_of(vector, p.b_panel), p.c_row, p.c_panel, p.a_row, p.a_step,
                     p.b_step, p.b_panel, p.depth, p.add};
}

INLINE void tile_of(int vectors, int rows, const Product *t) {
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
            UNROLL for (int j = 0; j < vectors; j++)
                sums[i][j] = multiply_add(x, row[j], sums[i][j]);
        }
    }
    c = opaque(c); /* or the compiler keeps every address in c on the stack across the loop */
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < vectors; j++) ((vec *)(c + i * c_row))[j] = sums[i][j];
}

INLINE void tile_of_rows(int rows, int vectors, const Product *t) {
    WITH_CONSTANT(tile_of, vectors, TILE_VECTORS, rows, t);
}

/* The size of the next piece of what is left: the last two are even, so that neither is thin. */
INLINE ptrdiff_t next_piece(ptrdiff_t left, ptrdiff_t most) {
    return left <= most ? left : left < 2 * most ? (left + 1) / 2 : most;
}

/* Covers c with tiles, a panel at a time. */
NOINLINE void cover(const Product *product, ptrdiff_t rows, ptrdiff_t vectors) {
    const Product p = *product;
    for (ptrdiff_t panel = 0; panel < vectors; panel += PANEL_VECTORS) {
        ptrdiff_t end = smaller(vectors, panel + PANEL_VECTORS);
        for (ptrdiff_t i = 0, height; i < rows; i += height) {
            height = next_piece(rows - i, TILE_ROWS);
            for (ptrdiff_t j = panel; j < end; j += TILE_VECTORS) {
                Product tile = part_of(p, i, j);
                ptrdiff_t width = smaller(TILE_VECTORS, end - j);
                WITH_CONSTANT(tile_of_rows, height, TILE_ROWS, width, &tile);
            }
        }
    }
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
