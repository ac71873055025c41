// A depthwise convolution in float, over rows and columns, with the channels last.
#pragma once
#include "scratch.h"

enum { ROWS_IN_A_TASK = 4, AT_ONCE = 8 };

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

// So many channels from `first`, at one place. Where `count` and `has_one_input` are constants, it has no branches.
INLINE void convolve_at(
    const Convolving *job, const Depthwise *d, int has_one_input, int top, int left, int first, int count, float *y
) {
    floats sums[AT_ONCE];
    UNROLLED for (int v = 0; v < AT_ONCE; v++) sums[v] = load(d->bias + first, v * LANES, count);
    for (int row = top < 0 ? -top : 0; row < least(d->height, job->rows - top); row++)
        for (int column = left < 0 ? -left : 0; column < least(d->width, job->columns - left); column++) {
            ptrdiff_t place = (ptrdiff_t)(top + row) * job->columns + left + column;
            const float *taps = d->taps + (row * d->width + column) * d->channels + first;
            const float *x = job->x + (has_one_input ? place : place * d->channels + first);
            UNROLLED for (int v = 0; v < AT_ONCE; v++)
                sums[v] += (has_one_input ? splat(*x) : load(x, v * LANES, count)) * load(taps, v * LANES, count);
        }
    UNROLLED for (int v = 0; v < AT_ONCE; v++) store(y + first, v * LANES, count, activated(sums[v], d->activation));
}

static void convolve_rows(const void *shared, int index, Scratch *scratch) {
    const Convolving job = *(const Convolving *)shared;
    const Depthwise d = *job.layer;
    for (int row = index * ROWS_IN_A_TASK; row < least(job.output_rows, (index + 1) * ROWS_IN_A_TASK); row++)
        for (int column = 0; column < job.output_columns; column++) {
            float *y = job.y + ((ptrdiff_t)row * job.output_columns + column) * d.channels;
            int top = job.top + row * d.stride, left = column * d.stride - d.width / 2, first = 0;
            for (; first + AT_ONCE * LANES <= d.channels; first += AT_ONCE * LANES)
                if (d.has_one_input) convolve_at(&job, &d, 1, top, left, first, AT_ONCE * LANES, y);
                else convolve_at(&job, &d, 0, top, left, first, AT_ONCE * LANES, y);
            if (first < d.channels) convolve_at(&job, &d, d.has_one_input, top, left, first, d.channels - first, y);
        }
}
