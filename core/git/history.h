/* Questions about a checkout's commits. Walks are the git program's: libgit2 fails in a shallow
 * clone, and takes longer to load than git takes to answer. */
#pragma once

#include "core/git/query.h"
#include "core/plan/plan.h"

typedef struct {
    enum { HISTORY_WHOLE, HISTORY_LACKS_BASE, HISTORY_TOO_SHALLOW } state;
    int64_t only_in_base; /* commits; 0 if the tip descends from the base */
    int64_t only_in_tip;
} Divergence;

/* The counts are true only if the state is HISTORY_WHOLE. */
bool history_compare(const Workspace *ws, const char *directory, const char *base, const char *tip,
                     Divergence *divergence, GError **error);

bool history_is_shallow(const char *directory);
bool history_has(const Workspace *ws, const char *directory, const char *commit);

/* In a shallow clone, fetches from its origin until HEAD can be compared with `base`. */
bool history_deepen(Step *step, const char *directory, const char *base, GError **error);

/* Before HEAD moves: gives a branch to commits that git would otherwise collect as garbage. */
bool history_keep_head(Step *step, const char *directory, GError **error);

/* Writes the commit into `to` as `git format-patch -1` would, and gives that file's path. */
char *history_export(Step *step, const char *directory, const char *revision, const char *to,
                     GError **error);
