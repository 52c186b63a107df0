/* A board as a Shell. */
#pragma once

#include "recipes/backends/board/settings.h"
#include "recipes/backends/board/store.h"
#include "recipes/backends/shell/shell.h"

/* The plan owns it. */
typedef struct {
    Shell shell;
    SshAddress address;
    const char *dir;
    BoardStore store;
    Agent *agent; /* while it is entered */
    Json *copies; /* the hash of each file that was copied for a program, by name */
} Remote;

Remote *remote_new(Plan *plan, const char *name, const BoardSettings *settings);
