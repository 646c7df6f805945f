# A few rows of Python values to prepared rows, without the cost of an array for each column.

cdef object ABSENT = object()


cdef class RecordReader:
    """Reads the values that need no decision, and returns None at the first one that does.

    Column j goes to `places[j]` of a row. Its `codes` are a dict of texts, or None, and
    `takes_numbers` says whether a number stands for itself. Any other value is given to its
    function in `readers`, which returns a number or None.
    """

    cdef list names, codes, readers
    cdef const Py_ssize_t[::1] places
    cdef const uint8_t[::1] takes_numbers
    cdef Py_ssize_t width

    def __init__(self, names, places, takes_numbers, codes, readers, width):
        self.names, self.codes, self.readers, self.width = names, codes, readers, width
        self.places = np.array(places, np.intp)
        self.takes_numbers = np.array(takes_numbers, np.uint8)
        fits = len(names) == len(places) == len(takes_numbers) == len(codes) == len(readers)
        if not fits or not all([0 <= place < width for place in places]):
            raise ValueError("the columns do not fit the row")

    def read_records(self, records):
        """Read a sequence of dicts, or of lists or tuples with a value for each column."""
        cdef Py_ssize_t i, j, count = len(self.names)
        cdef cnp.ndarray out = self.new_rows(len(records))
        cdef double *row = <double *>cnp.PyArray_DATA(out)
        cdef bint named
        for i in range(len(out)):
            record = records[i]
            named = type(record) is dict
            if not named and (type(record) not in (list, tuple) or len(record) != count):
                return None
            for j in range(count):
                value = (<dict>record).get(self.names[j], ABSENT) if named else record[j]
                if value is ABSENT or not self.read_value(j, value, row + i * self.width):
                    return None
        return out

    def read_columns(self, list columns, Py_ssize_t rows):
        """Read a list or a flat array for each column."""
        cdef Py_ssize_t i, j
        cdef cnp.ndarray out = self.new_rows(rows)
        cdef double *row = <double *>cnp.PyArray_DATA(out)
        for j in range(len(self.names)):
            column = columns[j]
            if type(column) is np.ndarray:
                if cnp.PyArray_NDIM(column) != 1:
                    return None
                # `tolist` would make integers of some dates and durations.
                column = list(column) if column.dtype.kind in "mM" else column.tolist()
            if type(column) is not list or len(<list>column) != rows:
                return None
            for i in range(rows):
                if not self.read_value(j, (<list>column)[i], row + i * self.width):
                    return None
        return out

    cdef cnp.ndarray new_rows(self, Py_ssize_t rows):
        cdef cnp.npy_intp[2] shape = [rows, self.width]
        return cnp.PyArray_ZEROS(2, shape, cnp.NPY_FLOAT64, 0)

    cdef bint read_value(self, Py_ssize_t j, value, double *row) except -1:
        number = None
        if type(value) is str:
            if self.codes[j] is not None:
                number = (<dict>self.codes[j]).get(value)
        elif self.takes_numbers[j] and (isinstance(value, float) or isinstance(value, int)):
            number = value
        if number is None:
            number = self.readers[j](value)
        if number is None:
            return False
        try:
            row[self.places[j]] = number
        except OverflowError:
            return False
        return not isinf(row[self.places[j]])
