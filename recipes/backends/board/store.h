/* The board's files, stored once by content. Those used longest ago make room for new ones. */
#pragma once

#include "core/hash/hash.h"
#include "recipes/backends/board/agent.h"

typedef struct {
    char *path;    /* on the board */
    Json *idle;    /* the size of each file by its hash, oldest first */
    Json *in_use;  /* likewise, those that this job has asked for */
    int64_t bytes; /* in both */
    int64_t limit; /* of that */
    int64_t free;  /* on the disk */
} BoardStore;

/* Takes a line of `ls -lntr`. */
void board_store_note(BoardStore *store, const char *line);

/* Sends the file unless the board has it. */
bool board_store_provide(BoardStore *store, Agent *agent, Step *step, const char *path, Hash *hash,
                         GError **error);
