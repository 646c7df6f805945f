/* Update rules, applied to a tile of weights as soon as its gradient is finished. */

/* In the order of OPTIMIZERS in fastfc/engine/options.py. */
enum { SGD, MOMENTUM, ADAM, OPTIMIZERS };

/* The direction of the step for gradient g. Adam's bias corrections come in rate and epsilon. */
INLINE vec direction(int optimizer, const Rule *r, vec g, ptrdiff_t offset) {
    if (optimizer == SGD) return g;
    vec *first = (vec *)(r->first + offset), beta1 = splat(r->beta1);
    if (optimizer == MOMENTUM) {
        *first = multiply_add(beta1, *first, g);
        return r->nesterov ? multiply_add(beta1, *first, g) : *first;
    }
    vec *second = (vec *)(r->second + offset);
    vec m = *first = multiply_add(beta1, *first, (real)(1 - r->beta1) * g);
    vec v = *second = multiply_add(splat(r->beta2), *second, (real)(1 - r->beta2) * g * g);
    return m / (square_root(v) + (real)r->epsilon);
}

INLINE void follow_as(int number, const Rule r, char *weights, ptrdiff_t row_step,
                      const vec *gradient, int stride, int rows, int vectors) {
    for (int i = 0; i < rows; i++) {
        for (int j = 0; j < vectors; j++) {
            vec *w = (vec *)(weights + i * row_step) + j, g = gradient[i * stride + j], old = *w;
            ptrdiff_t offset = (char *)w - r.parameters;
            if (r.sums) {
                g += load(r.sums + offset);
                store(r.sums + offset, splat(0));
            }
            g = multiply_add(splat(r.penalty), old, (real)r.scale * g);
            *w = multiply_add(splat(-r.rate), direction(number - 1, &r, g, offset), (real)r.keep * old);
        }
    }
}

INLINE void follow(const Rule *rule, char *weights, ptrdiff_t row_step, const vec *gradient,
                   int stride, int rows, int vectors) {
    WITH_CONSTANT(follow_as, rule->optimizer + 1, OPTIMIZERS, *rule, weights, row_step, gradient,
                  stride, rows, vectors)
}
