/* The vector vocabulary: the only file of the kernels that knows an instruction set or a dtype. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels.h"

#define INLINE static inline __attribute__((always_inline))
#define NOINLINE static __attribute__((noinline))
#if defined(__clang__) /* with a count, it unrolls before inlining has made the bounds constant */
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

#if REAL_BYTES == 8
typedef double real;
typedef int64_t integer;
typedef uint64_t natural;
#define BY_DTYPE(float64, float32) float64
#else
typedef float real;
typedef int32_t integer;
typedef uint32_t natural;
#define BY_DTYPE(float64, float32) float32
#endif

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64, REGISTERS = 32 };
#define X86(name) BY_DTYPE(_mm512_##name##_pd, _mm512_##name##_ps)
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32, REGISTERS = 16 };
#define X86(name) BY_DTYPE(_mm256_##name##_pd, _mm256_##name##_ps)
#elif defined(__SSE2__)
enum { VECTOR_BYTES = 16, REGISTERS = 16 };
#define X86(name) BY_DTYPE(_mm_##name##_pd, _mm_##name##_ps)
#else
enum { VECTOR_BYTES = 16, REGISTERS = 32 };
#endif

#if defined(X86)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum { LANES = VECTOR_BYTES / REAL_BYTES, PANEL_VECTORS = PANEL_BYTES / VECTOR_BYTES };

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef integer ivec __attribute__((vector_size(VECTOR_BYTES)));
typedef natural uvec __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t words __attribute__((vector_size(LANES * sizeof(uint32_t)))); /* one a lane */
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES)));

/* A list, such as LOSSES, is a macro that applies X to each of its names. From it come an enum, the
 * names that Python looks up, and a switch that calls function(name, ...) with a constant. */
#define AS_ENUMERATOR(name, ...) name,
#define AS_TEXT(name, ...) #name,
#define AS_CASE(name, function, ...) case name: function(name, __VA_ARGS__); break;
#define WITH_NAME(function, value, LIST, ...)                                                     \
    switch (value) { LIST(AS_CASE, function, __VA_ARGS__) }
/* A name without a case in its formula must not compile. */
#pragma GCC diagnostic error "-Wswitch"

/* Calls function(n, ...) with n, from 1 to most, as a constant, so that its loops unroll and its
 * arrays live in registers. */
#define WITH_CONSTANT(function, n, most, ...)                                                     \
    do {                                                                                          \
        _Static_assert((most) <= 8, "WITH_CONSTANT needs more cases");                            \
        switch (n) {                                                                              \
        case 1: function(1, __VA_ARGS__); break;                                                  \
        case 2: if (2 <= (most)) function(2, __VA_ARGS__); break;                                 \
        case 3: if (3 <= (most)) function(3, __VA_ARGS__); break;                                 \
        case 4: if (4 <= (most)) function(4, __VA_ARGS__); break;                                 \
        case 5: if (5 <= (most)) function(5, __VA_ARGS__); break;                                 \
        case 6: if (6 <= (most)) function(6, __VA_ARGS__); break;                                 \
        case 7: if (7 <= (most)) function(7, __VA_ARGS__); break;                                 \
        case 8: if (8 <= (most)) function(8, __VA_ARGS__); break;                                 \
        default: __builtin_unreachable();                                 \
        }                                                                                         \
    } while (0)

#if defined(__SANITIZE_ADDRESS__) /* the same loops, but one copy of each, which compiles sooner */
#undef WITH_CONSTANT
#define WITH_CONSTANT(function, n, most, ...) function(n, __VA_ARGS__)
#endif

INLINE ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }
INLINE ptrdiff_t vectors_in(ptrdiff_t columns) { return (size_t)(columns + LANES - 1) / LANES; }
INLINE char *row_of(const View *m, ptrdiff_t row) { return m->data + row * m->row_step; }
INLINE vec *vectors_of(const View *m, ptrdiff_t row) { return (vec *)row_of(m, row); }

/* Bytes from the start of a row to one of its vectors. */
INLINE ptrdiff_t offset_of(size_t vector, ptrdiff_t panel_step) {
    return vector / PANEL_VECTORS * panel_step + vector % PANEL_VECTORS * VECTOR_BYTES;
}

INLINE vec splat(real x) { return x - (vec){0}; }
INLINE vec load(const void *from) { return *(const unaligned_vec *)from; }
INLINE void store(void *to, vec x) { *(unaligned_vec *)to = x; }
INLINE vec broadcast(const void *from) { return splat(*(const real *)from); }

INLINE ivec lane_numbers(void) {
    ivec numbers = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
    return numbers;
}

INLINE ivec first_lanes(ptrdiff_t count) { return (ivec)(lane_numbers() < (integer)count); }
#define where(mask, yes, no) blend((ivec)(mask), yes, no)
INLINE vec blend(ivec mask, vec yes, vec no) {
    return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

/* Lanes of a, numbered from 0, and of b, numbered from LANES. */
INLINE vec shuffle(vec a, vec b, ivec lanes) {
#if defined(__clang__)
    vec result = {0};
    UNROLL for (int i = 0; i < LANES; i++) result[i] = (lanes[i] < LANES ? a : b)[lanes[i] % LANES];
    return result;
#else
    return __builtin_shuffle(a, b, lanes);
#endif
}

/* a * b + c. Fusing is never left to the compiler: every tile shape must round alike. */
INLINE vec multiply_add(vec a, vec b, vec c) {
#if defined(__FMA__)
    return X86(fmadd)(a, b, c);
#elif defined(__aarch64__)
    return BY_DTYPE(vfmaq_f64, vfmaq_f32)(c, a, b);
#else
    return a * b + c;
#endif
}

/* Both bounds let a NaN in x through. */
#if defined(X86)
INLINE vec at_least(vec x, vec low) { return X86(max)(low, x); }
INLINE vec at_most(vec x, vec high) { return X86(min)(high, x); }
#elif defined(__aarch64__)
INLINE vec at_least(vec x, vec low) { return BY_DTYPE(vmaxq_f64, vmaxq_f32)(x, low); }
INLINE vec at_most(vec x, vec high) { return BY_DTYPE(vminq_f64, vminq_f32)(x, high); }
#else
INLINE vec at_least(vec x, vec low) { return where(x < low, low, x); }
INLINE vec at_most(vec x, vec high) { return where(x > high, high, x); }
#endif

INLINE vec square_root(vec x) {
#if defined(__AVX512F__)
    /* Newton's steps from a 14-bit estimate leave the divider, Adam's bottleneck, free. */
    vec estimate = X86(rsqrt14)(at_least(x, splat(BY_DTYPE(DBL_MIN, FLT_MIN))));
    vec root = x * estimate, half = estimate / 2;
#if REAL_BYTES == 8
    vec error = multiply_add(-root, half, splat(0.5));
    root = multiply_add(root, error, root);
    half = multiply_add(half, error, half);
#endif
    return multiply_add(multiply_add(-root, root, x), half, root);
#elif defined(X86)
    return X86(sqrt)(x);
#elif defined(__aarch64__)
    return BY_DTYPE(vsqrtq_f64, vsqrtq_f32)(x);
#else
    UNROLL for (int lane = 0; lane < LANES; lane++) x[lane] = BY_DTYPE(sqrt, sqrtf)(x[lane]);
    return x;
#endif
}

/* Keeps the compiler from loading x again for each use. */
INLINE vec in_register(vec x) {
#if defined(X86)
    __asm__("" : "+v"(x));
#elif defined(__aarch64__)
    __asm__("" : "+w"(x));
#endif
    return x;
}

/* Has the compiler address from this pointer, and forget how it was found. */
INLINE char *opaque(const char *pointer) {
    __asm__("" : "+r"(pointer));
    return (char *)pointer;
}

/* The first count lanes, for the ends of the caller's rows, which have no padding. */
#if defined(__AVX512F__)
INLINE vec load_first(const void *from, int count) {
    return X86(maskz_loadu)((1u << count) - 1, from);
}
INLINE void store_first(void *to, vec x, int count) { X86(mask_storeu)(to, (1u << count) - 1, x); }
#else
INLINE vec load_first(const void *from, int count) {
#if defined(__AVX2__)
    return X86(maskload)(from, (__m256i)first_lanes(count));
#else
    vec x = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++)
        if (lane < count) x[lane] = ((const real *)from)[lane];
    return x;
#endif
}
INLINE void store_first(void *to, vec x, int count) {
    UNROLL for (int lane = 0; lane < LANES; lane++) if (lane < count) ((real *)to)[lane] = x[lane];
}
#endif

/* The first count of some indices, or a whole vector of them. */
INLINE words load_indices(const int32_t *from, int count) {
#if defined(__AVX512F__)
    unsigned used = (1u << count) - 1;
    return (words)BY_DTYPE(_mm256_maskz_loadu_epi32, _mm512_maskz_loadu_epi32)(used, from);
#elif defined(__AVX2__)
    words used = __builtin_convertvector(first_lanes(count), words);
    return (words)BY_DTYPE(_mm_maskload_epi32(from, (__m128i)used),
                           _mm256_maskload_epi32(from, (__m256i)used));
#else
    words x = {0};
    UNROLL for (int lane = 0; lane < LANES; lane++) if (lane < count) x[lane] = from[lane];
    return x;
#endif
}

/* x, with zero in each lane whose draw is below the threshold. */
INLINE vec zero_below(vec x, words draws, words threshold) {
#if defined(__AVX512F__)
    unsigned kept = BY_DTYPE(_mm256_cmpge_epu32_mask((__m256i)draws, (__m256i)threshold),
                             _mm512_cmpge_epu32_mask((__m512i)draws, (__m512i)threshold));
    return X86(maskz_mov)(kept, x);
#elif defined(__AVX2__) && REAL_BYTES == 8
    return (vec)((ivec)x & (ivec)_mm256_cvtepi32_epi64((__m128i)(draws >= threshold)));
#else
    return (vec)((ivec)x & __builtin_convertvector(draws >= threshold, ivec));
#endif
}

/* A bit for each lane that is not zero. */
INLINE unsigned nonzero_lanes(vec x) {
#if defined(__AVX512F__)
    return BY_DTYPE(_mm512_cmpneq_pd_mask, _mm512_cmpneq_ps_mask)(x, (vec){0});
#elif defined(X86)
    return X86(movemask)((vec)(x != 0));
#else
    unsigned mask = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) mask |= (unsigned)(x[lane] != 0) << lane;
    return mask;
#endif
}

/* Writes the lanes of x that are not zero, and their columns, and returns how many there are.
 * It may write up to a whole vector. */
INLINE int write_nonzeros(int32_t *index, real *values, vec x, int32_t column) {
#if defined(__AVX512F__)
    unsigned mask = nonzero_lanes(x);
    __m512i columns = _mm512_add_epi32(_mm512_set1_epi32(column),
        _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    columns = _mm512_maskz_compress_epi32(mask, columns);
    memcpy(index, &columns, LANES * sizeof *index);
    store(values, X86(maskz_compress)(mask, x));
    return __builtin_popcount(mask);
#else
    ivec found = (ivec)(x != 0);
    int count = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        index[count] = column + lane;
        values[count] = x[lane];
        count -= found[lane];
    }
    return count;
#endif
}

/* Undoes write_nonzeros: spreads values over the lanes in which x is not zero, and returns how many
 * it took. It may read a whole vector. */
INLINE int read_nonzeros(vec *to, const real *values, vec x) {
#if defined(__AVX512F__)
    unsigned mask = nonzero_lanes(x);
    *to = X86(maskz_expand)(mask, load(values));
    return __builtin_popcount(mask);
#else
    ivec found = (ivec)(x != 0);
    vec spread = {0};
    int count = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        spread[lane] = values[count];
        count -= found[lane];
    }
    *to = where(found, spread, splat(0));
    return count;
#endif
}

/* Halvings that take the most lanes, 16, down to one. */
enum { LANE_LEVELS = 4 };

INLINE vec swap_lanes(vec x, int distance) { return shuffle(x, x, lane_numbers() ^ distance); }

/* In each lane, the sum of the lanes that are a multiple of stride away from it. */
INLINE vec sum_lanes(vec x, int stride) {
    UNROLL for (int level = LANE_LEVELS - 1; level >= 0; level--)
        if (stride << level < LANES) x += swap_lanes(x, stride << level);
    return x;
}

/* Swaps the lanes of a whose number has this bit with the lanes of b whose number has not. */
INLINE void exchange(vec *a, vec *b, int bit) {
    ivec lanes = lane_numbers(), from = (ivec)((lanes & bit) != 0) & LANES;
    vec low = shuffle(*a, *b, (lanes & ~bit) + from);
    *b = shuffle(*a, *b, (lanes | bit) + from);
    *a = low;
}

/* In each lane, the total of x[lane % count], where count is a power of two. Overwrites x. */
INLINE vec sum_each(vec *x, int count) {
    UNROLL for (int level = 0; level < LANE_LEVELS; level++) {
        int pairs = count >> (level + 1);
        UNROLL for (int i = 0; i < pairs; i++) {
            exchange(&x[2 * i], &x[2 * i + 1], 1 << level);
            x[i] = x[2 * i] + x[2 * i + 1];
        }
    }
    return sum_lanes(x[0], count);
}

INLINE vec largest_lane(vec x) {
    UNROLL for (int level = LANE_LEVELS - 1; level >= 0; level--)
        if (1 << level < LANES) x = at_least(x, swap_lanes(x, 1 << level));
    return x;
}
