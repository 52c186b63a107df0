/* The links in `compile/TARGET/out/`. Each leads to the latest good compile of one variant. */
#pragma once

#include "core/job/job.h"

bool compile_link_set(const Job *job, const char *target, const char *name, GError **error);
List *compile_links_list(const Workspace *ws, const char *target);
JobId compile_link_follow(const Workspace *ws, const char *target, const char *name); /* or 0 */

/* Among the jobs that the target's links lead to, the one that compiled a module with this hash.
 * NULL if there is none, or if `target` or `hash` is NULL. */
Job *compile_links_find_maker(Workspace *ws, const char *target, const char *hash);
