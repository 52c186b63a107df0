/* A user's symbolic link can lead from any path into the mount. If the main thread follows one, it
 * waits for an answer that only it could give. A second thread notices that it is stuck, and fails
 * its requests with EDEADLK. That thread sleeps while the mount is idle. */
#pragma once

#include "fs/fuse/node.h"

void rescue_start(struct fuse_session *fuse);
