/* What comes back from a node: the events of a batch's tasks. node.h says how they travel. */
#pragma once

#include "core/base/json.h"

/* An artifact of a task. With neither `data` nor `beside`, it is a file that the sender has sent.
 */
typedef struct {
    char *name;
    char *hash;
    char *data;   /* a small one's content, in Base64 */
    char *beside; /* a large one's name in the node's log directory */
} TaskOutput;

/* The lines of a run's status that hold on the sender too. */
#define RUN_FACTS WORDS("check", "verdict", "last_dispatch")

/* How a task has ended. It owns all that it points to. */
typedef struct {
    int exit;
    char *error;
    GPtrArray *outputs;  /* of TaskOutput */
    Json *results;       /* the JSON of each, by the name of its file */
    GPtrArray *commands; /* of List; these and `tools` are as in the job's record */
    Json *tools;
    Json *facts;              /* those of RUN_FACTS that its status has */
    bool took_other_compiler; /* than the sender's, for the sake of a board's run-time */
    char *cpu_identity;       /* the node's */
    char *import_key;         /* of the node's fingerprint */
    char *doubt;              /* why the node cannot tell all that the compile has read; or NULL */
    char *ray_job;            /* the batch's id, which the sender adds */
} TaskEnd;

TaskEnd *task_end_new(int exit, const char *error);
TaskEnd *task_end_ref(TaskEnd *end);
void task_end_unref(TaskEnd *end);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaskEnd, task_end_unref)

TaskOutput *task_end_add_output(TaskEnd *end, const char *name, const char *hash);
const TaskOutput *task_end_find_output(const TaskEnd *end, const char *name);

typedef enum {
    TASK_EVENT_UNKNOWN,
    TASK_EVENT_ACTIVITY, /* `text` says what it does, or begins with WAITING_PREFIX */
    TASK_EVENT_BEGIN,    /* `text` is the node's name */
    TASK_EVENT_LOG,      /* `text` is more of its log */
    TASK_EVENT_END,
    TASK_EVENT_LAST, /* of no task: the batch will report nothing more */
    TASK_EVENT_KINDS
} TaskEventKind;

/* As job_activity() begins for a job that waits. */
#define WAITING_PREFIX "waiting "

typedef struct {
    TaskEventKind kind;
    guint task; /* its position in the batch */
    const char *text;
    TaskEnd *end;
} TaskEvent;

Json *task_event_to_json(const TaskEvent *event);

/* Takes any JSON. The event's `text` points into that, and its `end` is its own. */
TaskEvent task_event_from_json(const Json *json);
void task_event_clear(TaskEvent *event);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TaskEvent, task_event_clear)
