#include "team.h"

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
} Seat;

struct Team {
    int size;
    Task task;
    void *context;
    _Atomic uint64_t round;
    Seat seats[];
};

static const uint64_t DISMISSED = UINT64_MAX;

Team *team_new(int size) {
    Team *team = calloc(1, sizeof(Team) + (size + 1) * sizeof(Seat));
    if (team) team->size = size;
    return team;
}

void team_free(Team *team) { free(team); }
void team_dismiss(Team *team) { atomic_store(&team->round, DISMISSED); }

/* Spins at first, then gives the core away: whoever we wait for may need it. */
static void wait_a_little(unsigned tries) {
    if (tries > 2000) yield_core();
#if defined(__x86_64__)
    else __builtin_ia32_pause();
#endif
}

static void try_part(Team *team, int part, uint64_t round) {
    Seat *seat = &team->seats[part];
    uint64_t unclaimed = round - 1;
    if (atomic_compare_exchange_strong(&seat->claimed, &unclaimed, round)) {
        team->task(team->context, part, team->size);
        atomic_store_explicit(&seat->finished, round, memory_order_release);
    }
}

void team_run(Team *team, Task task, void *context) {
    uint64_t round = atomic_load_explicit(&team->round, memory_order_relaxed) + 1;
    team->task = task;
    team->context = context;
    atomic_store_explicit(&team->round, round, memory_order_release);
    task(context, 0, team->size);
    for (int part = 1; part < team->size; part++)
        if (atomic_load(&team->seats[part].claimed) != round) try_part(team, part, round);
    for (int part = 1; part < team->size; part++)
        for (unsigned tries = 0; atomic_load(&team->seats[part].finished) != round; tries++)
            wait_a_little(tries);
}

void team_serve(Team *team, int part) {
    uint64_t mode = flush_subnormals();
    for (uint64_t seen = 0, round;; seen = round) {
        for (unsigned tries = 0; (round = atomic_load(&team->round)) == seen; tries++)
            wait_a_little(tries);
        if (round == DISMISSED) break;
        try_part(team, part, round);
    }
    restore_float_mode(mode);
}
