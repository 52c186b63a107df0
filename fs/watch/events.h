/* The queue of inotify events that the notifier is to raise, with at most one for each path. They
 * go to it in batches, one at a time. It is started for the first, and again if it has died. */
#pragma once

#include "fs/tree/pattern.h"

typedef enum {
    EVENT_CREATED,
    EVENT_REMOVED,
    EVENT_CHANGED, /* MODIFY and CLOSE_WRITE */
    EVENT_GROWN,   /* MODIFY alone, for a log that is not finished */
} EventKind;

typedef struct {
    char *path;
    EventKind kind;
    const Pattern *pattern;
    bool is_second_try;
} Event;

void events_start(const char *mount_point);

void events_add(const char *directory, const char *name, EventKind kind);
bool events_are_queued(void);

/* Has those that are queued now raised, and then calls `on_done`, perhaps before it returns. */
void events_raise(void (*on_done)(void));

/* For the FUSE handlers, which must tell the notifier's requests from those of users. */
bool events_is_notifier(pid_t pid);

/* That path's event in the batch that the notifier has, until events_raised(); else NULL. */
const Event *events_being_raised(const char *path);

/* Call it on replying to the notifier's creation or removal. Its later requests then see the name
 * as others do, and the event is not repeated if the notifier dies. */
void events_raised(const char *path);
