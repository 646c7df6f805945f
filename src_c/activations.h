/* Hidden units. The forward pass keeps each unit's slope, so the backward pass only multiplies. */

#define ACTIVATIONS(X, ...)                                                                       \
    X(IDENTITY, __VA_ARGS__)                                                                      \
    X(SIGMOID, __VA_ARGS__)                                                                       \
    X(TANH, __VA_ARGS__)                                                                          \
    X(RELU, __VA_ARGS__)                                                                          \
    X(LEAKY_RELU, __VA_ARGS__)                                                                    \
    X(SILU, __VA_ARGS__)
typedef enum { ACTIVATIONS(AS_ENUMERATOR, ) } Activation;

typedef struct {
    vec value, slope;
} Unit;

INLINE Unit unit(Activation activation, vec z) {
    vec a, zero = splat(0), one = splat(1), leak = splat(0.01);
    switch (activation) {
    case SIGMOID:
        a = sigmoid(z);
        return (Unit){a, multiply_add(-a, a, a)};
    case TANH:
        a = hyperbolic_tangent(z);
        return (Unit){a, multiply_add(-a, a, one)};
    case RELU:
        return (Unit){at_least(z, zero), where(z > 0, one, zero)};
    case LEAKY_RELU:
        return (Unit){at_least(z, leak * z), where(z > 0, one, leak)};
    case SILU:
        a = sigmoid(z);
        return (Unit){z * a, multiply_add(a, one - z * a, z * a)};
    case IDENTITY:
        return (Unit){z, one};
    }
    __builtin_unreachable();
}

INLINE void activate_rows(Activation activation, const View *z, const View *slope, Span rows,
                          const vec *bias, vec scale) {
    ptrdiff_t last = vectors_in(z->columns) - 1;
    ivec used = first_lanes(z->columns - last * LANES);
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec *values = (vec *)row_of(z, row), *slopes = (vec *)row_of(slope, row);
        for (ptrdiff_t j = 0; j <= last; j++) {
            Unit u = unit(activation, multiply_add(values[j], scale, bias[j]));
            values[j] = j < last ? u.value : where(used, u.value, splat(0));
            slopes[j] = u.slope;
        }
    }
}

/* z = f(scale * z + bias), and slope = f' there. */
static void activate(int activation, const View *z, const View *slope, Span rows,
                     const View *bias, double scale) {
    WITH_NAME(activate_rows, activation, ACTIVATIONS, z, slope, rows, vectors_of(bias, 0),
              splat(scale))
}

/* delta *= scale * slope */
static void multiply_by_slope(const View *delta, const View *slope, Span rows, double scale) {
    ptrdiff_t vectors = vectors_in(delta->columns);
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec *deltas = (vec *)row_of(delta, row), *slopes = (vec *)row_of(slope, row);
        for (ptrdiff_t j = 0; j < vectors; j++) deltas[j] *= slopes[j] * (real)scale;
    }
}

/* DeepLIFT's multipliers: slope = (a - a0) / (z - z0), against one baseline row. Where z is so near
 * z0 that rounding would swamp the quotient, the derivative stays. */
static void secant(const View *slope, const View *z, const View *a, const View *z0, const View *a0,
                   Span rows) {
    const real least_run = BY_DTYPE(1e-8, 1e-4);
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec *slopes = vectors_of(slope, row);
        for (ptrdiff_t j = 0; j < vectors_in(slope->columns); j++) {
            vec run = vectors_of(z, row)[j] - vectors_of(z0, 0)[j];
            vec rise = vectors_of(a, row)[j] - vectors_of(a0, 0)[j];
            slopes[j] = where(at_least(run, -run) > least_run, rise / run, slopes[j]);
        }
    }
}
