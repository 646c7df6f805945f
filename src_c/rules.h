/* Update rules, applied to each block of a gradient as soon as it is finished. */

/* In the order of OPTIMIZERS in fastfc/engine/options.py. */
enum { SGD, MOMENTUM, ADAM, OPTIMIZERS };

/* A rule with its numbers as vectors. */
typedef struct {
    vec penalty, keep, rate, epsilon, beta1, rest1, rest2;
    Rule rule;
} Descent;

INLINE Descent start_descent(const Rule *r) {
    return (Descent){splat(r->penalty), splat(r->keep),      splat(r->rate),      splat(r->epsilon),
                     splat(r->beta1),   splat(1 - r->beta1), splat(1 - r->beta2), *r};
}

/* The direction of the step for gradient g. Adam's bias corrections come in rate and epsilon. */
INLINE vec direction(int optimizer, const Descent *d, vec g, ptrdiff_t offset) {
    if (optimizer == SGD) return g;
    vec *first = (vec *)(d->rule.first + offset);
    if (optimizer == MOMENTUM) {
        *first = multiply_add(d->beta1, *first, g);
        return d->rule.nesterov ? multiply_add(d->beta1, *first, g) : *first;
    }
    vec *second = (vec *)(d->rule.second + offset);
    vec m = *first = multiply_add(d->rest1, g - *first, *first);
    vec v = *second = multiply_add(d->rest2, multiply_add(g, g, -*second), *second);
    return m / (square_root(v) + d->epsilon);
}

INLINE void follow_as(int number, const Descent d, const Matrix block, const Matrix gradient) {
    ptrdiff_t first = block.data - d.rule.parameters, vectors = vectors_in(block.columns);
    for (ptrdiff_t i = 0; i < block.rows; i++) {
        for (ptrdiff_t j = 0; j < vectors; j++) {
            ptrdiff_t at = first + i * block.row_step + offset_of(j, block.panel_step);
            vec *w = (vec *)(d.rule.parameters + at), old = *w, g = vectors_of(&gradient, i)[j];
            if (d.rule.sums) {
                g += load(d.rule.sums + at);
                store(d.rule.sums + at, splat(0));
            }
            vec step = direction(number - 1, &d, multiply_add(d.penalty, old, g), at);
            *w = multiply_add(-d.rate, step, d.keep * old);
        }
    }
}

/* Updates a block of the parameters, given its gradient. */
NOINLINE void follow(const Rule *rule, const Matrix *block, const Matrix *gradient) {
    WITH_CONSTANT(follow_as, rule->optimizer + 1, OPTIMIZERS, start_descent(rule), *block, *gradient)
}
