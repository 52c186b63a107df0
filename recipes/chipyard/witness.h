/* The files that an answer was read from, to tell with one stat() each whether it still holds. */
#pragma once

#include "core/base/files.h"

typedef struct Witnesses Witnesses;

Witnesses *witnesses_new(void);
void witnesses_free(Witnesses *witnesses);

/* Before the file or directory is read. It need not exist. */
void witnesses_add(Witnesses *witnesses, const char *path);

/* The answer depends on more than files. */
void witnesses_doubt(Witnesses *witnesses);

bool witnesses_agree(const Witnesses *witnesses);
