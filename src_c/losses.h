/* Each loss and its inverse link. All start from the raw scores z, so that nothing overflows. */

/* Named after their records in fastfc/losses.py: the output, then the loss. */
#define LOSSES(X, ...)                                                                            \
    X(SOFTMAX_CROSS_ENTROPY, __VA_ARGS__)                                                         \
    X(SIGMOID_SQUARED, __VA_ARGS__)                                                               \
    X(SIGMOID_CROSS_ENTROPY, __VA_ARGS__)                                                         \
    X(IDENTITY_SQUARED, __VA_ARGS__)                                                              \
    X(IDENTITY_ABSOLUTE, __VA_ARGS__)                                                             \
    X(IDENTITY_QUANTILE, __VA_ARGS__)                                                             \
    X(IDENTITY_POISSON, __VA_ARGS__)                                                              \
    X(IDENTITY_TWEEDIE, __VA_ARGS__)
typedef enum { LOSSES(AS_ENUMERATOR, ) } Loss;

/* The outputs. A softmax has yet to be divided by its total. */
INLINE vec inverse_link(Loss loss, vec z) {
    switch (loss) {
    case SOFTMAX_CROSS_ENTROPY:
    case IDENTITY_POISSON:
    case IDENTITY_TWEEDIE:
        return exponential(z);
    case SIGMOID_SQUARED:
    case SIGMOID_CROSS_ENTROPY:
        return sigmoid(z);
    case IDENTITY_SQUARED:
    case IDENTITY_ABSOLUTE:
    case IDENTITY_QUANTILE:
        return z;
    }
    __builtin_unreachable();
}

typedef struct {
    vec loss, delta;
} LossAndGradient;

/* The loss of output a against target y, and its derivative by z. `parameter` is the loss's own,
 * such as a quantile's level, and log_total is the logarithm of a softmax's total. */
INLINE LossAndGradient loss_and_gradient(Loss loss, vec z, vec a, vec y, vec parameter,
                                         vec log_total) {
    vec error = a - y, zero = splat(0), delta;
    switch (loss) {
    case SOFTMAX_CROSS_ENTROPY:
        return (LossAndGradient){y * (log_total - z), error};
    case SIGMOID_SQUARED:
        return (LossAndGradient){error * error / 2, error * multiply_add(-a, a, a)};
    case SIGMOID_CROSS_ENTROPY: {
        /* log(1 + e^-|z|) is -log of the likelier side's probability. */
        vec value = at_least(z, zero) - y * z - logarithm(at_least(a, 1 - a));
        return (LossAndGradient){value + 0 * a, error}; /* the logarithm would lose a NaN */
    }
    case IDENTITY_SQUARED:
        return (LossAndGradient){error * error / 2, error};
    case IDENTITY_ABSOLUTE:
        delta = where(error > 0, splat(1), where(error < 0, splat(-1), zero));
        return (LossAndGradient){error * delta, delta};
    case IDENTITY_QUANTILE:
        delta = where(error > 0, 1 - parameter, where(error < 0, -parameter, zero));
        return (LossAndGradient){error * delta, delta};
    case IDENTITY_POISSON:
        return (LossAndGradient){a - y * z, error};
    case IDENTITY_TWEEDIE: {
        /* Each term is a^k / k, or log(a) where k is 0, for k = 2 - power and k = 1 - power. */
        vec factor = exponential((1 - parameter) * z);
        vec first = where(parameter == 2, z, a * factor / (2 - parameter));
        vec second = where(parameter == 1, z, factor / (1 - parameter));
        return (LossAndGradient){first - y * second, error * factor};
    }
    }
    __builtin_unreachable();
}
