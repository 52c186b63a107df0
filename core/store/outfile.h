/* A lone output at a path of the user's, such as a package, a patch or a report. For several that
 * belong together, see outdir.h. */
#pragma once

#include "core/op/workspace.h"
#include "core/store/kept_files.h"

/* A name beside `path` at which to prepare it. Makes the directory. */
char *outfile_draft(const char *path, GError **error);

/* Moves `draft` to `path`, or else removes it. If that would lose a file which merlinfs cannot
 * prove that it wrote, the file is kept, and a `#` line in `notes` says where. */
bool outfile_put(const Workspace *ws, const char *draft, const char *path, GString *notes,
                 GError **error);
