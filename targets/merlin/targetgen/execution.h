/* A run through a target's tasks, in the files that Merlin's targetgen keeps.
 *
 * The truth is the tasks' states and the operator's answers; all else is derived when saving. An
 * answer counts whether or not it is marked `resolved`, so a run that was cut short between any two
 * files goes on to the same end. */
#pragma once

#include "core/op/workspace.h"
#include "targets/merlin/targetgen/outputs.h"

#define EXECUTION_STATE "execution_state.json"
#define EXECUTION_REQUESTS "operator_requests"

typedef struct {
    const Workspace *ws;
    Outputs *outputs;
    Json *bundle; /* NULL after execution_read() */
    Json *state;
    Json *requests; /* by id */
    bool is_new;    /* the bundle is */
} Execution;

/* The state and the requests as they are, to show or to answer. */
Execution *execution_read(const Workspace *ws, Outputs *outputs, GError **error);

/* To go on with: a new bundle, or the saved one if that is NULL, and the progress so far. */
Execution *execution_open(const Workspace *ws, Outputs *outputs, Json *bundle, bool reset,
                          GError **error);

void execution_free(Execution *execution);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Execution, execution_free)

/* Adds all its files to the outputs. */
void execution_save(Execution *execution);

Json *execution_task_state(const Execution *execution, const char *id);

/* The file of a task's prompt or response, by its place from 0. */
char *execution_packet(const Execution *execution, size_t index, bool response);

/* Records a choice. Without an id, it is for what the first unfinished task has asked. */
bool execution_answer(Execution *execution, const char *id, const char *choice, GError **error);

/* Appends one of rules/reports.yaml. */
void execution_report(const Execution *execution, const char *report, GString *out);

/* Sets `updated_at` to now. */
void execution_stamp(Json *object);
