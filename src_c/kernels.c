/* One table of kernels. The build compiles this once for each instruction set and dtype, with
 * -DKERNELS naming the table and -DREAL_BYTES=8 or 4. Each header builds on those before it. */
#include "simd.h"

#include "maths.h"
#include "tiles.h"

#include "dots.h"

#include "activations.h"
#include "losses.h"
#include "rows.h"
#include "rules.h"
#include "sweeps.h"

#include "zeros.h"

#include "products.h"

const Kernels KERNELS = {
    .item_bytes = REAL_BYTES,
    .strip_columns = STRIP_VECTORS * LANES,
    .stage = stage,
    .unstage = unstage,
    .drop = drop,
    .compress = compress,
    .square = square,
    .rescale = rescale,
    .add_row = add_row,
    .activate = activate,
    .chain = chain,
    .finish = finish,
    .finish_row = finish_row,
    .multiply = multiply,
    .add_outer = add_outer,
    .dots = dots,
    .transpose = transpose,
    .descend = descend,
    .update_and_multiply = update_and_multiply,
    .strip_dots = strip_dots,
    .chain_strips = chain_strips,
    .sparse_multiply = sparse_multiply,
    .sparse_add_outer = sparse_add_outer,
    .multiply_adds = multiply_adds,
};
