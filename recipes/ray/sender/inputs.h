/* Gathering the files that a task's command reads, and giving them their paths on the node. */
#pragma once

#include "core/ray/package.h"
#include "recipes/ray/protocol/order.h"

typedef struct {
    const Workspace *ws;
    Order *order;  /* gets the names on the node */
    GArray *files; /* gets a Member for each file to send */
    Json *moves;   /* each path as it is spelt here, and as it is on the node */
} TaskInputs;

/* A name in the scratch workspace, as an order's words spell it. */
char *marked_path(const char *name);

/* Adds a regular file under that name, and ignores anything else. */
bool task_inputs_add_file(TaskInputs *inputs, const char *path, const char *name, GError **error);

/* Adds a file or a directory that a flag or an option names, from the root. Nothing need be there.
 */
bool task_inputs_add_path(TaskInputs *inputs, const char *spelt, GError **error);

/* Adds a --file as a program would find it here: links are followed, and empty directories kept. */
bool task_inputs_add_tree(TaskInputs *inputs, const char *path, const char *name, GError **error);

/* The text with each of the `moves` applied. */
char *task_inputs_translate(const TaskInputs *inputs, const char *text);
