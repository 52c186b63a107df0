/* In a directory that the user chose, we replace only what we put there. */
#pragma once

#include "core/store/hash.h"
#include "targets/compile/compile.h"

/* Fails if `name` there is a file with someone else's content, or a directory that they filled. */
bool ownership_check(const Plan *plan, const Compilation *compilation, const char *name,
                     GError **error);

/* `hash` is that of a file, or NULL for a directory. */
bool ownership_claim(const Plan *plan, const Compilation *compilation, const char *name,
                     const Hash *hash, GError **error);
