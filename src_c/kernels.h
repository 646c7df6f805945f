/* All that Cython sees: matrices, and one table of layer-sized vector primitives for each
 * instruction set and dtype. Kernels never allocate, and never check their arguments. */
#ifndef FASTFC_KERNELS_H
#define FASTFC_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINE_BYTES = 64, PANEL_BYTES = 256 };

/* Columns are grouped in panels of PANEL_BYTES. Weights keep each panel in one piece, so that a
 * product streams through it; plain row-major storage is the case panel_step == PANEL_BYTES.
 * Rows start on a cache line, and are padded with zeros to a whole vector. Steps are in bytes.
 * Only the a of multiply may be without alignment and padding. */
typedef struct {
    char *data;
    ptrdiff_t rows, columns, row_step, panel_step;
} Matrix;

/* The rows of a matrix that a kernel works on. */
typedef struct {
    ptrdiff_t first, count;
} Span;

/* The non-zeros of one row. */
typedef struct {
    int32_t *index;
    char *values;
    ptrdiff_t count;
} Sparse;

/* One step of an optimizer. Moments and sums have the layout of the parameters. */
typedef struct {
    int optimizer;
    bool nesterov;
    double beta1, beta2; /* beta1 is also the momentum */
    double rate, epsilon;
    double penalty; /* the gradient gains penalty * weight */
    double keep;    /* the share of a weight that decoupled decay leaves */
    char *parameters, *first, *second;
    char *sums; /* gradients of the batch's earlier rows, cleared on use; or NULL */
} Rule;

/* The last layer: from the scores scale * scores + bias to outputs or, if there are targets, to
 * each row's loss and gain times its deltas. */
typedef struct {
    int head;
    double quantile, scale, gain;
    const Matrix *scores, *bias, *targets, *to;
    double *losses;
} Finish;

typedef struct {
    ptrdiff_t item_bytes, strip_columns;

    /* rows.h */
    void (*stage)(const Matrix *to, Span rows, const char *from, const int64_t *order);
    bool (*unstage)(const Matrix *from, Span rows, char *to);
    void (*drop)(const Matrix *m, Span rows, const int32_t *index, uint32_t seed,
                 uint32_t first_row, double share);
    void (*compress)(Sparse *to, const Matrix *m, ptrdiff_t row);
    double (*square)(const Matrix *m, ptrdiff_t row);
    void (*rescale)(const Matrix *m, Span rows, double factor);
    void (*add_row)(const Matrix *to, const Matrix *m, ptrdiff_t row, double factor);

    /* activations.h and losses.h */
    void (*activate)(int activation, const Matrix *z, const Matrix *slope, Span rows,
                     const Matrix *bias, double scale);
    void (*chain)(const Matrix *delta, const Matrix *slope, Span rows, double scale);
    void (*finish)(const Finish *f, Span rows);
    void (*finish_row)(const Finish *f, ptrdiff_t row); /* sooner done, but it rounds differently */

    /* products.h (over tiles.h, zeros.h and rules.h) and dots.h */
    void (*multiply)(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, bool add);
    void (*add_outer)(const Matrix *c, const Matrix *a, const Matrix *b, Span rows);
    void (*dots)(const Matrix *c, const Matrix *a, const Matrix *b, Span rows);
    void (*transpose)(const Matrix *to, const Matrix *from);
    void (*descend)(const Matrix *c, const Matrix *a, const Matrix *b, Span rows, const Rule *rule);

    /* sweeps.h */
    void (*update_and_multiply)(const Matrix *z, const Matrix *a, const Matrix *w,
                                const Matrix *delta, ptrdiff_t row);
    void (*strip_dots)(const Matrix *strips, const char *delta, const Matrix *w, const Sparse *only);
    void (*chain_strips)(char *delta, const Matrix *strips, const char *slope, double scale,
                         const Sparse *only);
    void (*sparse_multiply)(char *z, const Sparse *a, const Matrix *w, bool transposed);
    void (*sparse_add_outer)(char *delta, const Sparse *a, const Matrix *w, bool transposed);

    /* Runs multiply-adds on registers alone, and returns the flops done: the core's peak. */
    double (*multiply_adds)(ptrdiff_t rounds);
} Kernels;

/* Asks for bytes to be brought into cache. The processor follows a longer run by itself. */
static inline void fetch(const char *start, ptrdiff_t size) {
    for (ptrdiff_t at = 0; at < size && at < 8192; at += LINE_BYTES) __builtin_prefetch(start + at, 0, 3);
    __builtin_prefetch(start + size, 0, 3);
    __asm__ volatile(""); /* or GCC takes the call for one without effect, and removes it */
}

/* dispatch.c: the names of this CPU's kernel sets, widest first, then NULL. */
const char *supported_isa(int rank);
const Kernels *find_kernels(int rank, ptrdiff_t item_bytes);

/* Treats subnormal numbers as zero in this thread, and returns the mode to restore. */
uint64_t flush_subnormals(void);
void restore_float_mode(uint64_t mode);

#endif
