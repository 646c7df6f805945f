#include "thread_pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "kernels.h"

#if defined(_WIN32)
#include <windows.h>
#define yield_core SwitchToThread
#else
#include <sched.h>
#define yield_core sched_yield
#endif

/* The last round of one part that was claimed, and that was finished, on cache lines of its own. */
typedef struct {
    char padding[2 * LINE_BYTES];
    _Atomic uint64_t claimed, finished;
} Slot;

struct Pool {
    int size;
    Task task;
    void *context;
    _Atomic uint64_t round;
    Slot slots[];
};

static const uint64_t SHUT_DOWN = UINT64_MAX;

Pool *pool_new(int size) {
    Pool *pool = calloc(1, sizeof(Pool) + (size + 1) * sizeof(Slot));
    if (pool) pool->size = size;
    return pool;
}

void pool_free(Pool *pool) { free(pool); }
void pool_shut_down(Pool *pool) { atomic_store(&pool->round, SHUT_DOWN); }

/* Spins at first, then gives the core away: whoever we wait for may need it. */
static void wait_a_little(unsigned tries) {
    enum { SPINS = 2000 }; /* some tens of microseconds */
    if (tries > SPINS) yield_core();
#if defined(__x86_64__)
    else __builtin_ia32_pause();
#endif
}

static void try_part(Pool *pool, int part, uint64_t round) {
    Slot *slot = &pool->slots[part];
    uint64_t unclaimed = round - 1;
    if (atomic_compare_exchange_strong(&slot->claimed, &unclaimed, round)) {
        pool->task(pool->context, part, pool->size);
        atomic_store_explicit(&slot->finished, round, memory_order_release);
    }
}

void pool_run(Pool *pool, Task task, void *context) {
    uint64_t round = atomic_load_explicit(&pool->round, memory_order_relaxed) + 1;
    pool->task = task;
    pool->context = context;
    atomic_store_explicit(&pool->round, round, memory_order_release);
    task(context, 0, pool->size);
    for (int part = 1; part < pool->size; part++)
        if (atomic_load(&pool->slots[part].claimed) != round) try_part(pool, part, round);
    for (int part = 1; part < pool->size; part++)
        for (unsigned tries = 0; atomic_load(&pool->slots[part].finished) != round; tries++)
            wait_a_little(tries);
}

void pool_serve(Pool *pool, int part) {
    uint64_t mode = flush_subnormals();
    for (uint64_t seen = 0, round;; seen = round) {
        for (unsigned tries = 0; (round = atomic_load(&pool->round)) == seen; tries++)
            wait_a_little(tries);
        if (round == SHUT_DOWN) break;
        try_part(pool, part, round);
    }
    restore_float_mode(mode);
}
