/* The transforms of one row of a table, for fastfc/encoding/_encode.pyx. Their settings are the
 * rows of a matrix, whose padding of zeros gives inputs of zero. */

/* `Sentinels` and `Scaling`, by rows of sentinels, centers, scales, and low and high bounds. A
 * sentinel in raw becomes NaN, and standard receives the numbers before their bounds. */
static void scale_numbers(char *inputs, char *standard, char *raw, const View *settings,
                          double knee) {
    const vec *sentinel = vectors_of(settings, 0), *center = vectors_of(settings, 1);
    const vec *scale = vectors_of(settings, 2), bend = splat(knee);
    const vec *low = vectors_of(settings, 3), *high = vectors_of(settings, 4);
    for (ptrdiff_t j = 0, vectors = vectors_in(settings->columns); j < vectors; j++) {
        vec x = ((vec *)raw)[j];
        x = ((vec *)raw)[j] = where(x == sentinel[j], splat(NAN), x);
        vec u = ((vec *)standard)[j] = where(x == x, (x - center[j]) * scale[j], splat(0));
        vec bounded = at_most(where(u > low[j], u, low[j]), high[j]);
        vec near = at_most(at_least(bounded, -bend), bend);
        if (nonzero_lanes(bounded - near)) {
            vec far = at_least(at_least(bounded, -bounded), bend);
            near *= logarithm(far / bend) + 1;
        }
        ((vec *)inputs)[j] = near;
    }
}

/* `Bins`, by rows of starts and slopes. The inputs need no alignment, and columns is padded too. */
static void fill_bins(char *inputs, const char *standard, const int64_t *columns,
                      const View *settings) {
    const vec *start = vectors_of(settings, 0), *slope = vectors_of(settings, 1);
    for (ptrdiff_t j = 0, vectors = vectors_in(settings->columns); j < vectors; j++) {
        vec u = {0};
        UNROLL for (int lane = 0; lane < LANES; lane++)
            u[lane] = ((const real *)standard)[columns[j * LANES + lane]];
        vec rise = (u - start[j]) * slope[j];
        store(inputs + j * VECTOR_BYTES, at_most(where(rise > 0, rise, splat(0)), splat(1)));
    }
}

/* The end of `Whitening`, from doubles to a row of the caller's: to = gains * (inputs - removed) */
static void apply_gains(char *to, const double *inputs, const double *removed, const double *gains,
                        ptrdiff_t count) {
    real *restrict own = (real *)to;
    for (ptrdiff_t j = 0; j < count; j++) own[j] = (real)((inputs[j] - removed[j]) * gains[j]);
}
