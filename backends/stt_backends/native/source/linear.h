// A linear layer, perhaps after a layer normalisation.
#pragma once
#include "scratch.h"

enum { CACHED_WEIGHTS = 1 << 19 };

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
        quantise(x, inputs, groups + row * pieces(inputs, GROUP));
    }
}

static void some_rows(const void *shared, int index, Scratch *scratch) {
    const Linear *job = shared;
    const Matrix *m = &job->layer->matrix;
    int top = index * BLOCK, count = least(BLOCK, job->rows - top);
    quantise_rows(job, top, count, scratch->row, scratch->groups);
    multiply(m, 0, m->outputs, scratch->groups, count, job->y + (ptrdiff_t)top * m->outputs, m->outputs);
}

typedef struct {
    const Matrix *matrix;
    const Group *x;
    int rows, columns_each;
    float *y;
} Product;

static void some_columns(const void *shared, int index, Scratch *scratch) {
    const Product *job = shared;
    int first = index * job->columns_each, outputs = job->matrix->outputs;
    multiply(job->matrix, first, least(outputs, first + job->columns_each), job->x, job->rows, job->y, outputs);
}

// The rows are those in the caller's scratch.
static void share_columns(Pool *pool, const Matrix *matrix, int rows, float *y) {
    Product job = {matrix, pool->scratch->groups, rows, pieces(matrix->outputs, pool->threads * COLUMNS) * COLUMNS, y};
    in_parallel(pool, some_columns, &job, pieces(matrix->outputs, job.columns_each));
}

static void quantise_some_rows(const void *shared, int index, Scratch *scratch) {
    const Linear *job = shared;
    int top = index * ROWS, groups = pieces(job->layer->matrix.inputs, GROUP);
    quantise_rows(job, top, least(ROWS, job->rows - top), scratch->row, job->groups + top * groups);
}

// Threads share out the rows if the weights fit their caches. Otherwise the time goes into reading the weights, so
// they share those, and read them once for as many rows as fit.
static void apply_layer(Pool *pool, const Layer *layer, const float *x, ptrdiff_t stride, int rows, float *y) {
    const Matrix *m = &layer->matrix;
    Linear job = {layer, x, stride, rows, y, pool->scratch->groups};
    if (rows > BLOCK && m->outputs <= CACHED_WEIGHTS / m->inputs)
        return in_parallel(pool, some_rows, &job, pieces(rows, BLOCK));
    int most = MOST_GROUPS / pieces(m->inputs, GROUP) / ROWS * ROWS;
    int each = pieces(rows, pieces(rows, most) * ROWS) * ROWS;
    for (int top = 0; top < rows; top += each) {
        job.x = x + top * stride, job.rows = least(each, rows - top);
        if (job.rows > BLOCK) in_parallel(pool, quantise_some_rows, &job, pieces(job.rows, ROWS));
        else quantise_rows(&job, 0, job.rows, pool->scratch->row, job.groups);
        share_columns(pool, m, job.rows, y + (ptrdiff_t)top * m->outputs);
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
