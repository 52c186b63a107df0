/* Devices, locked across the workspaces and users of a host.
 *
 * A job that uses one leaves a marker in $MERLINFS_LOCKS. A marker without a holder is a job that
 * died, whose program may still be running: the device is dirty until it has been cleaned up. */
#pragma once

#include "core/plan/plan.h"

typedef struct DeviceLock DeviceLock;

/* The `device` and `lease` lines of a status. */
void device_show(const Workspace *ws, const char *name, GString *out);

/* The lease as `key value` lines, and setting it from them. Empty text or `none` ends it. */
void device_show_lease(const Workspace *ws, const char *name, GString *out);
bool device_store_lease(const Workspace *ws, const char *name, const char *text, GError **error);

/* Likewise, but only if nobody has a lease, not even this user. */
bool device_take_lease(const Workspace *ws, const char *name, const char *text, GError **error);
char *device_lease_note(const Workspace *ws, const char *name); /* "" if there is none */

/* The directories in which a change may change the status or the lease. */
List *device_sources(const Workspace *ws);

/* The rest is for a supervisor. It opens the lock, comes to hold the device by trying or waiting,
 * and marks it as in use. A close that is not `clean` leaves the marker. */
DeviceLock *device_open(const Workspace *ws, const char *name, JobId job);
bool device_try(DeviceLock *lock);
bool device_wait(DeviceLock *lock, GError **error);             /* first come, first served */
bool device_mark(DeviceLock *lock, Step *step, GError **error); /* first cleans up after others */
void device_close(DeviceLock *lock, bool clean);

/* Clears the marker of a dead job whose processes have ended, if that is all the device needs. */
void device_forget(const char *path, const char *tag);
