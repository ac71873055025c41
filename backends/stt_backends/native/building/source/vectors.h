// All that differs between instruction sets: the width of a vector, the shape of a tile, and one dot product.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

// A tile is ROWS by VECTORS sums, which must fit the registers beside their operands.
#if defined(__AVX512BW__)
enum { LANES = 16, VECTORS = 4, ROWS = 6 };
#elif defined(__AVXVNNI__)
enum { LANES = 8, VECTORS = 2, ROWS = 6 };
#elif defined(__AVX2__)
enum { LANES = 8, VECTORS = 2, ROWS = 4 };
#elif defined(__ARM_FEATURE_DOTPROD)
enum { LANES = 4, VECTORS = 4, ROWS = 6 };
#else
enum { LANES = 4, VECTORS = 2, ROWS = 3 };
#endif

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int8_t bytes __attribute__((vector_size(LANES), aligned(1), may_alias));

// dot4 adds to each lane of `sums` the products of that lane's four bytes in `w` and `x`. No x is -128.
// VNNI takes one side unsigned, so its weights are stored plus WEIGHT_OFFSET. Others are quicker if no w `is_signed`.
#if defined(__AVX512VNNI__)
#include <immintrin.h>
enum { WEIGHT_OFFSET = 128 };
INLINE ints dot4(ints sums, ints w, ints x, int is_signed) {
    return (ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)w, (__m512i)x);
}
#elif defined(__AVXVNNI__)
#include <immintrin.h>
enum { WEIGHT_OFFSET = 128 };
INLINE ints dot4(ints sums, ints w, ints x, int is_signed) {
    return (ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)w, (__m256i)x);
}
#elif defined(__AVX512BW__)
// Without VNNI, pairs are summed in 16 bits. With the sign moved to x, that is at most 2 * 128 * 127, and fits.
#include <immintrin.h>
enum { WEIGHT_OFFSET = 0 };
INLINE ints dot4(ints sums, ints w, ints x, int is_signed) {
    if (is_signed) {
        x = (ints)_mm512_mask_sub_epi8((__m512i)x, _mm512_movepi8_mask((__m512i)w), (__m512i){0}, (__m512i)x);
        w = (ints)_mm512_abs_epi8((__m512i)w);
    }
    __m512i pairs = _mm512_maddubs_epi16((__m512i)w, (__m512i)x);
    return sums + (ints)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
}
#elif defined(__AVX2__)
#include <immintrin.h>
enum { WEIGHT_OFFSET = 0 };
INLINE ints dot4(ints sums, ints w, ints x, int is_signed) {
    if (is_signed) x = (ints)_mm256_sign_epi8((__m256i)x, (__m256i)w), w = (ints)_mm256_abs_epi8((__m256i)w);
    __m256i pairs = _mm256_maddubs_epi16((__m256i)w, (__m256i)x);
    return sums + (ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}
#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
enum { WEIGHT_OFFSET = 0 };
INLINE ints dot4(ints sums, ints w, ints x, int is_signed) {
    return (ints)vdotq_s32((int32x4_t)sums, (int8x16_t)w, (int8x16_t)x);
}
#else
typedef int16_t shorts __attribute__((vector_size(4 * LANES)));
typedef uint16_t halves __attribute__((vector_size(4 * LANES)));
enum { WEIGHT_OFFSET = 0 };
INLINE shorts low_bytes(ints v) { return (shorts)((halves)v << 8) >> 8; }
INLINE ints dot4(ints sums, ints w, ints x, int is_signed) {
    ints pairs = (ints)(low_bytes(w) * low_bytes(x) + ((shorts)w >> 8) * ((shorts)x >> 8));
    return sums + ((ints)((words)pairs << 16) >> 16) + (pairs >> 16);
}
#endif

// Where pairs are summed in 16 bits, an x of 7 bits lets w be unsigned, which spares moving the sign.
#if defined(__AVX2__) && !defined(__AVX512VNNI__) && !defined(__AVXVNNI__)
enum { GAINS_FROM_7_BITS = 1 };
#else
enum { GAINS_FROM_7_BITS = 0 };
#endif

// Has it computed by here. Left free, the compiler reorders a tile's sums until they no longer fit the registers.
#if defined(__aarch64__)
#define SETTLE(vector) __asm__ volatile("" : "+w"(vector))
#else
#define SETTLE(vector) __asm__ volatile("" : "+v"(vector))
#endif

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int pieces(int length, int each) { return (length + each - 1) / each; }
INLINE floats splat(float value) { return value - (floats){0}; }
INLINE floats to_floats(ints v) { return __builtin_convertvector(v, floats); }
INLINE floats choose(ints mask, floats a, floats b) { return (floats)((mask & (ints)a) | (~mask & (ints)b)); }
INLINE floats larger(floats a, floats b) { return choose(a > b, a, b); }
INLINE floats smaller(floats a, floats b) { return choose(a < b, a, b); }
INLINE floats magnitude(floats v) { return (floats)((ints)v & 0x7fffffff); }

#define ROUNDER 12582912.0f  // 1.5 * 2^23: adding it leaves the nearest integer in the low bits
INLINE ints rounded(floats v) { return (ints)((words)(v + ROUNDER) - 0x4b400000); }

// The first `count` floats, then zeros. `count` may be above LANES, or below 0.
INLINE floats load(const float *from, int at, int count) {
    if (__builtin_expect(count - at >= LANES, 1)) return *(const floats *)(from + at);
    floats v = {0};
    for (int lane = 0; lane < count - at; lane++) v[lane] = from[at + lane];
    return v;
}

INLINE void store(float *to, int at, int count, floats v) {
    if (__builtin_expect(count - at >= LANES, 1)) *(floats *)(to + at) = v;
    else for (int lane = 0; lane < count - at; lane++) to[at + lane] = v[lane];
}

INLINE float sum_of(floats v) {
    UNROLLED for (int half = LANES / 2; half; half /= 2) {
        floats upper = v;
        UNROLLED for (int lane = 0; lane < half; lane++) upper[lane] = v[lane + half];
        v += upper;
    }
    return v[0];
}

INLINE float dot(const float *a, const float *b, int count) {
    floats sums = {0};
    for (int at = 0; at < count; at += LANES) sums += load(a, at, count) * load(b, at, count);
    return sum_of(sums);
}

INLINE float largest_of(floats v) {
    UNROLLED for (int half = LANES / 2; half; half /= 2) {
        floats upper = v;
        UNROLLED for (int lane = 0; lane < half; lane++) upper[lane] = v[lane + half];
        v = larger(v, upper);
    }
    return v[0];
}

// For x <= 60, within 4e-6 of its value. It stops at e^-60, since subnormal numbers are slow.
INLINE floats exponential(floats x) {
    floats in_twos = larger(x, splat(-60)) * 1.44269504f;
    ints whole = rounded(in_twos);
    floats f = (in_twos - to_floats(whole)) * 0.69314718f;
    floats series = 1 + f * (1 + f * (0.5f + f * (1.0f / 6 + f * (1.0f / 24 + f * (1.0f / 120)))));
    return (floats)((words)series + ((words)whole << 23));
}

// 127 times that, and only as exact as a byte needs.
INLINE ints exponential_in_bytes(floats x) {
    floats in_twos = larger(x * 1.44269504f, splat(-20)), shifted = in_twos + ROUNDER;
    floats f = in_twos - (shifted - ROUNDER), series = 127 + f * (88.03f + f * (30.77f + f * 7.09f));
    return rounded((floats)((words)series + ((words)shifted << 23)));
}

// With erf from Abramowitz and Stegun, 7.1.28.
INLINE floats gelu(floats x) {
    floats z = smaller(magnitude(x) * 0.70710678f, splat(8));
    floats p = 0.0092705272f + z * (0.0001520143f + z * (0.0002765672f + z * 0.0000430638f));
    p = 1 + z * (0.0705230784f + z * (0.0422820123f + z * p));
    p *= p, p *= p, p *= p, p *= p;
    return larger(x, splat(0)) - 0.5f * magnitude(x) / p;
}

INLINE floats sigmoid(floats x) { return 1 / (1 + exponential(smaller(-x, splat(60)))); }

enum { LINEAR, GELU, SILU, RELU, SIGMOID };

INLINE floats activated(floats x, int activation) {
    switch (activation) {
        case GELU: return gelu(x);
        case SILU: return x * sigmoid(x);
        case RELU: return larger(x, splat(0));
        case SIGMOID: return sigmoid(x);
        default: return x;
    }
}
