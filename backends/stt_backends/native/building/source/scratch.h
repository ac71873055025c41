// One thread's working memory. Its sizes are the kernels' limits, which Python reads and checks.
#pragma once
#include "products.h"
#include "threads.h"

enum { MOST_INPUTS = 8192, MOST_POSITIONS = 4096, MOST_HEAD_SIZE = 256, BLOCK = 24, MOST_ROWS = 192 };
enum { MOST_GROUPS = 8192 };  // with a few columns of weights, they fit the second cache

struct Scratch {
    float row[MOST_INPUTS];
    float scores[ROWS * MOST_POSITIONS], by_distance[ROWS * (MOST_POSITIONS + 2 * GROUP)];
    float strip[MOST_ROWS * LONGEST_RUN];
    Group groups[MOST_GROUPS];
};
