/* Copies of executables that are changed for an old qemu. The schedule keeps the true code, since
 * it may be packed again, for hardware. */
#pragma once

#include "recipes/player/host/schedule.h"

typedef GHashTable StandIns;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StandIns, g_hash_table_unref)

StandIns *stand_ins_new(void);

/* Adds one for each executable that is dispatched and needs it. They last as the schedule does. */
bool stand_ins_suit_old_qemu(StandIns *stand_ins, const Schedule *schedule, GError **error);

bool stand_ins_are_used(const StandIns *stand_ins);

/* The executable itself if it has none. */
const Executable *stand_in_for(const StandIns *stand_ins, const Executable *executable);
