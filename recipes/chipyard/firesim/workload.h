/* FireSim's workloads. Each has a directory and a JSON file in deploy/workloads. One that boots
 * Linux also has an image from FireMarshal, which is the only way for a file to reach such a guest.
 */
#pragma once

#include "recipes/chipyard/firesim/design.h"
#include "recipes/chipyard/firesim/marshal.h"

const char *workload_directory(Chipyard *cy, const char *name);
const char *workload_file(Chipyard *cy, const char *name);
const char *workload_image_directory(Chipyard *cy, const char *name);

/* Removes its file, its directory and its image. */
bool workload_remove(Chipyard *cy, const char *name, GError **error);

/* Clears the way for a new one of that name. The old one, whose edits the caller has copied, waits
 * to be put back or discarded, even if the job dies. These need LOCK_ELABORATION. */
bool workload_begin_replacing(Chipyard *cy, const char *name, GError **error);
bool workload_roll_back(Chipyard *cy, GError **error);
bool workload_commit(Chipyard *cy, GError **error);

/* Makes a workload of one bare-metal ELF. */
bool workload_make_bare(Chipyard *cy, const char *name, const char *program, GError **error);

/* Makes it of the files that are in its directory `overlay`. Needs LOCK_ELABORATION. */
bool workload_make_linux(Step *step, const Design *design, const char *name, const char *command,
                         GError **error);

/* In a dry run, prints the commands of workload_make_linux(). */
void workload_print_marshal(Plan *plan, Chipyard *cy, const char *name);

/* The uartlog of its newest run, or of the newest with that tag; or NULL. */
const char *workload_newest_log(Chipyard *cy, const char *name, const char *tag);
