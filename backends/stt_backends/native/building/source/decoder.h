// New tokens of several sequences through a decoder's blocks.
#pragma once
#include "attention.h"
#include "linear.h"

typedef struct {
    Layer own_queries_keys_values, own_output, audio_query, audio_output, expand, contract;
} Block;

typedef struct {
    Table tokens, positions;
    const Block *blocks;
    Norm final_norm;
    Heads heads;
    int32_t layers;
} Decoder;

// Each token has a slot in the cache, and a sequence is a list of slots. So beams share their past, and none is copied.
typedef struct {
    const int32_t *tokens;  // [rows][count]
    float *x;               // [rows * count][width]: their hidden states
    float *queries;  // [layers][rows * count][width], of the attention to the audio
    float *mixed, *expanded;  // working memory, for [rows * count] of the width and of the feed-forward size
    float *cache;          // [layers][capacity][3 * width]
    int32_t *slots;        // [rows][longest]. Those of the new tokens are added here.
    const Span *spans;
    int32_t span_count, rows, count, longest, capacity;
    int32_t length, first_slot;  // of the sequences so far, and for the new tokens
} Step;

typedef struct {
    const Step *step;
    const float *cache;  // one layer's
    Heads heads;
} LookingBack;

// Replaces the scores by their exponentials, and returns the sum of those.
static float exponentiate(float *scores, int count) {
    int whole = pieces(count, LANES) * LANES;
    for (int at = count; at < whole; at++) scores[at] = -1e30f;
    floats peaks = *(floats *)scores, sums = {0};
    for (int at = LANES; at < whole; at += LANES) peaks = larger(peaks, *(floats *)(scores + at));
    float peak = largest_of(peaks);
    for (int at = 0; at < whole; at += LANES)
        sums += *(floats *)(scores + at) = exponential(*(floats *)(scores + at) - peak);
    return sum_of(sums);
}

static void look_back_with_head(const void *shared, int index, Scratch *scratch) {
    const LookingBack *job = shared;
    const Step *step = job->step;
    int size = job->heads.size, token = index / job->heads.count, head = index % job->heads.count;
    int seen = step->length + token % step->count + 1;
    ptrdiff_t width = job->heads.count * size;
    const int32_t *slots = step->slots + token / step->count * step->longest;
    const float *own = job->cache + head * size, *query = own + slots[seen - 1] * 3 * width;
    for (int past = 0; past < seen; past++)
        scratch->scores[past] = dot(query, own + (slots[past] * 3 + 1) * width, size);
    float factor = 1 / exponentiate(scratch->scores, seen);
    for (int at = 0; at < size; at += LANES) {
        floats sums = {0};
        for (int past = 0; past < seen; past++)
            sums += scratch->scores[past] * load(own + (slots[past] * 3 + 2) * width, at, size);
        store(step->mixed + token * width + head * size, at, size, sums * factor);
    }
}

static void embed(const Decoder *decoder, int token, int position, int width, float *x) {
    const int8_t *word = decoder->tokens.rows + (ptrdiff_t)token * width;
    const int8_t *place = decoder->positions.rows + (ptrdiff_t)position * width;
    float word_scale = decoder->tokens.scales[token], place_scale = decoder->positions.scales[position];
    for (int at = 0; at < width; at++) x[at] = word[at] * word_scale + place[at] * place_scale;
}

static void decode_tokens(Pool *pool, const Decoder *decoder, const Step *step) {
    Heads heads = decoder->heads;
    int tokens = step->rows * step->count, first_slot = step->first_slot;
    ptrdiff_t width = heads.count * heads.size;
    for (int token = 0; token < tokens; token++) {
        int position = step->length + token % step->count;
        embed(decoder, step->tokens[token], position, width, step->x + token * width);
        step->slots[token / step->count * step->longest + position] = first_slot + token;
    }
    for (int layer = 0; layer < decoder->layers; layer++) {
        const Block *block = decoder->blocks + layer;
        float *cache = step->cache + 3 * width * step->capacity * layer;
        float *queries = step->queries + width * tokens * layer;

        apply_layer(pool, &block->own_queries_keys_values, step->x, width, tokens, cache + 3 * width * first_slot);
        in_parallel(pool, look_back_with_head, &(LookingBack){step, cache, heads}, tokens * heads.count);
        apply_layer(pool, &block->own_output, step->mixed, width, tokens, step->x);

        apply_layer(pool, &block->audio_query, step->x, width, tokens, queries);
        Attending attending = {queries, width, step->spans, step->span_count, layer, heads, step->mixed};
        in_parallel(pool, attend_with_head, &attending, step->span_count * heads.count);
        apply_layer(pool, &block->audio_output, step->mixed, width, tokens, step->x);

        apply_layer(pool, &block->expand, step->x, width, tokens, step->expanded);
        apply_layer(pool, &block->contract, step->expanded, block->contract.matrix.inputs, tokens, step->x);
    }
    for (int token = 0; token < tokens; token++)
        normalise(&decoder->final_norm, step->x + token * width, width, step->x + token * width);
}
