# The declarations of src_c/kernels.h and src_c/thread_pool.h, which describe them.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef extern from "kernels.h" nogil:
    ctypedef bint boolean "bool"

    enum:
        LINE_BYTES
        PANEL_BYTES
        LANE_UNITS
        LANE_SCRATCH_BYTES

    ctypedef struct View:
        char *data
        Py_ssize_t rows, columns, row_step, panel_step

    ctypedef struct Span:
        Py_ssize_t first, count

    ctypedef struct SparseRow:
        int32_t *index
        char *values
        Py_ssize_t count

    ctypedef struct Dropout:
        double gain
        uint32_t threshold, seed, first_row

    ctypedef struct Optimizer:
        int kind
        boolean nesterov
        double beta1, beta2, rate, epsilon, penalty, keep
        char *parameters
        char *first
        char *second
        char *sums

    ctypedef struct OutputLayer:
        int loss
        double scale, gain
        View *scores
        View *bias
        View *targets
        View *to
        View *parameter
        double *losses

    ctypedef struct Kernels:
        Py_ssize_t item_bytes, strip_columns
        const char *const *activations
        const char *const *losses
        const char *const *optimizers
        void pack(View *, Span, const char *, const int64_t *) nogil
        void pack_inputs(View *, Span, const char *, const int64_t *, Dropout *, double *) nogil
        double pack_sparse(SparseRow *, char *, Dropout *, Py_ssize_t, Py_ssize_t) nogil
        boolean unpack(View *, Span, char *) nogil
        boolean within(char *, Py_ssize_t, double, double) nogil
        boolean starts_finite(View *, Span) nogil
        void dropout(View *, Span, Dropout *) nogil
        void compress(SparseRow *, View *, Py_ssize_t) nogil
        double squared_norm(View *, Py_ssize_t) nogil
        void rescale(View *, Py_ssize_t, double) nogil
        void add_row(View *, View *, Py_ssize_t, double) nogil
        void activate(int, View *, View *, Span, View *, double) nogil
        void multiply_by_slope(View *, View *, Span, double) nogil
        void secant(View *, View *, View *, View *, View *, Span) nogil
        void output_layer(OutputLayer *, Span) nogil
        void output_layer_row(OutputLayer *, Py_ssize_t) nogil
        void multiply(View *, View *, View *, Span, boolean) nogil
        void add_outer(View *, View *, View *, Span) nogil
        void dots(View *, View *, View *, Span) nogil
        void transpose(View *, View *) nogil
        void optimizer_step(View *, View *, View *, Span, Optimizer *) nogil
        void update_and_multiply(View *, View *, View *, View *, Py_ssize_t) nogil
        void strip_dots(View *, char *, View *, SparseRow *) nogil
        void sum_strips(char *, View *, char *, double, SparseRow *) nogil
        void sparse_multiply(char *, SparseRow *, View *, boolean, boolean) nogil
        void sparse_add_outer(char *, SparseRow *, View *, boolean) nogil
        void scale_numbers(char *, char *, char *, View *, double) nogil
        void fill_bins(char *, char *, const int64_t *, View *) nogil
        void apply_gains(char *, double *, double *, const double *, Py_ssize_t) nogil
        double multiply_adds(Py_ssize_t) nogil

    void prefetch(const char *start, Py_ssize_t size)
    const char *supported_isa(int rank)
    const Kernels *find_kernels(int rank, Py_ssize_t item_bytes)
    uint64_t flush_subnormals()
    void restore_float_mode(uint64_t mode)


cdef extern from "thread_pool.h" nogil:
    ctypedef struct Pool:
        pass

    ctypedef void (*Task)(void *context, int part, int parts) noexcept nogil

    Pool *pool_new(int size)
    void pool_free(Pool *pool)
    void pool_run(Pool *pool, Task task, void *context)
    void pool_serve(Pool *pool, int part)
    void pool_shut_down(Pool *pool)
