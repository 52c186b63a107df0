#pragma once

#include "core/base/base.h"

/* `merlinfs [ROOT] MOUNTPOINT [-f] [-o OPTIONS]`, which is also how mount(8) calls us. */
bool mount_run(Words words, GError **error);
