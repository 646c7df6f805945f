# The state of a pass through a network.

# How a layer takes per-sample SGD steps. All give the same weights, up to rounding.
cdef enum Method:
    DIRECT   # the update is applied at once
    FUSED    # it is applied in the same pass over the weights as the next sample's product
    # A first layer knows its inputs in advance, and can correct products that missed an update.
    LATE     # it is applied with the product after next (whole steps only)
    BLOCKED  # it waits for the end of the block

cdef struct Layer:
    View stored                 # all the weights
    View weights, bias          # the weights of the inputs that are not looked up
    bint transposed             # weights are (outputs, inputs), because the outputs are few
    View input, input_delta     # the layer below's output and delta; a row for each sample
    View output, slope, delta
    View strips                 # a single row's backward product, in parts
    View transposed_copy        # weights^T for a large batch's backward product, if it has rows
    bint skips                  # inputs that are zero are skipped
    SparseRow active            # the other inputs of the latest row
    Py_ssize_t work             # multiply-adds in one row's product, if threads can share them
    Method method
    Span pending                # rows s whose input[s]^T delta[s] is still to be added

cdef struct Source:
    # The caller's rows: a dense block of `width` columns and, if there are starts, CSR rows of the
    # other columns, with at most `longest` values each.
    char *dense
    char *values
    int32_t *index
    int64_t *starts
    Py_ssize_t rows, width, longest

cdef struct Net:
    const Kernels *kernels
    Pool *pool                  # to spread single layers over, or NULL
    Layer *layers
    Layer *last
    int activation
    OutputLayer output_layer
    double scale                # the true weights are scale * weights: decay is one multiplication
    Source source
    char *targets               # the caller's, or NULL
    Dropout dropout, hidden_dropout
    Optimizer optimizer

    bint backpropagates, clips
    bint single                 # rows go through one at a time
    bint whole_steps            # scratch is laid out for whole_step.pxi
    Py_ssize_t capacity         # rows of scratch
    View target
    View gram                   # the Gram matrix of the first layer's inputs: input[t] . input[s]
    double *input_norms         # the squared norm of each row's inputs, for the clip
    char *zeros                 # a row of the first layer's deltas, for when none is pending

    SparseRow *look_ups         # of each row, or NULL
    View table                  # the first layer's weights for the columns that are looked up
    bint copies_look_ups        # to drop from them, or to measure them
    View look_up_values         # those copies

cdef struct Sample:
    # A row of scratch, as whole_step.pxi wants it: the places of all that the first layer has.
    Py_ssize_t row
    char *input
    char *target
    char *sums
    char *delta
    char *gram
    double *norm
    SparseRow *look_ups
    char *look_up_values
    Span pending                # the layer's, after this sample
    Sample *previous            # they form a ring
    Sample *next

cdef struct Loop
ctypedef void (*Steps)(Loop *loop, Py_ssize_t steps) noexcept nogil
ctypedef void (*Piece)(Loop *loop, const Optimizer *optimizer) noexcept nogil

cdef struct Loop:
    Net net
    Pool *pool
    Py_ssize_t split_rows_from  # rows that are worth sharing out; fewer share out each layer
    Py_ssize_t batch_size
    double clip
    double *weights             # of the caller's rows, or NULL

    # For per-sample SGD.
    bint per_sample
    bint large_table            # its rows are worth prefetching
    double weight               # of the sample in hand
    double next_scale           # of the weights, after that sample
    Steps whole_steps           # for a small network, or NULL
    Sample *samples             # one for each row of its scratch
    Sample *sample              # the next of those
    char *previous_delta        # the first layer's
    double bias_factor          # on the deltas that the biases have yet to take

    # For batches.
    char *sums                  # of an unfinished batch's gradients, laid out as the parameters
    Optimizer adder             # adds gradients to the sums: SGD on them, at a rate of -1
    View ones                   # the biases' input
    Piece piece_in_lanes        # for a tiny network, or NULL
    char *lanes                 # its scratch

    int64_t *order              # the rows to visit, in epochs of epoch_rows
    Py_ssize_t epoch_rows, left_in_epoch, position, rows_before, rows_in_batch
    Span packed                 # the positions in the order that scratch holds
    Span rows                   # the rows of scratch in hand

    # For each step; see schedule.py.
    double *rate
    double *scale
    double *penalty
    double *keep
    double *epsilon
    double *squared_norms       # to receive |W|^2 before each step, or NULL
    Py_ssize_t step, steps
    double loss
