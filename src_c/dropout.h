/* Dropout. A draw is a hash of the seed, the row's number and the column, so it is the same on any
 * path or thread. */

static const uint32_t GOLDEN_RATIO = 0x9E3779B9u; /* of 2^32: spreads the columns apart */

/* An integer hash in which each bit of x reaches every bit of the result. */
INLINE words hash32(words x) {
    x = (x ^ (x >> 16)) * 0x7FEB352Du;
    x = (x ^ (x >> 15)) * 0x846CA68Bu;
    return x ^ (x >> 16);
}

/* The keys of some columns of a row. */
INLINE words keys_of(const Dropout *d, ptrdiff_t row, words columns) {
    words seed = hash32(d->seed + (words){0});
    return hash32(seed + (d->first_row + (uint32_t)row)) + GOLDEN_RATIO * columns;
}

INLINE words first_keys(const Dropout *d, ptrdiff_t row) {
    return keys_of(d, row, __builtin_convertvector(lane_numbers(), words));
}

INLINE words next_keys(words keys) { return keys + GOLDEN_RATIO * LANES; }

/* Zeroes a share of the values, and scales up the others. One that is not finite stays so. */
INLINE vec drop(vec x, const Dropout *d, words keys) {
    return x * zero_below(splat(d->gain), hash32(keys), d->threshold + (words){0});
}

static void dropout(const View *m, Span rows, const Dropout *settings) {
    const Dropout d = *settings;
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        words keys = first_keys(&d, row);
        vec *values = vectors_of(m, row);
        for (ptrdiff_t j = 0; j < vectors_in(m->columns); j++, keys = next_keys(keys))
            values[j] = drop(values[j], &d, keys);
    }
}
