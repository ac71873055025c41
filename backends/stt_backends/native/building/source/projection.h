// From a hidden state to logits: 2-bit weights estimate all, and 8-bit ones replace those that could matter.
#pragma once
#include "linear.h"

enum { SCAN = 4 * LANES, WAITING = 8 };

typedef struct {
    Table exact;
    Matrix screen;                 // of each token's difference from the mean, over each channel's spread
    const float *means, *spreads;  // [width]
    const float *errors;           // [tokens]: the RMS of the screen's rounding
} Vocabulary;

static void spread_out(const Vocabulary *vocabulary, const float *hidden, float *row) {
    int width = vocabulary->screen.inputs;
    for (int at = 0; at < width; at += LANES)
        store(row, at, width, load(hidden, at, width) * load(vocabulary->spreads, at, width));
}

// `rows` is at most BLOCK.
static void screen_tokens(Pool *pool, const Vocabulary *vocabulary, const float *hidden, int rows, float *logits) {
    int width = vocabulary->screen.inputs;
    float shared[BLOCK];  // the mean token's logit
    for (int row = 0; row < rows; row++, hidden += width) {
        shared[row] = dot(hidden, vocabulary->means, width);
        spread_out(vocabulary, hidden, pool->scratch->row);
        quantise(pool->scratch->row, width, FINEST, pool->scratch->groups + row * pieces(width, GROUP));
    }
    Matrix screen = vocabulary->screen;
    screen.row_bias = shared;
    share_columns(pool, &screen, pool->scratch->groups, rows, logits, NULL, NULL);
}

static void rescore_token(const Vocabulary *vocabulary, const float *hidden, float *logits, int token) {
    if (logits[token] == -__builtin_inff()) return;  // a rule has forbidden it
    int width = vocabulary->screen.inputs, at = 0;
    const int8_t *w = vocabulary->exact.rows + (ptrdiff_t)token * width;
    floats sums = {0};
    for (; at + LANES <= width; at += LANES)
        sums += to_floats(__builtin_convertvector(*(const bytes *)(w + at), ints)) * *(const floats *)(hidden + at);
    float total = sum_of(sums);
    for (; at < width; at++) total += w[at] * hidden[at];
    logits[token] = total * vocabulary->exact.scales[token];
}

INLINE float largest_in(const float *logits, int start, int count) {
    const floats *v = (const floats *)(logits + start);
    if (count - start >= SCAN) return largest_of(larger(larger(v[0], v[1]), larger(v[2], v[3])));
    float peak = logits[start];
    while (++start < count) peak = logits[start] > peak ? logits[start] : peak;
    return peak;
}

static int likeliest(const float *logits, int count) {
    int best = 0;
    float peak = -__builtin_inff();
    for (int start = 0; start < count; start += SCAN) {
        float found = largest_in(logits, start, count);
        if (found > peak) peak = found, best = start;
    }
    while (best < count - 1 && logits[best] != peak) best++;
    return best;
}

// Each token that may have a twentieth of the best one's probability, allowing for six times its own error.
static void rescore_likely(const Vocabulary *vocabulary, const float *hidden, float *logits, float *row) {
    int tokens = vocabulary->screen.outputs, width = vocabulary->screen.inputs, best = likeliest(logits, tokens);
    rescore_token(vocabulary, hidden, logits, best);
    spread_out(vocabulary, hidden, row);
    float bar = logits[best] - 3, reach = 6 * __builtin_sqrtf(dot(row, row, width));
    int waiting[WAITING], found = 0;  // for their weights to arrive
    for (int start = 0; start < tokens; start += SCAN) {
        floats hopes = splat(bar);
        UNROLLED for (int v = 0, at = start; v < SCAN / LANES; v++, at += LANES)
            hopes = larger(load(logits, at, tokens) + reach * load(vocabulary->errors, at, tokens), hopes);
        if (!(largest_of(hopes) > bar)) continue;
        for (int token = start; token < least(start + SCAN, tokens); token++) {
            if (!(logits[token] + reach * vocabulary->errors[token] > bar)) continue;
            for (int at = 0; at < width; at += CACHE_LINE)
                __builtin_prefetch(vocabulary->exact.rows + (ptrdiff_t)token * width + at);
            if (found >= WAITING) rescore_token(vocabulary, hidden, logits, waiting[found % WAITING]);
            waiting[found++ % WAITING] = token;
        }
    }
    for (int place = 0; place < least(found, WAITING); place++)
        rescore_token(vocabulary, hidden, logits, waiting[place]);
}

static float sum_of_exponentials(const float *logits, int count, float peak) {
    floats sums = {0};
    int at = 0;
    for (; at + LANES <= count; at += LANES) sums += exponential(*(const floats *)(logits + at) - peak);
    float total = sum_of(sums);
    for (; at < count; at++) total += exponential(splat(logits[at] - peak))[0];
    return total;
}
