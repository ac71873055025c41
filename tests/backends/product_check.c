// Compares the kernels' matrix product with plain loops, for a processor on which no Python is at hand.
// Its exit status is 0 if they agree. It has no C library, which Zig would take minutes to build.
#include "products.h"

enum { MOST_ROWS = 19, OUTPUTS = 37, INPUTS = 200, GROUPS = (INPUTS + GROUP - 1) / GROUP };
enum { TILES = (OUTPUTS + COLUMNS - 1) / COLUMNS };

static int8_t weights[OUTPUTS][INPUTS];
static int8_t tiles[TILES][GROUPS * STEPS][COLUMNS][4];
static Group groups[MOST_ROWS][GROUPS];
static float found[MOST_ROWS][OUTPUTS];

static int random_byte(void) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return (int8_t)(state >> 24);
}

static double expected(int row, int output) {
    double sum = 0;
    for (int input = 0; input < INPUTS; input++) {
        const Group *group = &groups[row][input / GROUP];
        sum += (double)group->scale * ((const int8_t *)group->fours)[input % GROUP] * weights[output][input];
    }
    return sum;
}

static int products_agree(int extra_groups) {
    Matrix matrix = {.tiles = (const ints *)tiles, .outputs = OUTPUTS, .inputs = INPUTS, .bits = 8};
    matrix.extra_groups = extra_groups;
    for (int output = 0; output < OUTPUTS; output++)
        for (int input = 0; input < INPUTS; input++) {
            weights[output][input] = random_byte();
            tiles[output / COLUMNS][input / 4][output % COLUMNS][input % 4] = weights[output][input];
        }
    for (int row = 0; row < MOST_ROWS; row++) {
        float x[INPUTS];
        for (int input = 0; input < INPUTS; input++) x[input] = random_byte() / 300.0f;
        quantise(x, INPUTS, rounding_for(&matrix), groups[row]);
    }
    for (int rows = 1; rows <= MOST_ROWS; rows++) {
        multiply(&matrix, 0, OUTPUTS, groups[0], rows, found[0], OUTPUTS);
        for (int row = 0; row < rows; row++)
            for (int output = 0; output < OUTPUTS; output++)
                if (!(__builtin_fabs(found[row][output] - expected(row, output)) < 1e-3)) return 0;
    }
    return 1;
}

void _start(void) {
    long status = products_agree(0) && products_agree(2) ? 0 : 1;
    __asm__ volatile("mov x0, %0; mov x8, #93; svc #0" ::"r"(status) : "x0", "x8");  // Linux's exit
}
