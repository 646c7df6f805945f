# A column to its distinct values, and each row's position among them.
# Where nearly all of many texts differ, the few that come again are simply kept again.

cdef int64_t EXACT_INTEGERS = (<int64_t>1) << 53  # float64 holds every integer up to this

# The Arrow C stream interface, through which pandas, Polars and Arrow all lend their text.
cdef struct ArrowSchema:
    const char *format
    const char *name
    const char *metadata
    int64_t flags, n_children
    ArrowSchema **children
    ArrowSchema *dictionary
    void (*release)(ArrowSchema *) noexcept
    void *private_data

cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const void **buffers
    ArrowArray **children
    ArrowArray *dictionary
    void (*release)(ArrowArray *) noexcept
    void *private_data

cdef struct ArrowStream:
    int (*get_schema)(ArrowStream *, ArrowSchema *) noexcept
    int (*get_next)(ArrowStream *, ArrowArray *) noexcept
    const char *(*get_last_error)(ArrowStream *) noexcept
    void (*release)(ArrowStream *) noexcept
    void *private_data

cdef struct ArrowView:
    int32_t size
    char prefix[4]  # a text of up to INLINE_BYTES starts here, and runs on over the next fields
    int32_t buffer, offset

cdef enum:
    INLINE_BYTES = 12

cdef enum TextLayout:
    OFFSETS_32
    OFFSETS_64
    VIEWS


def factorize(list values):
    """Return the distinct objects in order of appearance, and each value's position in them."""
    cdef dict seen = {}
    cdef Py_ssize_t[::1] codes = np.empty(len(values), np.intp)
    for i in range(codes.shape[0]):
        value = values[i]
        if isinstance(value, float) and value != value:
            value = None  # each NaN object would count as a value of its own
        code = seen.get(value)
        if code is None:
            code = seen[value] = len(seen)
        codes[i] = code
    return list(seen), codes.base


def factorize_texts(list values):
    """Return the distinct texts, and each value's position in them: -1 for what is no text."""
    cdef Texts texts = Texts()
    cdef Py_ssize_t[::1] codes = np.empty(len(values), np.intp)
    cdef Text text
    cdef bytes encoded
    for i in range(codes.shape[0]):
        value = values[i]
        if type(value) is not str and type(value) is not np.str_:
            codes[i] = -1
            continue
        try:
            text.data = PyUnicode_AsUTF8AndSize(value, &text.size)
        except UnicodeEncodeError:
            encoded = value.encode("utf-8", "surrogatepass")
            text = Text(encoded, len(encoded))
        codes[i] = texts.add_cell(text, i)
    return texts, codes.base


def plain_numbers(list values):
    """Return floats, integers and None as float64, or None if that would not hold them all."""
    cdef double[::1] out = np.empty(len(values))
    for i in range(out.shape[0]):
        value = values[i]
        if value is None:
            out[i] = NAN
        elif isinstance(value, float) or (type(value) is int and abs(value) <= EXACT_INTEGERS):
            out[i] = value
        else:
            return None
    return out.base


def factorize_arrow(column):
    """Return the distinct texts of an Arrow column, and each row's position in them, or -1."""
    capsule = column.__arrow_c_stream__()
    cdef ArrowStream *stream = <ArrowStream *>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef TextLayout layout = text_layout(stream)
    cdef Texts texts = Texts()
    cdef cnp.ndarray codes = np.empty(len(column), np.intp)
    cdef ArrowArray chunk
    cdef Py_ssize_t done = 0
    while done < len(codes):
        if stream.get_next(stream, &chunk) or chunk.release == NULL:
            raise ValueError("an Arrow column ended before its last row")
        try:
            if chunk.length > len(codes) - done:
                raise ValueError("an Arrow column has more rows than it says")
            factorize_chunk(texts, &chunk, layout, <Py_ssize_t *>cnp.PyArray_DATA(codes), done)
            done += chunk.length
        finally:
            chunk.release(&chunk)
    return texts, codes


cdef TextLayout text_layout(ArrowStream *stream) except *:
    cdef ArrowSchema schema
    if stream.get_schema(stream, &schema):
        raise ValueError("an Arrow column has no type")
    try:
        if strcmp(schema.format, "u") == 0:
            return OFFSETS_32
        if strcmp(schema.format, "U") == 0:
            return OFFSETS_64
        if strcmp(schema.format, "vu") == 0:
            return VIEWS
        raise TypeError("an Arrow column does not hold text")
    finally:
        schema.release(&schema)


cdef int factorize_chunk(
    Texts texts, const ArrowArray *chunk, TextLayout layout, Py_ssize_t *codes, Py_ssize_t first
) except -1:
    cdef const uint8_t *present = <const uint8_t *>chunk.buffers[0] if chunk.null_count else NULL
    cdef Py_ssize_t i, row
    for i in range(chunk.length):
        row = chunk.offset + i
        if present != NULL and not present[row // 8] >> (row % 8) & 1:
            codes[first + i] = -1
        else:
            codes[first + i] = texts.add_cell(arrow_text(chunk.buffers, layout, row), first + i)
    return 0


cdef inline Text arrow_text(const void **buffers, TextLayout layout, Py_ssize_t row) noexcept:
    cdef const int32_t *narrow
    cdef const int64_t *wide
    cdef const ArrowView *view
    if layout == OFFSETS_32:
        narrow = <const int32_t *>buffers[1] + row
        return Text(<const char *>buffers[2] + narrow[0], narrow[1] - narrow[0])
    if layout == OFFSETS_64:
        wide = <const int64_t *>buffers[1] + row
        return Text(<const char *>buffers[2] + wide[0], wide[1] - wide[0])
    view = <const ArrowView *>buffers[1] + row
    if view.size <= INLINE_BYTES:
        return Text(<const char *>view + sizeof(int32_t), view.size)
    return Text(<const char *>buffers[2 + view.buffer] + view.offset, view.size)
