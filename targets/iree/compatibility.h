/* Which of IREE's run-times load which modules. A module states two versions that decide it, and
 * one table says what each stock release writes and loads. */
#pragma once

#include "core/base/list.h"

#define BYTECODE_VERSION(major, minor) ((uint32_t)(major) << 16 | (minor))
#define NO_HAL 0

/* What a module needs, a compiler writes, or a run-time has. All zero if that is not known. */
typedef struct {
    uint32_t bytecode; /* the module's `bytecode_version` */
    uint32_t hal;      /* the `minimum_version` of its dependency `hal`; or NO_HAL */
} Versions;

bool versions_are_known(Versions versions);

/* Both must be known. */
bool versions_fit(Versions module, Versions runtime);

/* `bytecode 17.0 and HAL 7`. */
char *versions_text(Versions versions);

/* The stock releases that can run such a module, oldest first, as `3.10.0`; there may be none. */
List *versions_list_releases(Versions module);

/* `IREE 3.8.0 or 3.9.0`: those releases, or versions_text() if there are none. */
char *versions_describe(Versions module);

/* Words to put after that list if even the right versions do not settle it; else "". */
const char *versions_caveat(Versions module);

/* Not known unless the table has exactly that release, or sources of that version all agree.
 * `release` may be NULL. */
Versions versions_of_release(const char *release);

/* Whether it came after all that the table has. `release` may be NULL. */
bool versions_lack_newer_release(const char *release);

/* Of iree-run-module or iree-benchmark-module, for any architecture. It is read, and not run. */
Versions versions_of_runtime(const char *program);

/* If a run-time's message says that it refused a module of another release: a further line that
 * names the release to install. Otherwise NULL. */
const char *versions_advice(const char *message);
