/* What one --file stands for: a file, or a directory with all below it, links followed. */
#pragma once

#include "core/op/workspace.h"

#define MOST_DATA_FILES 5000

/* Their names begin with the last component of the --file, and are relative to `base`. */
typedef struct {
    char *base;
    List *files;
    List *empty_directories;
} DataFiles;

/* Leaves out any state directory and the cache, which may hold secrets. */
DataFiles *data_files_gather(const Workspace *ws, const char *path, GError **error);
void data_files_free(DataFiles *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DataFiles, data_files_free)
