/* A board as a site. */
#pragma once

#include "recipes/backends/board/store.h"
#include "recipes/run/site.h"

typedef struct {
    Site site;
    SshAddress address;
    const char *dir;
    BoardStore store;
    Agent *agent; /* while it is entered */
    Json *copies; /* the hash of each private file, by name */
} Remote;

/* The plan owns it, and the caller sets `address`, `dir` and `store.limit`. */
Remote *remote_new(Plan *plan, const char *name);
