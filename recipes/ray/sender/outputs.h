/* Making what a task has given this job's own: its files, its results and its record. Nothing that
 * a node says of a file is trusted before the content has been hashed here. */
#pragma once

#include "recipes/ray/protocol/event.h"
#include "recipes/ray/sender/task.h"

/* A job's work on Ray. */
typedef struct {
    const Work *work;
    RayTask *task; /* once it is made */
    char *node;    /* the name of its node, once it has begun */
    TaskEnd *end;  /* once it has ended */
} RemoteWork;

/* Whether the job has an artifact with the output's name and content. */
bool remote_output_is_artifact(const Job *job, const TaskOutput *output);

/* Writes an output to a path that is free, and checks it. */
bool remote_output_write(const Job *job, const RemoteWork *remote, const TaskOutput *output,
                         const char *to, GError **error);

/* Adds the inputs, commands and tools to the job's record. */
void remote_take_record(const Step *step, const RemoteWork *remote);

bool remote_take_artifacts(Step *step, const RemoteWork *remote, GError **error);
bool remote_take_results(Step *step, const RemoteWork *remote, GError **error);
