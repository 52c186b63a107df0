/* A task is one job's command, made fit to run on a node that shares nothing with this machine.
 *
 * Its order is a line of JSON, in which SCRATCH_MARK stands for the node's scratch workspace:
 *
 *   words        the command
 *   files        {name there: {hash, program}}, which travel as packages
 *   directories  {name there: true}: those that are sent whole
 *   texts        {name there: text}: the target and the recipe
 *   cached       {key: entry} of our cache, whose files travel too; no part of the digest
 *   in_checkout  the command runs in the node's own workspace
 *   tools, cpu   see tools.h
 *   reads, in_doubt  see reading.h
 *   runs_there   what it compiles is run by its node
 *   no_cache     the command has --no-cache
 *   output       our output directory, to stand for the compiler's in messages
 *   root, state  ours, to stand for the scratch workspace in messages
 *
 * What comes back are events, each an object with the task's number in its batch and one of:
 *
 *   activity     what it does or waits for
 *   begin        the node's name
 *   log          the next of it
 *   end          {exit, error, doubt, import_key, cpu, commands, tools, results, files}; a file is
 *                as outbox_add_file() gives it, or {hash} for one that was sent */
#pragma once

#include "core/base/json.h"
#include "core/ray/package.h"
#include "recipes/ray/reading.h"
#include "recipes/run/backend.h"

#define SCRATCH_MARK "\x01"
#define ELSEWHERE_STATE OUTSIDE_FILES "/state"

/* What planning has found out about a command. It belongs to the plan. */
typedef struct {
    const Compilation *compilation; /* or NULL */
    const Backend *backend;         /* of a run */
    const Run *run;                 /* unless it works in a checkout */
    const char *target;
    const char *checkout; /* the resource of the nodes that have one, if it works in that */
} Work;

typedef struct {
    JobId job;
    char *order;
    Reading *reading; /* if it compiles */
    Hash digest;      /* of all that decides the outcome */
    GArray *files;    /* those from the cache have no name */
    List *resources;  /* it goes to a node that has the first of these that any has */
    bool whole_node;
    bool in_checkout;
    bool has_mailbox;
    enum { TASK_WAITING, TASK_BEGUN, TASK_ENDED } state;
    int losses;
} Task;

/* Under --no-cache no earlier hash is trusted. This keeps new ones in a directory that is about to
 * go, so that a compiler is still not read again for each variant. */
void task_remember_hashes_in(const char *directory);

/* For a step, of this plan or of its parent. Reads every input. */
Task *task_new(Step *step, Plan *plan, const Work *work, GError **error);
void task_free(Task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Task, task_free)
