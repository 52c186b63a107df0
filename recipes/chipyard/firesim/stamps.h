/* The files of an overlay's source as staging copies them, through links, and whether they are
 * still the same. A file's stamp is its size and times, so no file is read. */
#pragma once

#include "recipes/chipyard/chipyard.h"

/* Every file at or below `source`, sorted. */
List *stamps_list_files(const char *source);

/* Text that changes if a file there is added, removed, replaced or written. It belongs to `cy`. */
const char *stamps_digest(Chipyard *cy, const char *source);

/* Call this before taking a digest that will be kept. A write through a mapping sets a file's times
 * only if it finds its page clean, so this sends the pages to the disk. */
void stamps_prepare(const char *source);

/* The first file or directory there that has changed since `time`, which belongs to `cy`; else
 * `source`. */
const char *stamps_first_change(Chipyard *cy, const char *source, int64_t time);
