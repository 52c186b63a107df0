/* A winner is the fastest right way that `tune` has found to compile and run one model. It is a
 * YAML file in ROOT/tuned, which a team may commit; docs/tuning.md gives its keys. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"

#define WINNERS "tuned"
#define WINNER_SUFFIX ".yaml"

/* It owns all that it points to. A text that it lacks is NULL, and no list is. */
typedef struct Winner {
    char *path;

    /* What it belongs to. */
    char *model; /* the source, from the root if it is inside */
    char *function;
    List *dims; /* NAME=N for each dynamic dimension, sorted */
    char *target;
    char *hw;
    char *backend;

    /* What it was found on. */
    char *model_sha256;
    List *shapes;
    char *hardware;
    bool is_emulated;
    char *time;
    char *gain; /* in words */

    /* What it is. */
    char *compiler; /* as --build-dir names it */
    List *flags;    /* all of them */
    char *device;
    int threads;   /* or 0 */
    List *choices; /* CHOICE=OPTION, from which a later search starts */
} Winner;

Winner *winner_new(void);
void winner_free(Winner *winner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Winner, winner_free)

/* The workspace's, in the order of their names. A file that is none is left out, unless its name
 * begins with `stem`: then this fails. */
GPtrArray *winners_load(const Workspace *ws, const char *stem, GError **error);

/* The one of `winners` that belongs to just what `other` does; or NULL. */
const Winner *winners_find_like(const GPtrArray *winners, const Winner *other);

/* Replaces the file of the one that is like it, or else makes a new one. Sets its `path`. */
bool winner_save(const Workspace *ws, Winner *winner, GError **error);
