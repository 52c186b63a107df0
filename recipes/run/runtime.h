/* IREE's run-time tools, for a site. */
#pragma once

#include "recipes/run/site.h"

#define IREE_RUN "iree-run-module"

/* Says where they are: `named` (a directory, or "PATH"), else in a build tree of that profile, else
 * on the site's PATH. Either may be NULL. */
void runtime_choose(Plan *plan, Site *site, const char *named, const char *profile);

/* Checks of a config's values: any local path, and `runtime`. */
char *runtime_check_path(const Args *args, const char *value, GError **error);
char *runtime_check_setting(const Args *args, const char *value, GError **error);

/* The plan owns it. On the site's PATH, its `path` is its name. `run` may be NULL for a directory.
 */
const Tool *runtime_find(Plan *plan, const Site *site, const Run *run, const char *name,
                         GError **error);

/* Its build with Tracy: a stock release has a second one, and a build tree is one or is not. */
const Tool *runtime_traced(Plan *plan, const Tool *tool, GError **error);

/* Checks that the site can run it, records it, and gives its path there. */
const char *runtime_deploy(Site *site, Step *step, const Tool *tool, GError **error);

/* Logs what and where the site's tools are, and fails unless they start. */
bool runtime_check(Site *site, Step *step, GError **error);

/* A further line that gives the way out of a tool's failure, or "". */
const char *runtime_advice(const char *message);
