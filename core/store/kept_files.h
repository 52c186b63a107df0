/* `merlinfs-kept/N/`, where a file goes that is in the way of an output, if merlinfs cannot prove
 * that it wrote it. */
#pragma once

#include "core/base/files.h"

#define KEPT_FILES_NOTE "# kept what merlinfs cannot prove that it wrote: "

/* Makes the first `directory/merlinfs-kept/N` that does not exist yet, and gives its path. */
char *kept_files_make_directory(const char *directory, mode_t mode, GError **error);

/* The first free `directory/merlinfs-kept/N/NAME` for `path`, which is `directory/NAME`. This
 * changes nothing, so a dry run may ask. */
char *kept_files_free_path(const char *directory, const char *path);

/* Moves the file to such a path. */
bool kept_files_move(const char *path, const char *kept, GError **error);
