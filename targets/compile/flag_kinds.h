/* What a compiler's flag does, as far as its name and its value tell. Forks of IREE add flags of
 * their own, so one that is not in a table is judged by its words. */
#pragma once

#include "targets/compile/flag_parser.h"

/* Its value names what it reads, as FILE, FILE@symbol, scope=FILE or a list of those. */
bool flag_reads_files(const Flag *flag);

/* It names a directory in which the compiler looks for a model's objects. */
bool flag_is_search_path(const Flag *flag);

/* The compiler may never open its file, and then does not say that the file is missing. */
bool flag_ignores_missing_file(const Flag *flag);

/* Its file holds MLIR, whatever that file is called. */
bool flag_takes_mlir(const Flag *flag);

bool flag_names_linker(const Flag *flag);
bool flag_names_plugin(const Flag *flag);

/* It is not known, and may read or write a file, execute a program or print a measurement. */
bool flag_has_unknown_effects(const Flag *flag);
