/* The mount's side of the notifier: a queue of events to raise, one for each path. */
#pragma once

#include "fs/tree/pattern.h"

typedef enum { EVENT_CREATED, EVENT_REMOVED, EVENT_CHANGED, EVENT_GROWN } EventKind;

typedef struct {
    char *path;
    EventKind kind;
    const Pattern *pattern;
    bool is_second_try;
} Event;

/* `done` is called when a round is over. */
void events_start(const char *mount_point, void (*done)(void));

void events_add(const char *path, const Pattern *pattern, EventKind kind);
bool events_are_queued(void);

/* Starts a round of all that are queued now. False if there are none, and then `done` is not
 * called. */
bool events_send(void);

bool events_is_notifier(pid_t pid);

/* The event of that path in the batch that was sent, until events_raised(). */
const Event *events_being_raised(const char *path);
void events_raised(const char *path);
