/* What the runner and the launchers have in common. Each is this program under another name, and
 * listens on a socket in the state directory. Whoever starts one binds its socket, so nobody waits
 * for it to come up. No lock guards that: a daemon whose socket is replaced leaves. */
#pragma once

#include "core/op/workspace.h"

#define DAEMON_LISTENER_FD 3

/* A socket is named as a file of the state directory. Neither waits. daemon_connect() gives -1 with
 * errno ENOENT or ECONNREFUSED if there is no daemon, and EAGAIN if it is far behind. */
int daemon_connect(const Workspace *ws, const char *name);
bool daemon_start(const Workspace *ws, const char *name, const char *socket_name, GError **error);

/* A daemon calls this first. It gives the name of its socket, as daemon_start() got it. */
char *daemon_settle_in(const Workspace *ws);
int daemon_accept(void); /* -1 if the caller has gone, or is another user */

/* In a fork that becomes a supervisor: keeps only the standard streams and `*link`, renumbered. */
void daemon_detach(Fd *link);
