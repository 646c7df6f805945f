/* One table of kernels. The build compiles this once for each instruction set and dtype, with
 * -DKERNELS naming the table and -DREAL_BYTES=8 or 4. Each header builds on those before it. */
#include "simd.h"

#include "maths.h"

#include "activations.h"
#include "losses.h"
#include "rows.h"
#include "rules.h"
#include "sweeps.h"

#include "products.h"

#include "dots.h"

const Kernels KERNELS = {
    .item_bytes = REAL_BYTES,
    .stage = stage,
    .unstage = unstage,
    .drop = drop,
    .compress = compress,
    .square = square,
    .rescale = rescale,
    .commit = commit,
    .activate = activate,
    .chain = chain,
    .respond = respond,
    .compare = compare,
    .multiply = multiply,
    .add_outer = add_outer,
    .dots = dots,
    .descend = descend,
    .update_and_multiply = update_and_multiply,
    .sparse_multiply = sparse_multiply,
    .sparse_add_outer = sparse_add_outer,
    .multiply_adds = multiply_adds,
};
