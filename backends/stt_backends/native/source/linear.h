// A linear layer, perhaps after a layer normalisation.
#pragma once
#include "scratch.h"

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
} Linear;

static void quantise_rows(const Linear *job, int top, int count, Scratch *scratch) {
    int inputs = job->layer->matrix.inputs;
    for (int row = 0; row < count; row++) {
        const float *x = job->x + (top + row) * job->stride;
        if (job->layer->norm.gain) normalise(&job->layer->norm, x, inputs, scratch->row), x = scratch->row;
        quantise(x, inputs, scratch->groups + row * pieces(inputs, GROUP));
    }
}

static void some_rows(const void *shared, int index, Scratch *scratch) {
    const Linear *job = shared;
    const Matrix *m = &job->layer->matrix;
    int top = index * BLOCK, count = least(BLOCK, job->rows - top);
    quantise_rows(job, top, count, scratch);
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

// With few rows the time goes into reading the weights, so threads share those out. With many, they share the rows.
static void apply_layer(Pool *pool, const Layer *layer, const float *x, ptrdiff_t stride, int rows, float *y) {
    Linear job = {layer, x, stride, rows, y};
    if (rows > BLOCK) return in_parallel(pool, some_rows, &job, pieces(rows, BLOCK));
    quantise_rows(&job, 0, rows, pool->scratch);
    share_columns(pool, &layer->matrix, rows, y);
}
