// Replaces logits that came from 4-bit weights by those from all 8.
#pragma once
#include "vectors.h"

enum { BEST = 32 };

typedef struct {
    const int8_t *weights;  // [tokens][width]
    const float *scales;
    int32_t tokens, width;
} Vocabulary;

// A token that a rule has set to minus infinity stays there.
static void rescore_token(const Vocabulary *vocabulary, const float *hidden, float *logits, int token) {
    if (logits[token] == -__builtin_inff()) return;
    const int8_t *w = vocabulary->weights + (ptrdiff_t)token * vocabulary->width;
    floats sums = {0};
    int at = 0;
    for (; at + LANES <= vocabulary->width; at += LANES)
        sums += to_floats(__builtin_convertvector(*(const bytes *)(w + at), ints)) * *(const floats *)(hidden + at);
    float total = sum_of(sums);
    for (; at < vocabulary->width; at++) total += w[at] * hidden[at];
    logits[token] = total * vocabulary->scales[token];
}

static void rescore_best(const Vocabulary *vocabulary, const float *hidden, float *logits) {
    int best[BEST], found = 0;  // in falling order
    float bar = -__builtin_inff();
    for (int start = 0; start < vocabulary->tokens; start += 4 * LANES) {
        int stop = least(start + 4 * LANES, vocabulary->tokens);
        const floats *v = (const floats *)(logits + start);
        if (stop - start == 4 * LANES && largest_of(larger(larger(v[0], v[1]), larger(v[2], v[3]))) <= bar) continue;
        for (int token = start; token < stop; token++) {
            if (!(logits[token] > bar)) continue;
            int place = found < BEST ? found++ : BEST - 1;
            for (; place && logits[best[place - 1]] < logits[token]; place--) best[place] = best[place - 1];
            best[place] = token;
            if (found == BEST) bar = logits[best[BEST - 1]];
        }
    }
    for (int place = 0; place < found; place++) rescore_token(vocabulary, hidden, logits, best[place]);
}
