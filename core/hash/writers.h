/* Whether a file can change while its times stay the same.
 *
 * A write through a shared mapping sets the times only when it is the first to a clean page, and on
 * tmpfs not even then. A long write() sets them before it begins. FUSE and most network filesystems
 * report times that may be old. */
#pragma once

#include "core/base/base.h"

typedef enum {
    WRITES_WILL_SHOW,  /* any write from now on changes the file's times */
    WRITES_MAY_HIDE,   /* only reading the file tells what it holds */
    WRITES_ARE_ONGOING /* it is open or mapped for writing */
} Writes;

/* For a regular file that is open for reading. May wait until its pages are on the disk. */
Writes writers_check(int fd);

/* For a file that nobody is writing: whether its filesystem will show the next write. */
bool writers_will_show(const char *path);
