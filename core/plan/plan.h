/* A plan is the steps of a job and what each needs, or else its child jobs. Checking a submission,
 * a dry run and the job itself all read the same plan. */
#pragma once

#include "core/base/pool.h"
#include "core/job/job.h"
#include "core/job/needs.h"
#include "core/op/args.h"

#define MOST_CHILDREN 2000

typedef struct Step Step;
typedef struct RemoteMaker RemoteMaker;
typedef bool (*StepFunc)(Step *step, GError **error);

/* Gets each line of a program's output, without its end, cut to 4 KiB. */
typedef void (*LineFunc)(Step *step, const char *line);

enum {
    STEP_PREPARES = 1 << 0,      /* safe to repeat, so the job stays `queued`; see step_begin() */
    STEP_PARALLEL = 1 << 1,      /* runs in a fork beside its like; a failure spares the others */
    STEP_ALWAYS = 1 << 2,        /* runs even if parallel steps before it failed */
    STEP_PASSES_STATUS = 1 << 3, /* the job exits with its program's status, not with 1 */
};

/* A board or an FPGA, which one job has at a time; see device.h. */
typedef struct {
    char *name;
    /* Cleans up after a holder that died. If it is NULL, ending the holder's processes is enough.
     */
    StepFunc recover;
    void *data;
} Device;

/* A command that runs in a private directory is shown as it was planned, and so is its output. */
typedef struct {
    Words planned;
    const char *private_directory;
    const char *planned_directory;
} Relocation;

struct Step {
    Plan *plan;
    char *stage; /* for `status` */
    int flags;
    Needs *needs;
    const Device *device;

    List *argv; /* what a dry run prints; may be NULL */
    /* The words of `argv` that name the file that it reads and the one that it writes, if it has
     * such. They are set by step_name_files(). */
    const char *input;
    const char *output;
    const char *cwd; /* the root if NULL */
    List *env;       /* KEY=value, on top of the job's; may be NULL */
    LineFunc on_line;
    const Relocation *relocation; /* of `argv`; may be NULL */

    StepFunc function; /* runs `argv` if NULL */
    /* If the job fails or is stopped in this step or a later one, runs before anything is released,
     * latest step first. If it fails too, the device is left marked dirty. */
    StepFunc cleanup;
    void *data;
};

/* A job that this one submits and waits for. */
typedef struct {
    Args *args;
    char *title;            /* its name in the table of children */
    const char *origin;     /* "FILE:LINE", for errors; may be NULL */
    guint descendants;      /* once plan_count() has run */
    bool after_previous;    /* it comes after the child before it, as with --after */
    bool waits_for_release; /* it starts after job_release(), or once its parent has ended */
    JobId id;               /* once it is submitted */
} Child;

/* A list that owns its Children. Adding one takes `args`. */
GPtrArray *children_new(void);
Child *children_add(GPtrArray *children, Args *args, const char *title);

typedef enum {
    PLAN_CHECK,   /* a submission is being checked, and its caller waits: nothing slow */
    PLAN_DRY_RUN, /* the steps are printed, and what is missing is only noted */
    PLAN_JOB,     /* the steps will run */
} PlanMode;

struct Plan {
    const Args *args;
    Workspace *ws;
    PlanMode mode;
    Job *job; /* only in PLAN_JOB */
    GPtrArray *steps;
    GPtrArray *children;
    List *notes;
    GPtrArray *owned;
    bool begins_again; /* see plan_begin_again() */

    /* What a new step gets. */
    guint next_position; /* the end, or right after the running step */
    Needs *holds;
    const Device *device;

    /* A parent calls this once its children are submitted. It must call job_release() for
     * each that waits for that. */
    StepFunc release_children;
    /* If set, makes the plan's products on another machine; see core/store/product.h. */
    const RemoteMaker *remote_maker;
};

/* `job` is the job that will execute it, or NULL for a check. */
Plan *plan_make(const Args *args, Job *job, GError **error);
Plan *plan_new(const Args *args, Job *job); /* likewise, but empty */
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* Makes the plan and those of its children, and drops them. */
bool plan_check(const Args *args, GError **error);

/* Likewise, but first counts the jobs below it, and checks that the queue has room for them. */
bool plan_check_and_count(const Args *args, guint *descendants, GError **error);

/* Counts the children's own children, and fails if all could never fit in the queue. That is quick,
 * since it plans no grandchild. */
bool plan_count(Plan *plan, GError **error);

/* Appends the notes and `+ command` lines. */
bool plan_print(const Plan *plan, GString *out, GError **error);

/* Adds a step. A running step may add more, which come next and keep what it holds. */
Step *plan_command(Plan *plan, const char *stage, Words argv);
Step *plan_call(Plan *plan, const char *stage, StepFunc function, void *data);

/* Adds a step that has only a `cleanup`, for a failure in any step after it. */
void plan_cleanup(Plan *plan, const char *stage, StepFunc cleanup, void *data);

/* The steps added until plan_release() hold these without a gap. Begin all holds at the same step.
 * A name reads well after "waiting for": "the directory /x". A directory is held as the real one
 * that its path leads to, and against the user's other workspaces too. */
void plan_hold(Plan *plan, int amount, const char *name_format, ...) G_GNUC_PRINTF(3, 4);
void plan_hold_directory(Plan *plan, int amount, const char *path);
void plan_hold_device(Plan *plan, const char *name, StepFunc recover, void *data);
void plan_release(Plan *plan);
void plan_release_one(Plan *plan, const char *name);

/* Adds a need of this step alone, or takes one away. */
void step_need(Step *step, const char *name, int amount);
void step_drop_need(Step *step, const char *name);

/* Sets the step's `input` and `output`, which may be NULL, to copies of these. */
void step_name_files(Step *step, const char *input, const char *output);

/* For a running step: takes the steps after it out of the plan. */
void plan_drop_later_steps(Plan *plan);

/* For a running step that has learnt what changes the plan: once it has succeeded, the job drops
 * its artifacts, and makes and executes a new plan. The step must see to it that this one differs.
 */
void plan_begin_again(Plan *plan);

/* Makes the job a parent. Takes `args`. The child inherits the common options that it lacks. */
Child *plan_child(Plan *plan, Args *args, const char *title, GError **error);

/* A line for the top of the log or of the dry run. */
void plan_note(Plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fails with `*lack`, if there is one; a dry run only warns of an ENOENT. Clears it. */
bool plan_tolerate(Plan *plan, GError **lack, GError **error);

/* Gives `data` back, and frees it with the plan. `destroy` needs no cast: the `sizeof`, which runs
 * nothing, has the compiler check that it takes `data`. */
#define plan_own(plan, data, destroy) \
    ((void)sizeof((destroy)(data), 0), pool_add((plan)->owned, data, (GDestroyNotify)(destroy)))

/* A printf whose text belongs to the plan. */
char *plan_string(Plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);
#define plan_new0(plan, Type) ((Type *)pool_add((plan)->owned, g_malloc0(sizeof(Type)), g_free))
#define plan_list(plan) ((List *)plan_own(plan, list_new(), g_ptr_array_unref))
