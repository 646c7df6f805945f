/* Fork and join among threads that the caller starts, fast enough to split a single sample.
 * The leader takes over any part that its thread has not claimed, so a thread that is late,
 * descheduled or never started costs time but cannot hang the pool. */
#ifndef FASTFC_THREAD_POOL_H
#define FASTFC_THREAD_POOL_H

typedef struct Pool Pool;
typedef void (*Task)(void *context, int part, int parts);

Pool *pool_new(int size); /* NULL if memory is short */
void pool_free(Pool *pool);

/* For the leader: runs every part of a task, and returns when all are done. */
void pool_run(Pool *pool, Task task, void *context);

/* For thread number part, from 1: works until the pool is dismissed. */
void pool_serve(Pool *pool, int part);
void pool_shut_down(Pool *pool);

#endif
