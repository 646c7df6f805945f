/* Fork and join among threads that the caller starts, fast enough to split a single sample.
 * The leader takes over any part that its thread has not claimed, so a thread that is late,
 * descheduled or never started costs time but cannot hang the team. */
#ifndef FASTFC_TEAM_H
#define FASTFC_TEAM_H

typedef struct Team Team;
typedef void (*Task)(void *context, int part, int parts);

Team *team_new(int size); /* NULL if memory is short */
void team_free(Team *team);

/* For the leader: runs every part of a task, and returns when all are done. */
void team_run(Team *team, Task task, void *context);

/* For thread number part, from 1: works until the team is dismissed. */
void team_serve(Team *team, int part);
void team_dismiss(Team *team);

#endif
