# Aligned memory for matrices.

include "views.pxi"


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit * unit


cdef inline size_t whole_lines(size_t size) noexcept nogil:
    return (size + LINE_BYTES - 1) // LINE_BYTES * LINE_BYTES


cdef struct Arena:
    # Hands out aligned pieces of one buffer. A dry run from address 0 finds the size to allocate.
    size_t next
    Py_ssize_t item_bytes


cdef inline char *allocate(Arena *arena, Py_ssize_t size) noexcept nogil:
    cdef size_t start = arena.next
    arena.next += whole_lines(size)
    return <char *>start


cdef inline View allocate_rows(Arena *arena, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef size_t step = whole_lines(columns * arena.item_bytes)
    if step % (8 * LINE_BYTES) == 0:
        step += LINE_BYTES  # or a column would crowd into a few cache sets
    return View(allocate(arena, rows * step), rows, columns, step, PANEL_BYTES)


cdef inline View allocate_panels(Arena *arena, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t width = whole_lines(columns * arena.item_bytes)
    cdef Py_ssize_t step = min(width, <Py_ssize_t>PANEL_BYTES)
    cdef Py_ssize_t panel_step = (rows | 1) * step  # odd, for the same reason
    cdef char *data = allocate(arena, round_up(width, step) // step * panel_step)
    return View(data, rows, columns, step, panel_step)


cdef inline char *address(cnp.ndarray array) noexcept:
    return <char *>cnp.PyArray_DATA(array)


cdef cnp.ndarray aligned(Py_ssize_t size, cnp.dtype dtype):
    """Return a flat array of `size` zero bytes that starts on a cache line."""
    cdef cnp.npy_intp room = size + LINE_BYTES
    return piece(cnp.PyArray_ZEROS(1, &room, cnp.NPY_UINT8, False), 0, size, dtype)


cdef inline cnp.ndarray unset(Py_ssize_t size, cnp.dtype dtype):
    """`aligned`, for memory that is written before it is read."""
    cdef cnp.npy_intp room = size + LINE_BYTES
    return piece(cnp.PyArray_EMPTY(1, &room, cnp.NPY_UINT8, False), 0, size, dtype)


cdef cnp.ndarray piece(cnp.ndarray raw, Py_ssize_t start, Py_ssize_t size, cnp.dtype dtype):
    """View `size` bytes of `raw`, from `start` bytes after its first whole cache line."""
    cdef cnp.npy_intp count = size // dtype.itemsize
    cdef char *data = <char *>round_up(<size_t>address(raw), LINE_BYTES) + start
    cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(1, &count, dtype.type_num, data)
    cnp.set_array_base(view, raw)
    return view
