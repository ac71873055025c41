// A depthwise convolution in float, over rows and columns, with the channels last.
#pragma once
#include "scratch.h"

enum { ROWS_IN_A_TASK = 8, AT_ONCE = 4 };

typedef struct {
    const float *taps, *bias;  // [height][width][channels], and [channels]
    int32_t height, width, stride, channels, activation;
    int32_t has_one_input;  // which every channel then reads
} Depthwise;

typedef struct {
    const Depthwise *layer;
    const float *x;  // [rows][columns][channels, or 1], with zeros all around
    int rows, columns, top;  // `top` is the row under the first output's first tap
    float *y;
    int output_rows, output_columns;
} Convolving;

INLINE void convolve_at(const Convolving *job, const Depthwise *d, int top, int left, float *y) {
    int first_row = top < 0 ? -top : 0, last_row = least(d->height, job->rows - top);
    int first_column = left < 0 ? -left : 0, last_column = least(d->width, job->columns - left);
    for (int first = 0; first < d->channels; first += AT_ONCE * LANES) {
        floats sums[AT_ONCE];
        UNROLLED for (int v = 0; v < AT_ONCE; v++) sums[v] = load(d->bias, first + v * LANES, d->channels);
        for (int row = first_row; row < last_row; row++)
            for (int column = first_column; column < last_column; column++) {
                ptrdiff_t place = (ptrdiff_t)(top + row) * job->columns + left + column;
                const float *taps = d->taps + (row * d->width + column) * d->channels;
                UNROLLED for (int v = 0, at = first; v < AT_ONCE; v++, at += LANES) {
                    floats x = d->has_one_input ? splat(job->x[place]) : load(job->x + place * d->channels, at, d->channels);
                    sums[v] += x * load(taps, at, d->channels);
                }
            }
        UNROLLED for (int v = 0; v < AT_ONCE; v++)
            store(y, first + v * LANES, d->channels, activated(sums[v], d->activation));
    }
}

static void convolve_rows(const void *shared, int index, Scratch *scratch) {
    const Convolving job = *(const Convolving *)shared;
    const Depthwise d = *job.layer;
    for (int row = index * ROWS_IN_A_TASK; row < least(job.output_rows, (index + 1) * ROWS_IN_A_TASK); row++)
        for (int column = 0; column < job.output_columns; column++) {
            float *y = job.y + ((ptrdiff_t)row * job.output_columns + column) * d.channels;
            convolve_at(&job, &d, job.top + row * d.stride, column * d.stride - d.width / 2, y);
        }
}
