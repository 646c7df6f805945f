/* All the kernels, for one instruction set and dtype. Each header builds on those before it. */
#include "simd.h"

#include "maths.h"
#include "tiles.h"

#include "dot_products.h"
#include "transpose.h"

#include "activations.h"
#include "dropout.h"
#include "encoding.h"
#include "losses.h"
#include "optimizers.h"
#include "single_row.h"

#include "masked_products.h"
#include "output_layer.h"
#include "rows.h"

#include "products.h"
