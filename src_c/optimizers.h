/* Update rules, applied to each block of a gradient as soon as it is finished. */

#define OPTIMIZERS(X, ...) X(SGD, __VA_ARGS__) X(MOMENTUM, __VA_ARGS__) X(ADAM, __VA_ARGS__)
typedef enum { OPTIMIZERS(AS_ENUMERATOR, ) } OptimizerKind;

/* An optimizer with its numbers as vectors. */
typedef struct {
    vec penalty, keep, rate, epsilon, beta1, one_minus_beta1, one_minus_beta2;
    Optimizer plain;
} OptimizerVectors;

INLINE OptimizerVectors as_vectors(const Optimizer *o) {
    return (OptimizerVectors){splat(o->penalty), splat(o->keep), splat(o->rate), splat(o->epsilon),
                              splat(o->beta1), splat(1 - o->beta1), splat(1 - o->beta2), *o};
}

/* The direction of the step for gradient g. Adam's bias corrections come in rate and epsilon. */
INLINE vec direction(OptimizerKind kind, const OptimizerVectors *o, vec g, ptrdiff_t offset) {
    switch (kind) {
    case SGD:
        return g;
    case MOMENTUM: {
        vec *velocity = (vec *)(o->plain.first + offset);
        *velocity = multiply_add(o->beta1, *velocity, g);
        return o->plain.nesterov ? multiply_add(o->beta1, *velocity, g) : *velocity;
    }
    case ADAM: {
        vec *first = (vec *)(o->plain.first + offset), *second = (vec *)(o->plain.second + offset);
        vec m = multiply_add(o->one_minus_beta1, g - *first, *first);
        vec v = multiply_add(o->one_minus_beta2, multiply_add(g, g, -*second), *second);
        *first = m;
        *second = v;
        return m / (square_root(v) + o->epsilon);
    }
    }
    __builtin_unreachable();
}

/* Updates the vector `at` bytes into the parameters, whose gradient is g. */
INLINE void update_vector(OptimizerKind kind, const OptimizerVectors *o, vec g, ptrdiff_t at) {
    vec *w = (vec *)(o->plain.parameters + at), old = *w;
    if (o->plain.sums) {
        g += load(o->plain.sums + at);
        store(o->plain.sums + at, splat(0));
    }
    vec step = direction(kind, o, multiply_add(o->penalty, old, g), at);
    *w = multiply_add(-o->rate, step, o->keep * old);
}

INLINE void apply_update_as(OptimizerKind kind, const OptimizerVectors o, const View block,
                            const View gradient) {
    ptrdiff_t first = block.data - o.plain.parameters, vectors = vectors_in(block.columns);
    for (ptrdiff_t i = 0; i < block.rows; i++) {
        for (ptrdiff_t j = 0; j < vectors; j++) {
            ptrdiff_t at = first + i * block.row_step + offset_of(j, block.panel_step);
            update_vector(kind, &o, vectors_of(&gradient, i)[j], at);
        }
    }
}

/* Updates a block of the parameters, given its gradient. */
NOINLINE void apply_update(const Optimizer *optimizer, const View *block, const View *gradient) {
    OptimizerVectors o = as_vectors(optimizer);
    WITH_NAME(apply_update_as, optimizer->kind, OPTIMIZERS, o, *block, *gradient)
}
