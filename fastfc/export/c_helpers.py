"""The C functions that a printed model may call. A file gets only those that it uses.

`$name` is the function's full name, `$real` the type that it works in, `$f` the suffix of that
type's maths functions, and `$prefix` the model's name.
"""

HELPERS = {
    "maximum": """\
static $real $name($real a, $real b) { return a < b || b != b ? b : a; }""",
    "minimum": """\
static $real $name($real a, $real b) { return a > b || b != b ? b : a; }""",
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
/* z = x W + biases, where W has n rows of m. The biases may be NULL. */
static void $name(const $real *x, int n, const $real *W, const $real *biases,
        $real *${prefix}_restrict z, int m) {
    /* Four rows share each pass over z. GCC at -O2 vectorises only a count that needs no tail. */
    const int grouped = n / 4 * 4, even = m / 8 * 8;
    for (int j = 0; j < m; j++) z[j] = biases ? biases[j] : 0;
    for (int i = 0; i < grouped; i += 4) {
        const $real a = x[i], b = x[i + 1], c = x[i + 2], d = x[i + 3];
        const $real *A = W + i * m, *B = A + m, *C = B + m, *D = C + m;
        for (int j = 0; j < even; j++) z[j] += a * A[j] + b * B[j] + c * C[j] + d * D[j];
        for (int j = even; j < m; j++) z[j] += a * A[j] + b * B[j] + c * C[j] + d * D[j];
    }
    for (int i = grouped; i < n; i++)
        for (int j = 0; j < m; j++) z[j] += x[i] * W[i * m + j];
}""",
    "add_rows": """\
/* Add n rows of W to z, each scaled by its value. */
static void $name(const int *indices, const $real *values, int n, const $real *W,
        $real *${prefix}_restrict z, int m) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) z[j] += values[i] * W[indices[i] * m + j];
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
