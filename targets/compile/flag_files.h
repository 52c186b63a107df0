/* The files that flags name. Any piece of a value that is the path of a file counts. MLIR among
 * those files may name objects in turn. Relative paths start at the current directory. */
#pragma once

#include "core/op/workspace.h"
#include "targets/compile/flag_parser.h"

/* One search through the flags of one command. */
typedef struct FlagFiles FlagFiles;
FlagFiles *flag_files_new(void);
void flag_files_free(FlagFiles *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FlagFiles, flag_files_free)

/* The files and directories that the flag's value names. */
List *flag_files_named(FlagFiles *search, const Flag *flag);

/* The MLIR files at or in one of those paths; none if the search has given them before. */
List *flag_files_new_mlir(FlagFiles *search, const Flag *flag, const char *path);

/* All the paths that `flags` lead to, but for those of the flags in `own`. Some may not exist. */
List *flags_list_paths(const Workspace *ws, Words flags, Words own);
