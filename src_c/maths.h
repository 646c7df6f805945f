/* exp, sigmoid, tanh and log, a vector at a time, within a few units in the last place. */

enum { MANTISSA_BITS = BY_DTYPE(52, 23), EXPONENT_BIAS = BY_DTYPE(1023, 127) };
static const real LN2 = 0.693147180559945309417;
/* Adding this rounds to a whole number, and leaves that number in the low bits. */
static const real ROUNDER = BY_DTYPE(0x1.8p52, 0x1.8p23f);

/* e^x = power * (even + r * odd) / (even - r * odd), a Pade approximant on |r| <= ln(2) / 2.
 * Sigmoid and tanh divide anyway, so they get the approximant's division for nothing. */
typedef struct {
    vec power, even, odd, r;
} Exponential;

/* From s = r^2. Without its first term of 1, it keeps the digits that adding 1 rounds away. */
INLINE vec even_part(vec s, real first) {
#if REAL_BYTES == 8
    return multiply_add(multiply_add(s, splat(1.0 / 665280), splat(1.0 / 792)), s * s,
                        multiply_add(s, splat(5.0 / 44), splat(first)));
#else
    return multiply_add(s, splat(1.0f / 10), splat(first));
#endif
}

/* Of e^(sign * x), where the sign is 1 or -1. Left to the constants, it takes no time. */
INLINE Exponential split_exponential(vec x, real sign) {
    /* At these bounds the power's bits spell zero and infinity. */
    real zero_at = -sign * EXPONENT_BIAS * LN2, infinity_at = sign * (EXPONENT_BIAS + 1) * LN2;
    x = at_least(x, splat(sign > 0 ? zero_at : infinity_at));
    x = at_most(x, splat(sign > 0 ? infinity_at : zero_at));
    vec biased = multiply_add(x, splat(sign / LN2), splat(ROUNDER + EXPONENT_BIAS));
    vec n = biased - (ROUNDER + EXPONENT_BIAS);
    /* ln(2) in two parts, the first short enough that its product with n is exact. */
    vec r = multiply_add(n, splat(BY_DTYPE(-0x1.62e42feep-1, -0x1.62e4p-1f)), sign > 0 ? x : -x);
    r = multiply_add(n, splat(BY_DTYPE(-0x1.a39ef35793c76p-33, -0x1.7f7d1cp-20f)), r);
    vec s = r * r;
#if REAL_BYTES == 8
    vec odd = multiply_add(multiply_add(s, splat(1.0 / 15840), splat(1.0 / 66)), s, splat(0.5));
#else
    vec odd = multiply_add(s, splat(1.0f / 120), splat(0.5));
#endif
    return (Exponential){(vec)((ivec)biased << MANTISSA_BITS), even_part(s, 1), odd, r};
}

INLINE vec numerator(Exponential e) { return multiply_add(e.r, e.odd, e.even); }
INLINE vec denominator(Exponential e) { return multiply_add(-e.r, e.odd, e.even); }

INLINE vec exponential(vec x) {
    Exponential e = split_exponential(x, 1);
    return e.power * (numerator(e) / denominator(e));
}

INLINE vec sigmoid(vec z) {
    Exponential e = split_exponential(z, -1);
    return denominator(e) / multiply_add(e.power, numerator(e), denominator(e));
}

INLINE vec hyperbolic_tangent(vec z) {
    const real saturated = 80; /* tanh is 1 long before, and e^80 still fits a float */
    Exponential e = split_exponential(at_most(z + z, splat(saturated)), 1);
    /* (e^2z - 1) / (e^2z + 1), arranged so that nothing cancels near zero. */
    vec odd = e.r * e.odd, below = e.power - 1, above = e.power + 1, rest = even_part(e.r * e.r, 0);
    vec top = below + multiply_add(rest, below, odd * above);
    return top / (above + multiply_add(rest, above, odd * below));
}

/* For x above zero: x = 2^n * m with m near 1, and log(m) = 2 atanh((m - 1) / (m + 1)). */
INLINE vec logarithm(vec x) {
    const real root_half = 0.7071067811865476; /* m lies between this and twice this */
    ivec n = ((ivec)x - (ivec)splat(root_half)) >> MANTISSA_BITS;
    vec m = (vec)((uvec)x - ((uvec)n << MANTISSA_BITS));
    vec s = (m - 1) / (m + 1), square = s * s, even = {0}, odd = {0}; /* two short chains */
    UNROLL for (int k = BY_DTYPE(17, 9); k > 0; k -= 4) {
        even = multiply_add(even, square * square, splat((real)2 / k));
        odd = multiply_add(odd, square * square, splat((real)2 / (k + 2)));
    }
    vec series = multiply_add(odd, square, even);
    return multiply_add((vec)(n + (ivec)splat(ROUNDER)) - ROUNDER, splat(LN2), s * series);
}
