/* The command that mounts: its arguments, and the checks of the mount point. */
#pragma once

#include "core/base/base.h"

/* `merlinfs [ROOT] MOUNTPOINT [-f] [-o OPTIONS]`, which is also how mount(8) calls us. */
bool mount_command(Words words, GError **error);
