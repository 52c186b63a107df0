/* Files stored once, read-only, under their hash. A job's artifacts are hard links to the
 * workspace's objects, and so are the cache's objects where the filesystem is the same. Removing an
 * object therefore takes nothing from anyone. An object is checked whenever it is used. */
#pragma once

#include "core/hash/hash.h"
#include "core/plan/plan.h"

char *objects_directory(const Workspace *ws);

/* Whether `directory` has that object, intact. A damaged one is removed. */
bool objects_have(const char *directory, const Hash *hash);

/* Gives `to` an object of `from`. Fails if `from` has none that is intact. */
bool objects_share(const char *from, const char *to, const Hash *hash, GError **error);

/* Gives `directory` the content of a file that nobody is writing, and gives its hash. */
bool objects_add(const char *directory, const char *path, Hash *hash, GError **error);

/* Makes a file's present content an artifact of the job, under `name`, and gives its hash (if
 * `hash` is set). With `ours`, the job has just written the file. */
bool artifact_add_file(Step *step, const char *name, const char *path, bool ours, Hash *hash,
                       GError **error);

/* The same for an object that objects_have() or objects_share() has just vouched for. */
bool artifact_add_object(Step *step, const char *name, const Hash *hash, GError **error);
bool artifact_add_text(Step *step, const char *name, const char *text, GError **error);
char *artifact_path(const Job *job, const char *name);
