/* An execution takes a target through its tasks, in the files that Merlin's targetgen keeps. The
 * manual calls it a run. This opens one; stages.h moves it on, saving.h writes it, and progress.h
 * shows it.
 *
 * The truth is the tasks' states and the operator's answers; all else is derived when saving. An
 * answer counts whether or not it is marked `resolved`, so an execution that was cut short between
 * any two files goes on to the same end. */
#pragma once

#include "core/op/workspace.h"
#include "targets/merlin/targetgen/outputs.h"

#define EXECUTION_BUNDLE "execution_bundle.json"
#define EXECUTION_STATE "execution_state.json"
#define EXECUTION_REQUESTS "operator_requests"

typedef struct {
    const Workspace *ws;
    Outputs *outputs;
    Json *bundle;        /* NULL after execution_read() */
    bool has_new_bundle; /* made from a spec just now, and not read from the directory */
    Json *state;
    Json *requests; /* the questions to the operator, by id */
} Execution;

/* The state and the requests as they are, to show or to answer. */
Execution *execution_read(const Workspace *ws, Outputs *outputs, GError **error);

/* To go on with: a new bundle, or the saved one if that is NULL, and the progress so far. */
Execution *execution_open(const Workspace *ws, Outputs *outputs, Json *bundle, bool reset,
                          GError **error);

void execution_free(Execution *execution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Execution, execution_free)

Json *execution_task_state(const Execution *execution, const char *id);

/* The id of the first task that is not completed, or NULL. */
const char *execution_current_task(const Execution *execution);

/* The ids of the requests that are on the disk. */
List *execution_list_requests(const Execution *execution);

/* What a task has asked at that stage, or NULL. */
Json *execution_request(const Execution *execution, const char *task, const char *stage);

/* What the current task waits for or is blocked by, or NULL. */
Json *execution_current_request(const Execution *execution);

/* These take the task's index, from 0. */
char *execution_prompt_path(const Execution *execution, size_t index);
char *execution_response_path(const Execution *execution, size_t index);
