# The choice of a kernel set, made once at import.


def supported_isas():
    """Return the names of the kernel sets that this CPU can run, widest first."""
    names = []
    while supported_isa(len(names)) != NULL:
        names.append(supported_isa(len(names)).decode())
    return names


MOST_LANE_UNITS = LANE_UNITS
ISA = os.environ.get("FASTFC_ISA") or supported_isas()[0]
if ISA not in supported_isas():
    raise ValueError(f"FASTFC_ISA is {ISA!r}, but this CPU runs only {', '.join(supported_isas())}")


cdef const Kernels *kernels_for(dtype) except NULL:
    return find_kernels(supported_isas().index(ISA), np.dtype(dtype).itemsize)


cdef object small_loops(cnp.dtype dtype):
    """Return the build of _small.pyx for this kernel set and dtype."""
    return import_module(f"fastfc.engine._small_{ISA}_float{8 * dtype.itemsize}")


cdef int position(str name, const char *const *names) except -1:
    """Return the number by which the kernels know an activation, a loss or an optimizer."""
    cdef bytes wanted = name.upper().encode()
    cdef int i = 0
    while names[i] != NULL:
        if wanted == names[i]:
            return i
        i += 1
    raise NotImplementedError(f"src_c/ has no kernel named {name.upper()}")


def multiply_adds(dtype, Py_ssize_t rounds):
    """Run multiply-adds on registers alone and return the flops done, to time the core's peak."""
    return kernels_for(dtype).multiply_adds(rounds)
