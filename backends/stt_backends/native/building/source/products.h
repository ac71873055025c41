// The one matrix product: INT8 or 2-bit weights, times activations that are quantised in groups as they come.
#pragma once
#include "vectors.h"

enum { GROUP = 64, STEPS = GROUP / 4, COLUMNS = VECTORS * LANES };
enum { AHEAD = 4096 };  // bytes of weights to ask for early: the processor's own prefetching stops at each page

enum { REPLACE, ADD, MULTIPLY };  // how a result merges with what the output holds

typedef struct {
    int32_t fours[STEPS];  // GROUP bytes
    float scale;
    int32_t sum;  // of all the groups that share the scale
} Group;

typedef struct {
    // [outputs / COLUMNS][inputs / 4][COLUMNS][4 bytes], with both sizes padded. With 2 bits, a byte holds four
    // weights that are 4 inputs apart, each plus 1.5.
    const ints *tiles;
    const float *scales, *bias;  // for each output; either may be null
    int32_t outputs, inputs, bits;
    int32_t activation, merge;
    const float *row_bias;  // for each row of activations, or null
    int32_t takes_7_bits;   // of activations. Its weights are then stored plus 128.
    int32_t extra_groups;   // that share the scale of a group of activations, which spares conversions to float
} Matrix;

// How a matrix takes its activations: the largest whole number, and how many values share a scale.
typedef struct {
    float levels;
    int run;
} Rounding;

enum { LONGEST_RUN = 4 * GROUP };
#define FINEST ((Rounding){127, GROUP})

INLINE Rounding rounding_for(const Matrix *m) {
    return (Rounding){m->takes_7_bits ? 63 : 127, (1 + m->extra_groups) * GROUP};
}

typedef struct {
    const int8_t *rows;  // [entries][width]
    const float *scales;
} Table;

// So many whole groups of the `count` values, from `start`, with one scale.
INLINE void quantise_run(const float *x, int start, int count, int whole_groups, float levels, Group *groups) {
    floats peaks = splat(1e-30f), total = {0};
    for (int at = start; at < start + whole_groups * GROUP; at += GROUP)
        UNROLLED for (int v = 0; v < GROUP / LANES; v++)
            peaks = larger(peaks, magnitude(load(x, at + v * LANES, count)));
    float peak = largest_of(peaks), factor = levels / peak;
    for (int group = 0; group < whole_groups; group++)
        UNROLLED for (int v = 0; v < GROUP / LANES; v++) {
            ints whole = rounded(load(x, start + group * GROUP + v * LANES, count) * factor);
            ((bytes *)groups[group].fours)[v] = __builtin_convertvector(whole, bytes);
            total += to_floats(whole);
        }
    int32_t sum = (int16_t)rounded(splat(sum_of(total)))[0];
    for (int group = 0; group < whole_groups; group++) {
        groups[group].scale = peak * (1 / levels);
        groups[group].sum = sum;
    }
}

static void quantise(const float *x, int count, Rounding rounding, Group *groups) {
    for (int start = 0; start < count; start += rounding.run) {
        int whole_groups = pieces(least(rounding.run, count - start), GROUP);
        quantise_run(x, start, count, whole_groups, rounding.levels, groups + start / GROUP);
    }
}

// Weights that are needed next, to fetch from memory meanwhile: so many bytes with each step.
typedef struct {
    const char *from;
    int pace;
} Wanted;

// Adds one group's products to `dots`. `x` is the first row's group, and each row has so many `groups`.
INLINE void group_dots(
    const ints *w, const Group *x, int groups, int rows, int bits, int offset, Wanted *wanted, ints dots[ROWS][VECTORS]
) {
    _Pragma("GCC unroll 4") for (int step = 0; step < STEPS; step++) {
        ints weights[VECTORS];
        __asm__ volatile("" ::: "memory");  // or several steps' loads come first, and the sums are spilled
        if (rows == ROWS) __builtin_prefetch(wanted->from += wanted->pace, 0, 2);
        UNROLLED for (int line = 0; rows < ROWS && line < COLUMNS * bits / 2; line += 64)
            __builtin_prefetch((const char *)w + step * COLUMNS * bits / 2 + line + AHEAD);
        UNROLLED for (int v = 0; v < VECTORS; v++)
            if (bits == 8) weights[v] = w[step * VECTORS + v];
            else weights[v] = w[step / 4 * VECTORS + v] >> step % 4 * 2 & 0x03030303;
        UNROLLED for (int row = 0; row < rows; row++) {
            ints four = (ints){0} + x[row * groups].fours[step];
            UNROLLED for (int v = 0; v < VECTORS; v++) {
                dots[row][v] = dot4(dots[row][v], weights[v], four, bits == 8 && !offset);
                SETTLE(dots[row][v]);
            }
        }
    }
}

#if defined(__ARM_FEATURE_MATMUL_INT8)
// The same for a whole tile of INT8 weights. SMMLA takes eight inputs of two rows and two columns,
// which is twice the work of a dot product, and gives their four sums.
INLINE void group_dots_by_pairs(const ints *w, const Group *x, int groups, Wanted *wanted, ints dots[ROWS][VECTORS]) {
    int32x4_t squares[ROWS / 2][VECTORS][2] = {0};
    _Pragma("GCC unroll 2") for (int step = 0; step < STEPS; step += 2) {
        int8x16_t two_rows[ROWS / 2];
        __builtin_prefetch(wanted->from += 2 * wanted->pace, 0, 2);
        UNROLLED for (int pair = 0; pair < ROWS / 2; pair++) {
            const int32_t *upper = x[2 * pair * groups].fours + step, *lower = x[(2 * pair + 1) * groups].fours + step;
            two_rows[pair] = (int8x16_t)vcombine_s32(vld1_s32(upper), vld1_s32(lower));
        }
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            __asm__ volatile("" ::: "memory");
            int32x4x2_t two_columns = vzipq_s32(w[step * VECTORS + v], w[(step + 1) * VECTORS + v]);
            UNROLLED for (int pair = 0; pair < ROWS / 2; pair++)
                UNROLLED for (int half = 0; half < 2; half++) {
                    int8x16_t weights = (int8x16_t)two_columns.val[half];
                    squares[pair][v][half] = vmmlaq_s32(squares[pair][v][half], two_rows[pair], weights);
                    SETTLE(squares[pair][v][half]);
                }
        }
    }
    UNROLLED for (int pair = 0; pair < ROWS / 2; pair++)
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            int64x2_t left = (int64x2_t)squares[pair][v][0], right = (int64x2_t)squares[pair][v][1];
            dots[2 * pair][v] += (ints)vzip1q_s64(left, right);
            dots[2 * pair + 1][v] += (ints)vzip2q_s64(left, right);
        }
}
#endif

// `rows`, `bits` and `offset` are constants wherever this is inlined, so the sums stay in registers.
INLINE void tile_sums(
    const ints *w, const Group *x, int groups, int run, int rows, int bits, int offset, Wanted wanted,
    floats sums[ROWS][VECTORS]
) {
    UNROLLED for (int row = 0; row < rows; row++)
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[row][v] = splat(0);
    for (int group = 0; group < groups; group += run) {
        ints dots[ROWS][VECTORS];
        UNROLLED for (int row = 0; row < rows; row++) {
            int32_t sum = x[row * groups + group].sum, excess = bits == 8 ? offset * sum : 3 * sum / 2;
            UNROLLED for (int v = 0; v < VECTORS; v++) dots[row][v] = (ints){0} - excess;
        }
        for (int each = group; each < least(groups, group + run); each++, w += STEPS * VECTORS * bits / 8) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
            if (rows == ROWS && bits == 8) group_dots_by_pairs(w, x + each, groups, &wanted, dots);
            else
#endif
            group_dots(w, x + each, groups, rows, bits, offset, &wanted, dots);
        }
        __asm__ volatile("" ::: "memory");  // or the compiler keeps a second copy of `sums` on the stack
        UNROLLED for (int row = 0; row < rows; row++) {
            float scale = x[row * groups + group].scale;
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[row][v] += to_floats(dots[row][v]) * scale;
        }
    }
}

static __attribute__((noinline)) void any_tile_sums(
    const Matrix *m, const ints *w, const Group *x, int groups, int rows, Wanted wanted, floats sums[ROWS][VECTORS]
) {
    int run = 1 + m->extra_groups;
#define WITH(ROW_COUNT) \
    if (ROW_COUNT <= ROWS && rows == ROW_COUNT) { \
        if (m->bits == 2) tile_sums(w, x, groups, 1, ROW_COUNT, 2, 0, wanted, sums); \
        else if (GAINS_FROM_7_BITS && m->takes_7_bits) tile_sums(w, x, groups, 1, ROW_COUNT, 8, 128, wanted, sums); \
        else if (run == 1) tile_sums(w, x, groups, 1, ROW_COUNT, 8, WEIGHT_OFFSET, wanted, sums); \
        else tile_sums(w, x, groups, run, ROW_COUNT, 8, WEIGHT_OFFSET, wanted, sums); \
    }
    WITH(1) WITH(2) WITH(3) WITH(4) WITH(5) WITH(6)
#undef WITH
}

// From a tile's sums to `width` outputs of each row. `y` points to the first row's first.
INLINE void finish(
    const Matrix *m, int activation, int column, int width, int top, int rows, floats sums[ROWS][VECTORS], float *y,
    ptrdiff_t stride
) {
    floats scales[VECTORS], bias[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) {
        scales[v] = m->scales ? load(m->scales + column, v * LANES, width) : splat(1);
        bias[v] = m->bias ? load(m->bias + column, v * LANES, width) : splat(0);
    }
    for (int row = 0, merge = m->merge; row < rows; row++) {
        float *to = y + (top + row) * stride, row_bias = m->row_bias ? m->row_bias[top + row] : 0;
        floats values[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++)
            values[v] = activated(sums[row][v] * scales[v] + bias[v] + row_bias, activation);
        if (merge == ADD) UNROLLED for (int v = 0; v < VECTORS; v++) values[v] += load(to, v * LANES, width);
        if (merge == MULTIPLY) UNROLLED for (int v = 0; v < VECTORS; v++) values[v] *= load(to, v * LANES, width);
        UNROLLED for (int v = 0; v < VECTORS; v++) store(to, v * LANES, width, values[v]);
    }
}

// With the width and the activation as constants, the loop has no branches.
INLINE void finish_whole(
    const Matrix *m, int column, int top, int rows, floats sums[ROWS][VECTORS], float *y, ptrdiff_t stride
) {
#define WITH(ACTIVATION) \
    if (m->activation == ACTIVATION) finish(m, ACTIVATION, column, COLUMNS, top, rows, sums, y, stride)
    WITH(LINEAR); WITH(GELU); WITH(SILU); WITH(RELU); WITH(SIGMOID);
#undef WITH
}

// The outputs from `first` up to `last`, both multiples of COLUMNS or the end, for each row of `x`.
static void multiply(const Matrix *matrix, int first, int last, const Group *x, int rows, float *y, ptrdiff_t stride) {
    const Matrix m = *matrix;
    int groups = pieces(m.inputs, GROUP), step_bytes = COLUMNS * m.bits / 2;
    int pace = least(64, pieces(step_bytes, rows < ROWS ? 1 : rows / ROWS));
    for (int column = first; column < last; column += COLUMNS) {
        const ints *w = m.tiles + (ptrdiff_t)column / COLUMNS * groups * STEPS * VECTORS * m.bits / 8;
        Wanted wanted = {(const char *)w + groups * STEPS * step_bytes, pace};
        for (int top = 0; top < rows; top += ROWS, wanted.from += groups * STEPS * pace) {
            _Alignas(4 * LANES) floats sums[ROWS][VECTORS];
            int count = least(ROWS, rows - top);
            for (int row = 0; row < count; row++)
                UNROLLED for (int at = 0; at < COLUMNS; at += 64 / sizeof(float))
                    __builtin_prefetch(y + (top + row) * stride + column + at, 1);
            any_tile_sums(&m, w, x + top * groups, groups, count, wanted, sums);
            if (last - column >= COLUMNS) finish_whole(&m, column, top, count, sums, y + column, stride);
            else finish(&m, m.activation, column, last - column, top, count, sums, y + column, stride);
        }
    }
}

// The same matrix, from one of its outputs on. That is a multiple of COLUMNS.
INLINE Matrix from_output(Matrix m, int first) {
    m.tiles += (ptrdiff_t)first * pieces(m.inputs, GROUP) * STEPS * m.bits / (8 * LANES), m.outputs -= first;
    if (m.scales) m.scales += first;
    if (m.bias) m.bias += first;
    return m;
}
