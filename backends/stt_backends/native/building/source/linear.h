// A linear layer, perhaps after a layer normalisation.
#pragma once
#include "scratch.h"

enum { CACHED_WEIGHTS = 1 << 19, MOST_SHARES = 32 };

typedef struct {
    const float *gain, *shift;  // null for none
    float epsilon;
} Norm;

typedef struct {
    Norm norm;
    Matrix matrix;
} Layer;

static void normalise(const Norm *norm, const float *x, int width, float *y) {
    floats sums = {0};
    for (int at = 0; at < width; at += LANES) sums += load(x, at, width);
    float mean = sum_of(sums) / width;
    sums = splat(0);
    for (int at = 0; at < width; at += LANES) {
        store(y, at, width, load(x, at, width) - mean);
        sums += load(y, at, width) * load(y, at, width);
    }
    float factor = 1 / __builtin_sqrtf(sum_of(sums) / width + norm->epsilon);
    for (int at = 0; at < width; at += LANES)
        store(y, at, width, load(y, at, width) * factor * load(norm->gain, at, width) + load(norm->shift, at, width));
}

typedef struct {
    const Layer *layer;
    const float *x;
    ptrdiff_t stride;  // of x. It is below the layer's inputs for a convolution, whose rows overlap.
    int rows;
    float *y;
    Group *groups;  // for rows that all threads read
} Linear;

static void quantise_rows(const Linear *job, int top, int count, float *normalised, Group *groups) {
    int inputs = job->layer->matrix.inputs;
    for (int row = 0; row < count; row++) {
        const float *x = job->x + (top + row) * job->stride;
        if (job->layer->norm.gain) normalise(&job->layer->norm, x, inputs, normalised), x = normalised;
        quantise(x, inputs, rounding_for(&job->layer->matrix), groups + row * pieces(inputs, GROUP));
    }
}

static void some_rows(const void *shared, int index, Scratch *scratch) {
    const Linear *job = shared;
    const Matrix *m = &job->layer->matrix;
    int top = index * BLOCK, count = least(BLOCK, job->rows - top);
    quantise_rows(job, top, count, scratch->row, scratch->groups);
    multiply(m, 0, m->outputs, scratch->groups, count, job->y + (ptrdiff_t)top * m->outputs, m->outputs);
}

// A product whose columns the threads share, in strips. Its outputs go to `y`, or are quantised into `groups`.
typedef struct {
    const Matrix *matrix;
    const Group *x;
    int rows;
    float *y;
    Group *groups;
    Rounding rounding;  // of `groups`
    int strip_width, shares;
    struct { _Alignas(CACHE_LINE) atomic_int strips; } taken[MOST_SHARES];
} Product;

static void one_strip(const Product *job, int first, Scratch *scratch) {
    const Matrix *m = job->matrix;
    int count = least(job->strip_width, m->outputs - first), groups = pieces(m->outputs, GROUP);
    if (job->y) return multiply(m, first, first + count, job->x, job->rows, job->y, m->outputs);
    Matrix part = from_output(*m, first);
    multiply(&part, 0, count, job->x, job->rows, scratch->strip, job->strip_width);
    for (int row = 0; row < job->rows; row++) {
        Group *own = job->groups + row * groups + first / GROUP;
        quantise(scratch->strip + row * job->strip_width, count, job->rounding, own);
    }
}

// A thread takes its own share in order, since each strip fetches the next one's weights. Then it helps the others.
static void some_strips(const void *shared, int index, Scratch *scratch) {
    Product *job = (Product *)shared;
    int strips = pieces(job->matrix->outputs, job->strip_width), each = pieces(strips, job->shares);
    if (each == 1 && index < strips) one_strip(job, index * job->strip_width, scratch);
    for (int turn = 0; each > 1 && turn < job->shares; turn++) {
        int share = (index + turn) % job->shares, count = least(each, strips - share * each), strip;
        while ((strip = atomic_fetch_add(&job->taken[share].strips, 1)) < count)
            one_strip(job, (share * each + strip) * job->strip_width, scratch);
    }
}

// With `groups` in place of `y`, the outputs are quantised for the matrix `next`.
static void share_columns(
    Pool *pool, const Matrix *matrix, const Group *x, int rows, float *y, Group *groups, const Matrix *next
) {
    Product job;
    job.matrix = matrix, job.x = x, job.rows = rows, job.y = y, job.groups = groups;
    job.rounding = next ? rounding_for(next) : FINEST;
    job.shares = least(pool->threads, MOST_SHARES);
    int whole_share = pieces(matrix->outputs, job.shares * COLUMNS) * COLUMNS;
    job.strip_width = rows > BLOCK || groups ? job.rounding.run : whole_share;
    for (int share = 0; share < job.shares; share++) atomic_init(&job.taken[share].strips, 0);
    in_parallel(pool, some_strips, &job, job.shares);
}

static void quantise_some_rows(const void *shared, int index, Scratch *scratch) {
    const Linear *job = shared;
    int top = index * ROWS, groups = pieces(job->layer->matrix.inputs, GROUP);
    quantise_rows(job, top, least(ROWS, job->rows - top), scratch->row, job->groups + top * groups);
}

// Into the caller's scratch, which it returns.
static Group *quantise_for_all(Pool *pool, const Layer *layer, const float *x, ptrdiff_t stride, int rows) {
    Linear job = {layer, x, stride, rows, NULL, pool->scratch->groups};
    if (rows > BLOCK) in_parallel(pool, quantise_some_rows, &job, pieces(rows, ROWS));
    else quantise_rows(&job, 0, rows, pool->scratch->row, job.groups);
    return job.groups;
}

// How many to take at once, in equal parts, so that their groups fit the scratch.
static int rows_at_once(int rows, int groups_each) {
    int most = least(MOST_GROUPS / groups_each, MOST_ROWS) / ROWS * ROWS;
    return rows ? pieces(rows, pieces(rows, most) * ROWS) * ROWS : 0;
}

// Threads share out the rows if the weights fit their caches. Otherwise the time goes into reading the weights, so
// they share those, and read them once for as many rows as fit.
static void apply_layer(Pool *pool, const Layer *layer, const float *x, ptrdiff_t stride, int rows, float *y) {
    const Matrix *m = &layer->matrix;
    if (rows > BLOCK && m->outputs <= CACHED_WEIGHTS / m->inputs)
        return in_parallel(pool, some_rows, &(Linear){layer, x, stride, rows, y}, pieces(rows, BLOCK));
    for (ptrdiff_t top = 0, each = rows_at_once(rows, pieces(m->inputs, GROUP)); top < rows; top += each) {
        int count = least(each, rows - top);
        Group *groups = quantise_for_all(pool, layer, x + top * stride, stride, count);
        share_columns(pool, m, groups, count, y + top * m->outputs, NULL, NULL);
    }
}

// Two layers, from `x` back into it. What lies between them is quantised as it comes, and never stored in float.
static void apply_pair(Pool *pool, const Layer *expand, const Matrix *contract, float *x, int rows) {
    int width = contract->outputs, groups_each = pieces(width, GROUP);
    int each = rows_at_once(rows, groups_each + pieces(contract->inputs, GROUP));
    for (ptrdiff_t top = 0; top < rows; top += each) {
        int count = least(each, rows - top);
        Group *groups = quantise_for_all(pool, expand, x + top * width, width, count);
        share_columns(pool, &expand->matrix, groups, count, NULL, groups + count * groups_each, contract);
        share_columns(pool, contract, groups + count * groups_each, count, x + top * width, NULL, NULL);
    }
}

typedef struct {
    const Norm *norm;
    float *x;
    int rows, width;
} Normalising;

static void normalise_some_rows(const void *shared, int index, Scratch *scratch) {
    const Normalising *job = shared;
    for (ptrdiff_t row = index * BLOCK; row < least(job->rows, (index + 1) * BLOCK); row++)
        normalise(job->norm, job->x + row * job->width, job->width, job->x + row * job->width);
}
