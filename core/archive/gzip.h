/* Writes one ordinary gzip stream on all cores, as pigz does: blocks are deflated apart, each
 * knowing the end of the one before. */
#pragma once

#include "core/base/base.h"

typedef struct Gzip Gzip;

Gzip *gzip_new(int fd);

/* These set errno. */
bool gzip_write(Gzip *gzip, const void *bytes, size_t size);
bool gzip_finish(Gzip *gzip);

void gzip_free(Gzip *gzip);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gzip, gzip_free)
