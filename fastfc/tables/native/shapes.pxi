# A text's shape is the text with 1 for each digit, except that a first digit of 0 stays.
# A million numbers or dates have few shapes, and those of one shape are read in the same way.

cpdef enum:
    SHAPE_BYTES = 80  # a longer text is no number or date, and has the shape "long text"

cdef enum:
    EXACT_DIGITS = 15  # so many digits, and their power of ten, are exact in float64


cdef inline bint is_digit(char c) noexcept:
    return <uint8_t>(c - c"0") < 10


def find_shapes(Texts texts):
    """Return the distinct shapes of some texts, and each text's position in them."""
    cdef Texts shapes = Texts()
    cdef Py_ssize_t[::1] codes = np.empty(texts.count, np.intp)
    cdef char shape[SHAPE_BYTES]
    cdef Text text
    cdef Py_ssize_t i, at
    for i in range(texts.count):
        text = texts.at(i)
        if text.size > SHAPE_BYTES:
            codes[i] = shapes.add(Text("long text", 9))
            continue
        for at in range(text.size):
            shape[at] = c"1" if is_digit(text.data[at]) else text.data[at]
        for at in range(text.size):
            if is_digit(text.data[at]):
                shape[at] = c"0" if text.data[at] == c"0" else c"1"
                break
        codes[i] = shapes.add(Text(&shape[0], text.size))
    return list(shapes), codes.base


def read_numbers(Texts texts, const Py_ssize_t[::1] shapes, list templates):
    """Return each text's number, by the template of its shape, or NaN where that is None.

    A template has a byte for each of the text's: "1" takes a digit, a space takes nothing, and any
    other stands for itself. What it makes is a number as Python writes them.
    """
    cdef double[::1] out = np.empty(texts.count)
    cdef bytes template
    for i in range(texts.count):
        template = templates[shapes[i]]
        if template is None:
            out[i] = NAN
        elif len(template) != texts.at(i).size or len(template) > SHAPE_BYTES:
            raise ValueError("a template does not fit its text")
        else:
            out[i] = read_number(texts.at(i), template)
    return out.base


cdef double read_number(Text text, const char *template) except? -1:
    cdef char plain[SHAPE_BYTES + 1]
    cdef Py_ssize_t at, size = 0, digits = 0
    cdef uint64_t whole = 0, divisor = 1, step = 1
    cdef bint has_exponent = False
    for at in range(text.size):
        if template[at] == c"1":
            plain[size] = text.data[at]
            whole = 10 * whole + (text.data[at] - c"0")
            divisor *= step
            digits += 1
        elif template[at] == c" ":
            continue
        else:
            plain[size] = template[at]
            step = 10 if template[at] == c"." else step
            has_exponent |= template[at] == c"e"
        size += 1
    plain[size] = 0
    if digits > EXACT_DIGITS or has_exponent:
        return PyOS_string_to_double(plain, NULL, NULL)
    return (-1.0 if plain[0] == c"-" else 1.0) * <double>whole / <double>divisor


def read_fields(
    Texts texts,
    const Py_ssize_t[::1] shapes,
    const int32_t[:, ::1] constants,
    const Py_ssize_t[::1] starts,
    const int32_t[:, ::1] digits,
):
    """Return the fields of each text, such as a date's year and month, with a row for each field.

    A text of shape s starts from `constants[s]`. Each of `digits[starts[s]:starts[s + 1]]` is a
    (byte, field, weight), and adds the digit at that byte, times the weight, to that field.
    """
    cdef Py_ssize_t i, k, shape, fields = constants.shape[1]
    cdef int32_t[:, ::1] out = np.empty((fields, texts.count), np.int32)
    cdef Text text
    for i in range(texts.count):
        text, shape = texts.at(i), shapes[i]
        for k in range(fields):
            out[k, i] = constants[shape, k]
        for k in range(starts[shape], starts[shape + 1]):
            if digits[k, 0] >= text.size:
                raise ValueError("a layout does not fit its text")
            out[digits[k, 1], i] += (text.data[digits[k, 0]] - c"0") * digits[k, 2]
    return out.base
