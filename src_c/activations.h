/* Hidden units. The forward pass keeps each unit's slope, so the backward pass only multiplies. */

/* In the order of ACTIVATIONS in fastfc/engine/options.py. */
enum { IDENTITY, SIGMOID, TANH, RELU, LEAKY_RELU, SILU, ACTIVATIONS };

typedef struct {
    vec value, slope;
} Unit;

INLINE Unit unit(int activation, vec z) {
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
    default:
        return (Unit){z, one};
    }
}

INLINE void activate_rows(int number, const Matrix *z, const Matrix *slope, Span rows,
                          const vec *bias, vec scale) {
    ptrdiff_t last = vectors_in(z->columns) - 1;
    ivec used = first_lanes(z->columns - last * LANES);
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec *values = (vec *)row_of(z, row), *slopes = (vec *)row_of(slope, row);
        for (ptrdiff_t j = 0; j <= last; j++) {
            Unit u = unit(number - 1, multiply_add(values[j], scale, bias[j]));
            values[j] = j < last ? u.value : where(used, u.value, splat(0));
            slopes[j] = u.slope;
        }
    }
}

/* z = f(scale * z + bias), and slope = f' there. */
static void activate(int activation, const Matrix *z, const Matrix *slope, Span rows,
                     const Matrix *bias, double scale) {
    _Static_assert(ACTIVATIONS <= 8, "WITH_CONSTANT needs more cases");
    WITH_CONSTANT(activate_rows, activation + 1, ACTIVATIONS, z, slope, rows,
                  (const vec *)bias->data, splat(scale))
}

/* delta *= scale * slope */
static void chain(const Matrix *delta, const Matrix *slope, Span rows, double scale) {
    ptrdiff_t vectors = vectors_in(delta->columns);
    for (ptrdiff_t row = rows.first; row < rows.first + rows.count; row++) {
        vec *deltas = (vec *)row_of(delta, row), *slopes = (vec *)row_of(slope, row);
        for (ptrdiff_t j = 0; j < vectors; j++) deltas[j] *= slopes[j] * (real)scale;
    }
}
