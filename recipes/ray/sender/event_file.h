/* How a parent passes the events of a child's task on to that child: through a file in the child's
 * directory. Its first line has the task's digest, and each further line is an event. */
#pragma once

#include "recipes/ray/sender/batch.h"

/* In the parent. A file that cannot be written is removed; its job is then lost, or goes to Ray by
 * itself. */
void event_file_append(const Workspace *ws, RayTask *task, const TaskEvent *event);

/* The rest is for the child. */

/* Whether the parent has sent this very task. The file serves only the job's first attempt. */
bool event_file_is_for(const Job *job, const RayTask *task);

/* Passes the events on as they come, up to the task's end. */
bool event_file_follow(const Job *job, RayTask *task, const TaskListener *listener, GError **error);

void event_file_remove(const Job *job);

bool fail_parent_died(GError **error);
