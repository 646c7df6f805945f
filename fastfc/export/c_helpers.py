"""The C functions that a printed model may call. A file gets only those that it uses.

`$name` is the function's full name, `$real` the type that it works in, `$f` the suffix of that
type's maths functions, and `$prefix` the model's name. `$or_nan` lets a NaN win, as in NumPy.
"""

HELPERS = {
    "maximum": """\
static $real $name($real a, $real b) { return a < b$or_nan ? b : a; }""",
    "minimum": """\
static $real $name($real a, $real b) { return a > b$or_nan ? b : a; }""",
    "clip": """\
static $real $name($real x, $real low, $real high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}""",
    "sign": """\
static $real $name($real x) { return x > 0 ? 1 : x < 0 ? -1 : x; }""",
    "absolute": """\
static $real $name($real x) { return x < 0 ? -x : x; }""",
    "wrap": """\
/* A negative position counts from the end. */
static int $name(int position, int length) {
    return position < 0 ? position + length : position;
}""",
    "searchsorted": """\
/* The number of entries in a sorted table that are below x, or also equal to it. */
static int $name(const $real *table, int length, $real x, int or_equal) {
    int low = 0, high = length;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (or_equal ? x < table[middle] : x <= table[middle]) high = middle;
        else low = middle + 1;
    }
    return low;
}""",
    "sort": """\
static void $name($real *x, int length) {
    for (int i = 1; i < length; i++) {
        $real value = x[i];
        int at = i;
        for (; at > 0 && x[at - 1] > value; at--) x[at] = x[at - 1];
        x[at] = value;
    }
}""",
    "softmax": """\
static void $name($real *z, int length) {
    $real largest = z[0], total = 0;
    for (int i = 1; i < length; i++) largest = z[i] > largest ? z[i] : largest;
    for (int i = 0; i < length; i++) total += z[i] = exp$f(z[i] - largest);
    for (int i = 0; i < length; i++) z[i] /= total;
}""",
    "layer": """\
/* z, plus eight inputs times their weights, which lie m apart. */
static inline $real ${name}_step($real z, const $real *x, const $real *w, int m) {
    return z + x[0] * w[0] + x[1] * w[m] + x[2] * w[2 * m] + x[3] * w[3 * m] +
            x[4] * w[4 * m] + x[5] * w[5 * m] + x[6] * w[6 * m] + x[7] * w[7 * m];
}

/* z = x W + biases, where W has n rows of m. The biases may be NULL. */
static inline void $name(const $real *x, int n, const $real *W,
        const $real *biases, $real *${prefix}_restrict z, int m) {
    /* At -O2, GCC vectorises a loop only if it can see that no entries are left over. */
    const int rows = n / 8 * 8, columns = m / 8 * 8;
    for (int j = 0; j < m; j++) z[j] = biases ? biases[j] : 0;
    for (int i = 0; i < rows; i += 8) {
        const $real *w = W + i * m;
        for (int j = 0; j < columns; j++) z[j] = ${name}_step(z[j], x + i, w + j, m);
        for (int j = columns; j < m; j++) z[j] = ${name}_step(z[j], x + i, w + j, m);
    }
    for (int i = rows; i < n; i++) {
        for (int j = 0; j < columns; j++) z[j] += x[i] * W[i * m + j];
        for (int j = columns; j < m; j++) z[j] += x[i] * W[i * m + j];
    }
}""",
    "add_rows": """\
/* Add n rows of W to z, each scaled by its value. */
static void $name(const int *indices, const $real *values, int n, const $real *W,
        $real *${prefix}_restrict z, int m) {
    const int columns = m / 8 * 8;
    for (int i = 0; i < n; i++) {
        const $real *w = W + indices[i] * m;
        for (int j = 0; j < columns; j++) z[j] += values[i] * w[j];
        for (int j = columns; j < m; j++) z[j] += values[i] * w[j];
    }
}""",
    "search": """\
/* The code of the first `size` bytes of a text, by binary search, or -1. */
static int $name(const ${prefix}_level *levels, int length, const char *text, size_t size,
        int lower_case) {
    int low = 0, high = length;
    while (low < high) {
        int middle = low + (high - low) / 2, byte = 1, order = 0;
        for (size_t at = 0; byte && !order; at++) {
            byte = at < size ? (unsigned char)text[at] : 0;
            if (lower_case && byte >= 'A' && byte <= 'Z') byte += 'a' - 'A';
            order = byte - (unsigned char)levels[middle].text[at];
        }
        if (order == 0) return levels[middle].code;
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return -1;
}""",
    "find_level": """\
/* The code of a text, or -1. Unless it must be exact, its padding and then its case may differ. */
static int $name(const ${prefix}_level *levels, int length, const char *text, int exact) {
    const char *blanks = " \\t\\r\\n";
    size_t size = text ? strlen(text) : 0;
    int code = ${prefix}_search(levels, length, text, size, 0);
    if (code >= 0 || exact) return code;
    while (size && strchr(blanks, text[size - 1])) size--;
    while (size && strchr(blanks, text[0])) text++, size--;
    code = ${prefix}_search(levels, length, text, size, 0);
    return code >= 0 ? code : ${prefix}_search(levels, length, text, size, 1);
}""",
}
