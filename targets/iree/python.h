/* What one of IREE's Python tools is made of. Only its interpreter knows where it finds a package,
 * so that is asked, and asked again once a file or directory that had a say has changed. */
#pragma once

#include "core/base/json.h"
#include "core/op/workspace.h"
#include "targets/iree/script.h"

/* For the launcher at `path`:
 *   "sources":  {package: {module: path}}, without the standard library
 *   "versions": {package: version}
 *   "others":   the paths of the interpreter, of native libraries and of installers' records
 *   "program":  the native tool that it goes on to execute, or null
 *   "watched":  the files and directories whose change outdates all this */
Json *python_survey(const Workspace *ws, const char *path, const Script *launcher, GError **error);
