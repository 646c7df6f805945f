/* The kernels against plain loops, with no Python, so that an emulator can run them for another
 * architecture: see `.ci/check aarch64`. Each check states the identity that it tests. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

/* Positions in the lists of activations.h, losses.h and optimizers.h. */
enum { SIGMOID = 1, TANH = 2, RELU = 3, SOFTMAX = 0, ADAM = 2 };
enum { WIDEST = 131, ROW_BYTES = 5 * PANEL_BYTES, MATRIX_BYTES = WIDEST * ROW_BYTES };

static const Kernels *k;
static _Alignas(LINE_BYTES) char memory[32][MATRIX_BYTES];
static int used, checks;

#define EACH(m) for (int i = 0; i < (m).rows; i++) for (int j = 0; j < (m).columns; j++)

static double get(View m, int i, int j) {
    char *row = m.data + i * m.row_step;
    return k->item_bytes == 8 ? ((double *)row)[j] : ((float *)row)[j];
}

static void set(View m, int i, int j, double value) {
    char *row = m.data + i * m.row_step;
    if (k->item_bytes == 8) ((double *)row)[j] = value;
    else ((float *)row)[j] = (float)value;
}

/* A new matrix of random numbers within +-reach. */
static View drawn(int rows, int columns, double reach) {
    View m = {memset(memory[used++], 0, MATRIX_BYTES), rows, columns, ROW_BYTES, PANEL_BYTES};
    EACH(m) set(m, i, j, reach * (2.0 * rand() / RAND_MAX - 1));
    return m;
}

static View copy(View m) {
    m.data = memcpy(memory[used++], m.data, MATRIX_BYTES);
    return m;
}

static View transposed(View m) {
    View t = drawn(m.columns, m.rows, 0);
    EACH(m) set(t, j, i, get(m, i, j));
    return t;
}

/* (a b)[i, j] */
static double product(View a, View b, int i, int j) {
    double sum = 0;
    for (int n = 0; n < a.columns; n++) sum += get(a, i, n) * get(b, n, j);
    return sum;
}

static void expect(const char *identity, double actual, double expected) {
    double tolerance = 100 * (k->item_bytes == 8 ? DBL_EPSILON : FLT_EPSILON);
    checks++;
    if (fabs(actual - expected) <= tolerance * (1 + fabs(expected))) return;
    printf("float%d: %s: %.17g, not %.17g\n", 8 * (int)k->item_bytes, identity, actual, expected);
    exit(1);
}

static void check_products(int rows, int inputs, int outputs) {
    View x = drawn(rows, inputs, 1), w = drawn(inputs, outputs, 1), d = drawn(rows, outputs, 1);
    View xt = transposed(x), wt = transposed(w), z = copy(d), back = copy(x), moved = copy(w);
    Span all = {0, rows};
    k->multiply(&z, &x, &w, all, false);
    EACH(z) expect("z = x w", get(z, i, j), product(x, w, i, j));
    k->dots(&back, &d, &w, all);
    EACH(back) expect("back = d w^T", get(back, i, j), product(d, wt, i, j));
    k->add_outer(&moved, &x, &d, all);
    EACH(w) expect("w += x^T d", get(moved, i, j), get(w, i, j) + product(xt, d, i, j));

    View turned = drawn(outputs, inputs, 0);
    k->transpose(&turned, &w);
    EACH(wt) expect("turned = w^T", get(turned, i, j), get(wt, i, j));

    View first = drawn(inputs, outputs, 0), second = copy(first);
    moved = copy(w);
    Optimizer optimizer = {.kind = ADAM, .beta1 = 0.5, .beta2 = 0.75, .rate = 0.1, .epsilon = 1,
                 .keep = 1, .parameters = moved.data, .first = first.data, .second = second.data};
    k->optimizer_step(&moved, &x, &d, all, &optimizer);
    EACH(w) {
        double g = product(xt, d, i, j);
        expect("Adam's first step", get(moved, i, j), get(w, i, j) - 0.1 * g / (fabs(g) + 2));
    }
}

static void check_single_rows(int inputs, int outputs) {
    View x = drawn(2, inputs, 1), w = drawn(inputs, outputs, 1), d = drawn(2, outputs, 1);
    View z = copy(d), moved = copy(w), packed = drawn(1, inputs, 0);
    k->update_and_multiply(&z, &x, &moved, &d, 1);
    EACH(w) expect("w += x^T d", get(moved, i, j), get(w, i, j) + get(x, 0, i) * get(d, 0, j));
    for (int j = 0; j < outputs; j++) expect("then z = x w", get(z, 1, j), product(x, moved, 1, j));

    EACH(x) set(x, i, j, fmax(get(x, i, j), 0));
    int32_t index[2 * WIDEST];
    SparseRow nonzeros = {index, packed.data, 0};
    k->compress(&nonzeros, &x, 0);
    k->sparse_multiply(z.data, &nonzeros, &w, false, false);
    for (int j = 0; j < outputs; j++) expect("z = sparse x w", get(z, 0, j), product(x, w, 0, j));
}

static void check_functions(int rows, int width) {
    View z = drawn(rows, width, 9), bias = drawn(1, width, 0), slope = drawn(rows, width, 0);
    Span all = {0, rows};
    for (int name = SIGMOID; name <= RELU; name++) {
        View a = copy(z);
        k->activate(name, &a, &slope, all, &bias, 1);
        EACH(z) {
            double x = get(z, i, j), s = 1 / (1 + exp(-x)), t = tanh(x);
            expect("a = f(z)", get(a, i, j), name == SIGMOID ? s : name == TANH ? t : fmax(x, 0));
            expect("slope = f'(z)", get(slope, i, j),
                   name == SIGMOID ? s * (1 - s) : name == TANH ? 1 - t * t : x > 0);
        }
    }

    View scores = copy(z), y = drawn(rows, width, 0), delta = copy(y);
    double losses[WIDEST], totals[WIDEST] = {0};
    EACH(z) set(y, i, j, j == 0), totals[i] += exp(get(z, i, j));
    OutputLayer f = {.loss = SOFTMAX, .scale = 1, .gain = 1, .scores = &scores, .bias = &bias,
                .parameter = &bias, .targets = &y, .to = &delta, .losses = losses};
    if (rows == 1) k->output_layer_row(&f, 0);
    else k->output_layer(&f, all);
    EACH(z) expect("delta = a - y", get(delta, i, j), exp(get(z, i, j)) / totals[i] - (j == 0));
    for (int i = 0; i < rows; i++) expect("loss = -log a", losses[i], log(totals[i]) - get(z, i, 0));
}

static void check_copies(int rows, int width) {
    View m = drawn(rows, width, 1), again = drawn(rows, width, 0), plain = copy(again);
    Span all = {0, rows};
    expect("all is finite", k->unpack(&m, all, plain.data), true);
    k->pack(&again, all, plain.data, NULL);
    EACH(m) expect("pack undoes unpack", get(again, i, j), get(m, i, j));
    set(m, rows - 1, width - 1, INFINITY);
    expect("an infinity is noticed", k->unpack(&m, all, plain.data), false);
}

static void check_float_mode(void) {
    volatile double smallest = DBL_MIN;
    uint64_t mode = flush_subnormals();
    volatile double flushed = smallest / 2;
    restore_float_mode(mode);
    expect("subnormals are flushed, then kept", flushed == 0 && smallest / 2 > 0, true);
}

int main(void) {
    static const int WIDTHS[] = {1, 2, 3, 5, 8, 13, 17, 33, 64, WIDEST}, ROWS[] = {1, 2, 7, 25};
    for (int item_bytes = 4; item_bytes <= 8; item_bytes += 4) {
        k = find_kernels(0, item_bytes);
        for (int n = 0; n < 400; n++) {
            int inputs = WIDTHS[n % 10], outputs = WIDTHS[n / 10 % 10], rows = ROWS[n / 100];
            used = 0;
            check_products(rows, inputs, outputs);
            check_single_rows(inputs, outputs);
            used = 0;
            check_functions(rows, outputs);
            check_copies(rows, inputs);
        }
    }
    check_float_mode();
    printf("%s: %d values agree\n", supported_isa(0), checks);
    return 0;
}
