/* The same product, to the bit, for an operand a that is half zeros, as ReLUs and their deltas
 * are. A row of c stays in registers, and visits only the rows of b that a mask names. */

/* The rows of b that one mask covers should stay in the L1 cache. */
enum { MASK_BITS = 64 };
/* A narrower strip waits on its own sums. */
enum { MASKED_VECTORS_FROM = 6 };

/* Smaller operands do not repay their masks. */
enum { MASKED_COLUMNS_FROM = 24, MASKED_ROWS_FROM = 16 };
/* The part of an operand in which zeros are counted. */
enum { SAMPLED_ROWS = 4, SAMPLED_COLUMNS = 64 };

/* Bit k % MASK_BITS of [k / MASK_BITS][i] tells whether a[i, k] is other than zero. */
typedef uint64_t Masks[DEPTH_BLOCK / MASK_BITS][ROW_BLOCK];

/* Tells from a sample whether m has enough zeros to repay skipping, given the other operand. */
INLINE bool worth_skipping(const View *m, Span rows, ptrdiff_t other_columns) {
    if (vectors_in(other_columns) < MASKED_VECTORS_FROM) return false;
    if (m->columns < MASKED_COLUMNS_FROM || rows.count < MASKED_ROWS_FROM) return false;
    ptrdiff_t vectors = smaller(m->columns, SAMPLED_COLUMNS) / LANES;
    ivec zeros = {0};
    for (ptrdiff_t i = 0; i < SAMPLED_ROWS; i++) {
        const char *row = row_of(m, rows.first + i * rows.count / SAMPLED_ROWS);
        for (ptrdiff_t j = 0; j < vectors; j++) zeros -= (ivec)(load(row + j * VECTOR_BYTES) == 0);
    }
    integer count = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) count += zeros[lane];
    return 3 * count > SAMPLED_ROWS * vectors * LANES; /* over a third */
}

/* For an a whose inner index runs along memory. */
INLINE void mask_rows(Masks masks, const Product p, ptrdiff_t rows) {
    for (ptrdiff_t i = 0; i < rows; i++) {
        for (ptrdiff_t k = 0; k < p.depth; k += MASK_BITS) {
            const real *a = (const real *)(p.a + i * p.a_row) + k;
            size_t count = smaller(MASK_BITS, p.depth - k), whole = count / LANES * LANES;
            uint64_t mask = whole < count ? nonzero_lanes(load_first(a + whole, count - whole)) : 0;
            for (ptrdiff_t j = whole - LANES; j >= 0; j -= LANES)
                mask = mask << LANES | nonzero_lanes(load(a + j));
            masks[k / MASK_BITS][i] = mask;
        }
    }
}

/* For a transposed a. Each lane gathers the bits of its own row, 32 at a time. */
INLINE void mask_columns(Masks masks, const Product p, ptrdiff_t rows) {
    for (ptrdiff_t first = 0; first < p.depth; first += 32) {
        for (ptrdiff_t i = 0; i < rows; i += LANES) {
            uvec bits = {0};
            for (ptrdiff_t k = smaller(first + 32, p.depth) - 1; k >= first; k--)
                bits += bits - (uvec)(load(p.a + k * p.a_step + i * REAL_BYTES) != 0);
            uint64_t *to = &masks[first / MASK_BITS][i];
            UNROLL for (int lane = 0; lane < LANES; lane++)
                to[lane] = first % MASK_BITS ? to[lane] | (uint64_t)bits[lane] << 32 : bits[lane];
        }
    }
}

INLINE void masked_strip_of(int vectors, Product p, const uint64_t *masks, ptrdiff_t rows) {
    for (ptrdiff_t i = 0; i < rows; i++, p.a += p.a_row, p.c += p.c_row) {
        vec sums[STRIP_VECTORS], *c = (vec *)p.c;
        UNROLL for (int j = 0; j < vectors; j++) sums[j] = splat(0);
        if (p.add) UNROLL for (int j = 0; j < vectors; j++) sums[j] = c[j];
        for (uint64_t mask = masks[i]; mask; mask &= mask - 1) {
            ptrdiff_t k = __builtin_ctzll(mask);
            const char *b = opaque(p.b + k * p.b_step);
            vec x = broadcast(p.a + k * p.a_step);
            UNROLL for (int j = 0; j < vectors; j++)
                sums[j] = multiply_add(x, load(b + offset_of(j, p.b_panel)), sums[j]);
        }
        UNROLL for (int j = 0; j < vectors; j++) c[j] = sums[j];
    }
}

NOINLINE void masked_strip(const Product *product, Masks masks, ptrdiff_t rows, ptrdiff_t vectors) {
    Product p = *product;
    for (ptrdiff_t k = 0; k < p.depth; k += MASK_BITS) {
        WITH_CONSTANT(masked_strip_of, vectors, STRIP_VECTORS, p, masks[k / MASK_BITS], rows);
        p.a += MASK_BITS * p.a_step;
        p.b += MASK_BITS * p.b_step;
        p.add = true;
    }
}

/* One strip of a row-major c, with a's masks if it has any. */
INLINE void strip(const Product *p, Masks masks, ptrdiff_t rows, ptrdiff_t vectors) {
    if (masks && vectors >= MASKED_VECTORS_FROM) masked_strip(p, masks, rows, vectors);
    else cover(p, rows, vectors);
}
