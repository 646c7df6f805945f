# Views of matrices, and aligned memory for them.


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t unit) noexcept nogil:
    return (size + unit - 1) // unit * unit


cdef inline char *row_of(View *m, Py_ssize_t row) noexcept nogil:
    return m.data + row * m.row_step


cdef inline View some_rows(View m, Span rows) noexcept nogil:
    return View(row_of(&m, rows.first), rows.count, m.columns, m.row_step, m.panel_step)


cdef inline View some_columns(View m, Span columns, Py_ssize_t item_bytes) noexcept nogil:
    cdef Py_ssize_t offset = columns.first * item_bytes
    offset = offset // PANEL_BYTES * m.panel_step + offset % PANEL_BYTES
    return View(m.data + offset, m.rows, columns.count, m.row_step, m.panel_step)


cdef inline View rebased(View m, char *old_base, char *new_base) noexcept nogil:
    """The same place in another buffer of the same layout."""
    m.data = new_base + (m.data - old_base)
    return m


cdef struct Arena:
    # Hands out aligned pieces of one buffer. A dry run from address 0 finds the size to allocate.
    size_t next
    Py_ssize_t item_bytes


cdef inline char *allocate(Arena *arena, Py_ssize_t size) noexcept nogil:
    arena.next += round_up(size, LINE_BYTES)
    return <char *>(arena.next - round_up(size, LINE_BYTES))


cdef inline View allocate_rows(Arena *arena, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t step = round_up(columns * arena.item_bytes, LINE_BYTES)
    if step % (8 * LINE_BYTES) == 0:
        step += LINE_BYTES  # or a column would crowd into a few cache sets
    return View(allocate(arena, rows * step), rows, columns, step, PANEL_BYTES)


cdef inline View allocate_panels(Arena *arena, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    cdef Py_ssize_t width = round_up(columns * arena.item_bytes, LINE_BYTES)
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


cdef cnp.ndarray piece(cnp.ndarray raw, Py_ssize_t start, Py_ssize_t size, cnp.dtype dtype):
    """View `size` bytes of `raw`, from `start` bytes after its first whole cache line."""
    cdef cnp.npy_intp count = size // dtype.itemsize
    cdef char *data = <char *>round_up(<size_t>address(raw), LINE_BYTES) + start
    cdef cnp.ndarray view = cnp.PyArray_SimpleNewFromData(1, &count, dtype.type_num, data)
    cnp.set_array_base(view, raw)
    return view
