/* The mount's side of the poker: a queue of events to raise, one for each path. */
#pragma once

#include "fs/tree/shape.h"

typedef enum { POKE_CREATED, POKE_REMOVED, POKE_CHANGED, POKE_GROWN } PokeKind;

typedef struct {
    char *path;
    PokeKind kind;
    const Shape *shape;
    bool is_second_try;
} Poke;

/* `done` is called when a round is over. */
void pokes_start(const char *mount_point, void (*done)(void));

void pokes_add(const char *path, const Shape *shape, PokeKind kind);
bool pokes_are_queued(void);

/* Starts a round of all that are queued now. False if there are none, and then `done` is not
 * called. */
bool pokes_send(void);

bool pokes_are_from(pid_t pid);

/* The poke of that path in the batch that was sent, until pokes_landed(). */
const Poke *pokes_in_flight(const char *path);
void pokes_landed(const char *path);
