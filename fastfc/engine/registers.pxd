# The declarations of src_c/registers.h and the headers under it, which describe them.

from libc.stdint cimport int64_t

from .kernels cimport Dropout, Optimizer, OutputLayer, SparseRow, View


cdef extern from "registers.h" nogil:
    enum:
        LANES
        REAL_BYTES
        VECTOR_BYTES
        STRIP_VECTORS
        FUSED_VECTORS
        LANE_GROUPS

    ctypedef double real  # or float

    ctypedef struct vec:
        pass

    ctypedef struct Strip:
        pass

    ctypedef struct OptimizerVectors:
        pass

    ctypedef struct RowProducts:
        real own, other

    void BY_STRIPS(...)  # (function, columns, most, *rest) calls function(vectors, at, *rest)
    RowProducts pack_row(char *, char *, char *, char *, Py_ssize_t, Dropout *, Py_ssize_t)
    void copy_row(char *, char *, char *, Py_ssize_t)
    double pack_sparse(SparseRow *, char *, Dropout *, Py_ssize_t, Py_ssize_t)
    void scale_row(char *, Py_ssize_t, double)

    void clear_strip(int, Strip *)
    void set_strip(Strip *, vec)
    void load_strip(int, Strip *, char *)
    void store_strip(int, Strip *, char *)
    void multiply_strip(int, Strip *, char *, double)
    void add_strip(int, Strip *, char *, double)
    vec zero()
    double total_of(vec)
    vec add_squares(int, Strip *, vec)
    void add_products(int, Strip *, char *, View *, size_t, Py_ssize_t)
    void add_sparse_products(int, Strip *, SparseRow *, View *, size_t)
    void add_sparse_outer(int, View *, SparseRow *, char *, size_t)
    void update_and_add_products(int, Strip *, char *, View *, char *, char *, size_t)
    vec update_and_dot(int, char *, Strip *, View *, Strip *, char *, size_t)
    void dot_active(int, char *, char *, View *, SparseRow *, size_t)
    char *spread_strip(int, Strip *, char *, Strip *)
    void list_nonzeros(int, SparseRow *, Strip *, size_t)
    void activate_strip(int, Strip *, Strip *, double, int, char *, Py_ssize_t)
    double output_strip(OutputLayer *, Strip *, Strip *, char *)

    OptimizerVectors as_vectors(const Optimizer *)
    OptimizerVectors for_biases(OptimizerVectors)
    vec *group_of(vec *, int)
    void load_unit(int, Strip *, vec *)
    void store_unit(int, Strip *, vec *)
    void multiply_unit(int, Strip *, vec *)
    void fill_strip(int, Strip *, real)
    void gather_columns(vec *, char *, Py_ssize_t, int64_t *, Py_ssize_t)
    vec gather_weights(double *, int64_t *, Py_ssize_t)
    void add_units(int, Strip *, vec *, char *, Py_ssize_t, Py_ssize_t)
    void activate_unit(int, Strip *, int, vec *)
    vec output_lanes(OutputLayer *, vec *, vec *, vec *, vec *, vec *, vec, vec)
    void broadcast_row(vec *, View *)
    void step_row(int, OptimizerVectors *, Py_ssize_t, Strip *, vec *, Py_ssize_t)
