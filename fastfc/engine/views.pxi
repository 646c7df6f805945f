# Parts of matrices.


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
    m.data = <char *>(<size_t>m.data - <size_t>old_base + <size_t>new_base)
    return m
