/* All that Cython sees: matrices, and one table of layer-sized vector primitives for each
 * instruction set and dtype. Kernels never allocate, and never check their arguments. */
#ifndef FASTFC_KERNELS_H
#define FASTFC_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { LINE_BYTES = 64, PANEL_BYTES = 256 };
/* The most units, inputs included, of a network that takes a row in each lane, and its scratch. */
enum { LANE_UNITS = 128, LANE_SCRATCH_BYTES = 14 * (LANE_UNITS + 1) * LINE_BYTES };

/* Columns are grouped in panels of PANEL_BYTES. Weights keep each panel in one piece, so that a
 * product streams through it; plain row-major storage is the case panel_step == PANEL_BYTES.
 * Rows start on a cache line, and are padded with zeros to a whole vector. Steps are in bytes.
 * Only the a of multiply may be without alignment and padding. */
typedef struct {
    char *data;
    ptrdiff_t rows, columns, row_step, panel_step;
} View;

/* The rows of a matrix that a kernel works on. */
typedef struct {
    ptrdiff_t first, count;
} Span;

/* The non-zeros of one row. */
typedef struct {
    int32_t *index;
    char *values;
    ptrdiff_t count;
} SparseRow;

/* Values whose 32-bit draw is below the threshold become zero, and the others gain. Rows are
 * numbered from first_row. */
typedef struct {
    double gain;
    uint32_t threshold, seed, first_row;
} Dropout;

/* One step of an optimizer. Moments and sums have the layout of the parameters. */
typedef struct {
    int kind;
    bool nesterov;
    double beta1, beta2; /* beta1 is also the momentum */
    double rate, epsilon;
    double penalty; /* the gradient gains penalty * weight */
    double keep;    /* the share of a weight that decoupled decay leaves */
    char *parameters, *first, *second;
    char *sums; /* gradients of the batch's earlier rows, cleared on use; or NULL */
} Optimizer;

/* The last layer: from the scores scale * scores + bias to outputs or, if there are targets, to
 * each row's loss and gain times its deltas. */
typedef struct {
    int loss;
    double scale, gain;
    const View *scores, *bias, *targets, *to;
    const View *parameter; /* the loss's own: one row, with a value for each output */
    double *losses;
} OutputLayer;

typedef struct {
    ptrdiff_t item_bytes, strip_columns;
    /* Names in capitals, then NULL. A kernel knows each by its position. */
    const char *const *activations, *const *losses, *const *optimizers;

    /* rows.h and dropout.h */
    void (*pack)(const View *to, Span rows, const char *from, const int64_t *order);
    void (*pack_inputs)(const View *to, Span rows, const char *from, const int64_t *order,
                        const Dropout *d, double *norms);
    double (*pack_sparse)(SparseRow *x, char *to, const Dropout *d, ptrdiff_t row,
                          ptrdiff_t first_column);
    bool (*unpack)(const View *from, Span rows, char *to);
    bool (*within)(const char *values, ptrdiff_t count, double low, double high);
    bool (*starts_finite)(const View *m, Span rows);
    void (*dropout)(const View *m, Span rows, const Dropout *d);
    void (*compress)(SparseRow *to, const View *m, ptrdiff_t row);
    double (*squared_norm)(const View *m, ptrdiff_t row);
    void (*rescale)(const View *m, ptrdiff_t row, double factor);
    void (*add_row)(const View *to, const View *m, ptrdiff_t row, double factor);

    /* activations.h, and output_layer.h over losses.h */
    void (*activate)(int activation, const View *z, const View *slope, Span rows,
                     const View *bias, double scale);
    void (*multiply_by_slope)(const View *delta, const View *slope, Span rows, double scale);
    void (*secant)(const View *slope, const View *z, const View *a, const View *z0, const View *a0,
                   Span rows);
    void (*output_layer)(const OutputLayer *o, Span rows);
    void (*output_layer_row)(const OutputLayer *o, ptrdiff_t row); /* rounds differently */

    /* products.h (over tiles.h, masked_products.h and optimizers.h), dot_products.h and
     * transpose.h */
    void (*multiply)(const View *c, const View *a, const View *b, Span rows, bool add);
    void (*add_outer)(const View *c, const View *a, const View *b, Span rows);
    void (*dots)(const View *c, const View *a, const View *b, Span rows);
    void (*transpose)(const View *to, const View *from);
    void (*optimizer_step)(const View *c, const View *a, const View *b, Span rows,
                           const Optimizer *optimizer);

    /* single_row.h */
    void (*update_and_multiply)(const View *z, const View *a, const View *w,
                                const View *delta, ptrdiff_t row);
    void (*strip_dots)(const View *strips, const char *delta, const View *w, const SparseRow *only);
    void (*sum_strips)(char *delta, const View *strips, const char *slope, double scale,
                         const SparseRow *only);
    void (*sparse_multiply)(char *z, const SparseRow *a, const View *w, bool transposed, bool add);
    void (*sparse_add_outer)(char *delta, const SparseRow *a, const View *w, bool transposed);

    /* encoding.h */
    void (*scale_numbers)(char *inputs, char *standard, char *raw, const View *settings,
                          double knee);
    void (*fill_bins)(char *inputs, const char *standard, const int64_t *columns,
                      const View *settings);
    void (*apply_gains)(char *to, const double *inputs, const double *removed, const double *gains,
                        ptrdiff_t count);

    /* Runs multiply-adds on registers alone, and returns the flops done: the core's peak. */
    double (*multiply_adds)(ptrdiff_t rounds);
} Kernels;

/* Asks for bytes to be brought into cache. The processor follows a longer run by itself. */
static inline void prefetch(const char *start, ptrdiff_t size) {
    enum { MOST_BYTES = 8192 };
    for (ptrdiff_t at = 0; at < size && at < MOST_BYTES; at += LINE_BYTES)
        __builtin_prefetch(start + at, 0, 3);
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
