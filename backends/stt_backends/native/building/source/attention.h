// Attention over the audio's positions. Each head's keys and values are kept as two INT8 matrices.
#pragma once
#include "scratch.h"

enum { POSITIONS_AHEAD = 8 };  // to ask for early, since each lies on a page of its own

typedef struct {
    int32_t count, size;
} Heads;

// The parts of one head's memory. Each channel is centred and scaled by its range over the positions.
typedef struct {
    float *key_scales, *value_scales, *value_centres;
    ints *keys, *values;
} Memory;

INLINE int padded(int length) { return pieces(length, GROUP) * GROUP; }

INLINE ptrdiff_t memory_bytes(int positions, int size) { return padded(size) * (12 + 2 * padded(positions)); }

INLINE Memory memory_at(char *all, int head, int positions, int size) {
    int channels = padded(size);
    float *scales = (float *)(all + head * memory_bytes(positions, size));
    char *keys = (char *)(scales + 3 * channels);
    char *values = keys + channels * padded(positions);
    return (Memory){scales, scales + channels, scales + 2 * channels, (ints *)keys, (ints *)values};
}

typedef struct {
    const float *keys, *values;  // [positions][heads * size], both with this stride
    ptrdiff_t stride;
    int positions;
    Heads heads;
    char *memory;
} Remembering;

static void find_ranges(const Remembering *job, const float *x, float *centres, float *scales, float *factors) {
    int size = job->heads.size;
    for (int first = 0; first < padded(size); first += COLUMNS) {
        floats low[VECTORS], high[VECTORS];
        UNROLLED for (int v = 0; v < VECTORS; v++) low[v] = high[v] = load(x, first + v * LANES, size);
        for (int position = 1; position < job->positions; position++)
            UNROLLED for (int v = 0, at = first; v < VECTORS; v++, at += LANES) {
                __builtin_prefetch(x + (position + POSITIONS_AHEAD) * job->stride + at);
                floats value = load(x + position * job->stride, at, size);
                low[v] = smaller(low[v], value), high[v] = larger(high[v], value);
            }
        UNROLLED for (int v = 0, at = first; v < VECTORS; v++, at += LANES) {
            // The floor keeps a rounded centre from pushing a nearly constant channel past 127.
            floats scale = (high[v] - low[v]) * (1.0f / 254) + magnitude(high[v]) * 1e-6f + 1e-30f;
            *(floats *)(centres + at) = (low[v] + high[v]) * 0.5f, *(floats *)(scales + at) = scale;
            *(floats *)(factors + at) = 1 / scale;
        }
    }
}

INLINE ints centred(
    const Remembering *job, const float *x, int position, int at, const float *centres, const float *factors
) {
    if (position >= job->positions) return (ints){0} + WEIGHT_OFFSET;
    floats v = load(x + position * job->stride, at, job->heads.size) - *(const floats *)(centres + at);
    return rounded(v * *(const floats *)(factors + at)) ^ WEIGHT_OFFSET;
}

static void remember_head(const void *shared, int head, Scratch *scratch) {
    const Remembering *job = shared;
    int size = job->heads.size, channels = padded(size), positions = padded(job->positions);
    const float *keys = job->keys + head * size, *values = job->values + head * size;
    Memory memory = memory_at(job->memory, head, job->positions, size);
    float *centres = scratch->row, *factors = centres + channels;

    find_ranges(job, keys, centres, memory.key_scales, factors);  // a shift of all keys does not change the softmax
    for (int position = 0; position < positions; position++) {
        int32_t *to = (int32_t *)memory.keys + position / COLUMNS * COLUMNS * channels / 4 + position % COLUMNS;
        for (int at = 0; at < channels; at += LANES) {
            union { bytes all; int32_t fours[LANES / 4]; } key;
            key.all = __builtin_convertvector(centred(job, keys, position, at, centres, factors), bytes);
            UNROLLED for (int four = 0; four < LANES / 4; four++) to[(at / 4 + four) * COLUMNS] = key.fours[four];
        }
    }
    find_ranges(job, values, memory.value_centres, memory.value_scales, factors);
    for (int position = 0; position < positions; position += 4)
        for (int at = 0; at < channels; at += LANES) {
            words fours = {0};
            UNROLLED for (int each = 0; each < 4; each++) {
                ints value = centred(job, values, position + each, at, memory.value_centres, factors);
                fours |= ((words)value & 255) << 8 * each;
            }
            memory.values[(at / COLUMNS * positions + position) / 4 * VECTORS + at % COLUMNS / LANES] = (ints)fours;
        }
}

// The softmax, quantised. Each group is taken from its own peak, which makes that 127.
static void weigh(float *scores, int count, Group *groups) {
    int group_count = pieces(count, GROUP);
    float peaks[MOST_POSITIONS / GROUP], peak = -1e30f, total = 0;
    for (int at = count; at < padded(count); at++) scores[at] = -1e30f;
    for (int group = 0; group < group_count; group++) {
        const floats *own = (const floats *)(scores + group * GROUP);
        floats largest = own[0];
        UNROLLED for (int v = 1; v < GROUP / LANES; v++) largest = larger(largest, own[v]);
        peaks[group] = largest_of(largest);
        peak = peaks[group] > peak ? peaks[group] : peak;
    }
    for (int group = 0; group < group_count; group++) {
        words sums = {0};
        UNROLLED for (int v = 0; v < GROUP / LANES; v++) {
            ints whole = exponential_in_bytes(((const floats *)(scores + group * GROUP))[v] - peaks[group]);
            ((bytes *)groups[group].fours)[v] = __builtin_convertvector(whole, bytes);
            sums += (words)whole;
        }
        groups[group].sum = (int16_t)rounded(splat(sum_of(to_floats((ints)sums))))[0];
    }
    for (int at = 0; at < group_count; at += LANES)
        store(peaks, at, group_count, exponential(smaller(load(peaks, at, group_count) - peak, splat(0))));
    for (int group = 0; group < group_count; group++) total += peaks[group] * groups[group].sum;
    for (int group = 0; group < group_count; group++) groups[group].scale = peaks[group] * (1 / total);
}

// Consecutive queries that attend to the same audio.
typedef struct {
    char *memory;  // [layers][heads]
    const float *key_bias;
    int32_t positions, first, count;
} Span;

typedef struct {
    const float *queries;
    ptrdiff_t stride;
    const Span *spans;
    int span_count, layer;
    Heads heads;
    float *y;  // [queries][heads * size]
    // Null, or for each head a matrix from a query to its score for each distance. A key at the query's own
    // position has the output `same_position`.
    const Matrix *distances;
    int same_position;
} Attending;

static void add_distances(const Attending *job, int head, int top, int rows, int positions, Scratch *scratch) {
    int size = job->heads.size, lowest = job->same_position - (top + rows - 1), first = lowest / COLUMNS * COLUMNS;
    for (int row = 0; row < rows; row++) {
        const float *query = job->queries + (top + row) * job->stride + head * size;
        quantise(query, size, FINEST, scratch->groups + row * pieces(size, GROUP));
    }
    Matrix part = from_output(job->distances[head], first);
    int count = job->same_position - top + positions - first, stride = MOST_POSITIONS + 2 * GROUP;
    multiply(&part, 0, count, scratch->groups, rows, scratch->by_distance, stride);
    for (int row = 0; row < rows; row++) {
        const float *from = scratch->by_distance + row * stride + job->same_position - (top + row) - first;
        float *to = scratch->scores + row * padded(positions);
        for (int at = 0; at < positions; at += LANES) *(floats *)(to + at) += *(const floats *)(from + at);
    }
}

static void attend_with_head(const void *shared, int index, Scratch *scratch) {
    const Attending *job = shared;
    const Span *span = job->spans + index % job->span_count;
    int head = index / job->span_count, size = job->heads.size, positions = span->positions;
    ptrdiff_t width = job->heads.count * size, stride = padded(positions);
    Memory memory = memory_at(span->memory, job->layer * job->heads.count + head, positions, size);
    Matrix keys = {memory.keys, NULL, span->key_bias, positions, size, 8, 0, 0};
    Matrix values = {memory.values, memory.value_scales, memory.value_centres, size, positions, 8, 0, 0};
    for (int top = span->first; top < span->first + span->count; top += ROWS) {
        int rows = least(ROWS, span->first + span->count - top), groups = pieces(positions, GROUP);
        for (int row = 0; row < rows; row++) {
            const float *query = job->queries + (top + row) * job->stride + head * size;
            for (int at = 0; at < size; at += LANES) {
                __builtin_prefetch(query + ROWS * job->stride + at);
                *(floats *)(scratch->row + at) = load(query, at, size) * *(floats *)(memory.key_scales + at);
            }
            quantise(scratch->row, size, FINEST, scratch->groups + row * pieces(size, GROUP));
        }
        multiply(&keys, 0, positions, scratch->groups, rows, scratch->scores, stride);
        if (job->distances) add_distances(job, head, top, rows, positions, scratch);
        for (int row = 0; row < rows; row++)
            weigh(scratch->scores + row * stride, positions, scratch->groups + row * groups);
        multiply(&values, 0, size, scratch->groups, rows, job->y + top * width + head * size, width);
    }
}
