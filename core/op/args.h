/* The values of a command, by option name. Views get the `{name}` values of their path this way.
 *
 * Asking a command for a name that no table of the program declares is a bug, and aborts. */
#pragma once

#include "core/op/operation.h"

struct Args {
    const Operation *op; /* NULL for a view */
    Workspace *ws;
    char *cwd;
    GHashTable *values; /* a List for each name that was given */
};

Args *args_new(Workspace *ws, const Operation *op, const char *cwd);
Args *args_copy(const Args *args);
Args *args_for(const Operation *op, const Args *args); /* a copy of those that `op` takes */
void args_free(Args *args);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Args, args_free)

bool arg_given(const Args *args, const char *name);
const char *arg_text(const Args *args, const char *name); /* else the fallback, else NULL */
Words arg_words(const Args *args, const char *name);      /* never NULL */
bool arg_flag(const Args *args, const char *name);
int64_t arg_int(const Args *args, const char *name);
double arg_real(const Args *args, const char *name);
double arg_seconds(const Args *args, const char *name);

/* The values of an option that takes `A,B`, in which `\,` is a comma. */
List *arg_split(const Args *args, const char *name);
List *split_commas(const char *text);

void arg_set(Args *args, const char *name, const char *value); /* NULL unsets; a flag is "true" */
void arg_add(Args *args, const char *name, const char *value);

/* A command line that parses to the same values. `brief` shortens paths below the root. */
List *args_to_words(const Args *args, bool brief);

/* A pattern of the tree with each `{name}` filled in; NULL if one has no value. */
char *args_fill_path(const Args *args, const char *pattern);

/* The directory of the tree that the command belongs to; "" for the top. */
char *args_place(const Args *args);
