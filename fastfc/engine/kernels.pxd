# The declarations of src_c/kernels.h and src_c/team.h, which describe them.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t


cdef extern from "kernels.h" nogil:
    ctypedef bint boolean "bool"

    enum:
        LINE_BYTES
        PANEL_BYTES

    ctypedef struct Matrix:
        char *data
        Py_ssize_t rows, columns, row_step, panel_step

    ctypedef struct Span:
        Py_ssize_t first, count

    ctypedef struct Sparse:
        int32_t *index
        char *values
        Py_ssize_t count

    ctypedef struct Rule:
        int optimizer
        boolean nesterov
        double beta1, beta2, rate, epsilon, penalty, keep
        char *parameters
        char *first
        char *second
        char *sums

    ctypedef struct Finish:
        int head
        double quantile, scale, gain
        Matrix *scores
        Matrix *bias
        Matrix *targets
        Matrix *to
        double *losses

    ctypedef struct Kernels:
        Py_ssize_t item_bytes, strip_columns
        void stage(Matrix *, Span, const char *, const int64_t *) nogil
        boolean unstage(Matrix *, Span, char *) nogil
        void drop(Matrix *, Span, int32_t *, uint32_t, uint32_t, double) nogil
        void compress(Sparse *, Matrix *, Py_ssize_t) nogil
        double square(Matrix *, Py_ssize_t) nogil
        void rescale(Matrix *, Span, double) nogil
        void add_row(Matrix *, Matrix *, Py_ssize_t, double) nogil
        void activate(int, Matrix *, Matrix *, Span, Matrix *, double) nogil
        void chain(Matrix *, Matrix *, Span, double) nogil
        void finish(Finish *, Span) nogil
        void finish_row(Finish *, Py_ssize_t) nogil
        void multiply(Matrix *, Matrix *, Matrix *, Span, boolean) nogil
        void add_outer(Matrix *, Matrix *, Matrix *, Span) nogil
        void dots(Matrix *, Matrix *, Matrix *, Span) nogil
        void transpose(Matrix *, Matrix *) nogil
        void descend(Matrix *, Matrix *, Matrix *, Span, Rule *) nogil
        void update_and_multiply(Matrix *, Matrix *, Matrix *, Matrix *, Py_ssize_t) nogil
        void strip_dots(Matrix *, char *, Matrix *, Sparse *) nogil
        void chain_strips(char *, Matrix *, char *, double, Sparse *) nogil
        void sparse_multiply(char *, Sparse *, Matrix *, boolean) nogil
        void sparse_add_outer(char *, Sparse *, Matrix *, boolean) nogil
        double multiply_adds(Py_ssize_t) nogil

    void fetch(const char *start, Py_ssize_t size)
    const char *supported_isa(int rank)
    const Kernels *find_kernels(int rank, Py_ssize_t item_bytes)
    uint64_t flush_subnormals()
    void restore_float_mode(uint64_t mode)


cdef extern from "team.h" nogil:
    ctypedef struct Team:
        pass

    ctypedef void (*Task)(void *context, int part, int parts) noexcept nogil

    Team *team_new(int size)
    void team_free(Team *team)
    void team_run(Team *team, Task task, void *context)
    void team_serve(Team *team, int part)
    void team_dismiss(Team *team)
