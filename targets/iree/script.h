/* Reads the two kinds of script that a cache key can follow: a shell's wrapper and Python's
 * launcher. Any other could read or execute anything, so each line must match one of a few fixed
 * forms. Do not add forms that expand, test or read. */
#pragma once

#include "core/base/list.h"

typedef struct {
    char *program; /* a shell script that only passes its arguments to this absolute path */
    bool is_for_bash;

    char *module;      /* or else what an installer writes to call this Python module of IREE's */
    char *interpreter; /* by path or by name */
    char *interpreter_option; /* or NULL */

    int unknown_line; /* or else the first line that is not understood, from 1 */
} Script;

Script *script_read(const char *path);
void script_free(Script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

/* What a shell makes of `text`, if that is one word with nothing to expand; else NULL. */
char *script_plain_word(const char *text);
