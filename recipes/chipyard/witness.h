/* The files that an answer was read from, to tell quickly whether it still holds: by one
 * stat() each, or by the silence of inotify. For one thread. */
#pragma once

#include "core/base/files.h"

typedef struct Witnesses Witnesses;

Witnesses *witnesses_new(void);
void witnesses_free(Witnesses *witnesses);

/* Before the file or directory is read. It need not exist. */
void witnesses_add(Witnesses *witnesses, const char *path);

/* The answer depends on more than files. */
void witnesses_doubt(Witnesses *witnesses);

bool witnesses_agree(Witnesses *witnesses);
