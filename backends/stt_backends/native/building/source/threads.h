// Shares tasks among the caller and any helpers that are awake. It never waits for one that has taken no task.
#pragma once
#include <stdatomic.h>

#include "vectors.h"

enum { CACHE_LINE = 64, IDLE_SPINS = 20000 };

typedef struct Scratch Scratch;
typedef void Task(const void *job, int index, Scratch *scratch);

typedef struct {
    Scratch *scratch;  // the caller's
    int32_t threads;
    _Alignas(CACHE_LINE) atomic_int unclaimed;
    Task *task;
    const void *job;
    int count;
    _Alignas(CACHE_LINE) atomic_int unfinished;
} Pool;

INLINE void pause(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");  // `yield` takes no time on most cores
#endif
}

// The task is read after the claim, and the caller cannot go on to another until this one is finished.
static int take_a_task(Pool *pool, Scratch *scratch) {
    int left = atomic_load(&pool->unclaimed);
    while (left > 0)
        if (atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1)) {
            pool->task(pool->job, pool->count - left, scratch);
            atomic_fetch_sub(&pool->unfinished, 1);
            return 1;
        }
    return 0;
}

static void in_parallel(Pool *pool, Task *task, const void *job, int count) {
    pool->task = task, pool->job = job, pool->count = count;
    atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
    atomic_store_explicit(&pool->unclaimed, count, memory_order_release);
    while (take_a_task(pool, pool->scratch)) {}
    while (atomic_load(&pool->unfinished)) pause();
}

// Returns when it is called away, or after about half a millisecond without work.
static void help_until_idle(Pool *first, Pool *second, Scratch *scratch, atomic_int *is_called_away) {
    for (int idle = 0; idle < IDLE_SPINS && !atomic_load(is_called_away); pause())
        idle = take_a_task(first, scratch) || take_a_task(second, scratch) ? 0 : idle + 1;
}
