/* Visiting everything at or below a path: a directory before its content, and that in the order of
 * list_sort(). For one directory alone, see directory_names(). */
#pragma once

#include "core/base/files.h"

typedef enum {
    WALK_FILE, /* a regular one */
    WALK_DIRECTORY,
    WALK_OTHER,     /* a device, a pipe, a socket, or a link that is not to be followed */
    WALK_MISSING,   /* stat() failed, as it does for a followed link that leads nowhere */
    WALK_LOOP,      /* a directory that the walk is already inside, and does not enter again */
    WALK_UNLISTABLE /* a second visit to a directory, whose names could not be read */
} WalkKind;

/* It lasts as long as the call that gets it. */
typedef struct WalkEntry {
    WalkKind kind;
    const char *path;
    const char *name;               /* the part of `path` below the walk's base */
    const char *base_name;          /* the last component of `name` */
    const struct WalkEntry *parent; /* NULL for the top */
    struct stat info;               /* of what a followed link leads to */
    int cause;                      /* the errno behind WALK_MISSING or WALK_UNLISTABLE */
    bool is_empty;                  /* known only when a directory is left */
} WalkEntry;

typedef enum {
    WALK_CONTINUE,
    WALK_SKIP, /* leaves this directory unopened; for any other entry it only continues */
    WALK_STOP
} WalkAction;

typedef enum { FOLLOW_NO_LINKS, FOLLOW_TOP_LINK, FOLLOW_ALL_LINKS } WalkLinks;

typedef struct {
    WalkAction (*visit)(const WalkEntry *entry, void *data);
    void (*leave)(const WalkEntry *directory, void *data); /* after its content; may be NULL */
    void *data;
    WalkLinks links;
    bool in_byte_order; /* as strcmp() sorts */
    /* If set, each name that is read takes one from this. A directory that needs more is
     * WALK_UNLISTABLE with E2BIG, however large it is. */
    size_t *names_left;
} Walk;

/* Walks `base/name`, where `name` may be empty. False if a visit stopped it. */
bool walk_tree(const char *base, const char *name, const Walk *walk);
