// What Python calls. It is built once for each instruction set, and needs no C library.
// Nothing here checks a size: the Python side does, before any pointer crosses.
#include "decoder.h"
#include "depthwise.h"
#include "projection.h"

#if defined(_WIN32)
#define EXPORT __declspec(dllexport)
int _fltused;
int DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }
#else
#define EXPORT __attribute__((visibility("default")))
#endif

EXPORT const struct {
    int32_t group, columns, weight_offset, most_inputs, most_positions, most_head_size, pool_bytes, scratch_bytes;
    int32_t gains_from_7_bits;
} layout = {
    GROUP, COLUMNS, WEIGHT_OFFSET, MOST_INPUTS, MOST_POSITIONS, MOST_HEAD_SIZE, sizeof(Pool), sizeof(Scratch),
    GAINS_FROM_7_BITS,
};

EXPORT void start_pool(Pool *pool, Scratch *scratch, int threads) { pool->scratch = scratch, pool->threads = threads; }

EXPORT void help(Pool *first, Pool *second, Scratch *scratch, atomic_int *is_called_away) {
    help_until_idle(first, second, scratch, is_called_away);
}

EXPORT void linear(Pool *pool, const Layer *layer, const float *x, int stride, int rows, float *y) {
    apply_layer(pool, layer, x, stride, rows, y);
}

EXPORT void feed_forward(Pool *pool, const Layer *expand, const Layer *contract, float *x, int rows) {
    apply_pair(pool, expand, &contract->matrix, x, rows);
}

EXPORT void normalise_in_place(Pool *pool, const Norm *norm, float *x, int rows, int width) {
    in_parallel(pool, normalise_some_rows, &(Normalising){norm, x, rows, width}, pieces(rows, BLOCK));
}

EXPORT void depthwise(
    Pool *pool, const Depthwise *layer, const float *x, int rows, int columns, int top, float *y, int output_rows
) {
    Convolving job = {layer, x, rows, columns, top, y, output_rows, pieces(columns, layer->stride)};
    in_parallel(pool, convolve_rows, &job, pieces(output_rows, ROWS_IN_A_TASK));
}

EXPORT int head_bytes(int positions, int size) { return memory_bytes(positions, size); }

EXPORT void remember(
    Pool *pool, const float *keys, const float *values, int stride, int positions, int heads, int size, char *memory
) {
    in_parallel(pool, remember_head, &(Remembering){keys, values, stride, positions, {heads, size}, memory}, heads);
}

EXPORT void attend(
    Pool *pool, const float *queries, int stride, const Span *spans, int count, int heads, int size, float *y,
    const Matrix *distances, int same_position
) {
    Attending job = {queries, stride, spans, count, 0, {heads, size}, y, distances, same_position};
    in_parallel(pool, attend_with_head, &job, count * heads);
}

EXPORT void decode(Pool *pool, const Decoder *decoder, const Step *step) { decode_tokens(pool, decoder, step); }

EXPORT void screen(Pool *pool, const Vocabulary *vocabulary, const float *hidden, int rows, float *logits) {
    const Matrix *m = &vocabulary->screen;
    for (ptrdiff_t top = 0; top < rows; top += BLOCK)
        screen_tokens(pool, vocabulary, hidden + top * m->inputs, least(BLOCK, rows - top), logits + top * m->outputs);
}

EXPORT void rescore(
    Pool *pool, const Vocabulary *vocabulary, const float *hidden, float *logits, const int32_t *also, int count
) {
    rescore_likely(vocabulary, hidden, logits, pool->scratch->row);
    for (int index = 0; index < count; index++) rescore_token(vocabulary, hidden, logits, also[index]);
}

// Returns the likeliest token, and writes its probability.
EXPORT int choose_token(const float *logits, int count, float *probability) {
    int best = likeliest(logits, count);
    *probability = 1 / sum_of_exponentials(logits, count, logits[best]);
    return best;
}

#if defined(__x86_64__)
#include <cpuid.h>

// Bits 0 to 3: AVX2, AVX-VNNI, AVX-512 and AVX-512 VNNI, where the system also saves their registers.
EXPORT int x86_features(void) {
    unsigned a, b, c, d, saved, more = 0;
    __cpuid(1, a, b, c, d);
    if (!(c & bit_OSXSAVE) || !(c & bit_FMA) || __get_cpuid_max(0, NULL) < 7) return 0;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    __cpuid_count(7, 0, a, b, c, d);
    unsigned wide = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    int avx2 = (saved & 0x06) == 0x06 && (b & bit_AVX2), avx512 = avx2 && (saved & 0xe0) == 0xe0 && (b & wide) == wide;
    int avx512_vnni = avx512 && (c & bit_AVX512VNNI);
    if (a >= 1) __cpuid_count(7, 1, more, b, c, d);
    return avx2 | (avx2 && (more & bit_AVXVNNI)) << 1 | avx512 << 2 | avx512_vnni << 3;
}
#endif
