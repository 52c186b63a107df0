/* What last happened to each build tree, kept in STATE/builds/TREE.json. Only a job that holds the
 * tree writes its entry. */
#pragma once

#include "core/plan/plan.h"

/* The keys are `job` and `profile`, and once that job has succeeded, `built_at` and its `facts`.
 * NULL if nothing is known, or the tree is gone. */
Json *ledger_read(const Workspace *ws, const char *tree);

bool ledger_begin(const Job *job, const char *tree, const char *profile, GError **error);

/* Takes `facts`. */
bool ledger_finish(const Job *job, const char *tree, const char *profile, Json *facts,
                   GError **error);

/* The commits that the checkout and IREE are at, as facts. */
Json *ledger_commits(const Workspace *ws);

/* build/{profile}/status. */
bool ledger_show(const Args *args, GString *out, GError **error);
