/* One table of kernels. The build compiles this once for each instruction set and dtype, with
 * -DKERNELS naming the table and -DREAL_BYTES=8 or 4. Each header builds on those before it. */
#include "simd.h"

#include "maths.h"
#include "tiles.h"

#include "dot_products.h"
#include "transpose.h"

#include "activations.h"
#include "losses.h"
#include "optimizers.h"
#include "rows.h"
#include "single_row.h"

#include "masked_products.h"
#include "output_layer.h"

#include "products.h"

const Kernels KERNELS = {
    .item_bytes = REAL_BYTES,
    .strip_columns = STRIP_VECTORS * LANES,
    .activations = (const char *const[]){ACTIVATIONS(AS_TEXT, ) NULL},
    .losses = (const char *const[]){LOSSES(AS_TEXT, ) NULL},
    .optimizers = (const char *const[]){OPTIMIZERS(AS_TEXT, ) NULL},
    .pack = pack,
    .unpack = unpack,
    .starts_finite = starts_finite,
    .dropout = dropout,
    .compress = compress,
    .squared_norm = squared_norm,
    .rescale = rescale,
    .add_row = add_row,
    .activate = activate,
    .multiply_by_slope = multiply_by_slope,
    .secant = secant,
    .output_layer = output_layer,
    .output_layer_row = output_layer_row,
    .multiply = multiply,
    .add_outer = add_outer,
    .dots = dots,
    .transpose = transpose,
    .optimizer_step = optimizer_step,
    .update_and_multiply = update_and_multiply,
    .strip_dots = strip_dots,
    .sum_strips = sum_strips,
    .sparse_multiply = sparse_multiply,
    .sparse_add_outer = sparse_add_outer,
    .multiply_adds = multiply_adds,
};
