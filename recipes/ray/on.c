/* --on ray: which commands can go, how each is planned, and how a parent sends its children in
 * batches. Such children are held back from the queue until there is news for them, so a large
 * sweep has few processes here. */
#include "core/base/elf.h"
#include "core/plan/link.h"
#include "core/ray/cluster.h"
#include "core/runner/submit.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/chipyard/backend.h"
#include "recipes/ray/dispatch.h"
#include "recipes/ray/errand.h"
#include "recipes/run/run.h"
#include "targets/compile/key.h"

typedef bool (*WorkFunc)(Plan *plan, Work *work, GError **error);

static bool plan_compile(Plan *plan, Work *work, GError **error)
{
    work->target = arg_text(plan->args, "target");
    if (!sweep_plan(plan, plan->args, work->target, error))
        return false;
    errand_supply(plan, work);
    return plan->children->len ||
           (work->compilation = compilation_plan(plan, plan->args, work->target, error));
}

static bool open_backend(Plan *plan, Work *work, const char *option, GError **error)
{
    work->backend = plan_own(plan, backend_open(plan->ws, arg_text(plan->args, option), error),
                             (GDestroyNotify)backend_free);
    return work->backend != NULL;
}

static bool plan_in_checkout(Plan *plan, Work *work, GError **error)
{
    errand_add_step(plan, work);
    return !g_str_has_prefix(plan->args->op->name, "chipyard run") ||
           open_backend(plan, work, "recipe", error);
}

static bool names_programs(const Args *args)
{
    g_autoptr(ElfFile) first =
        arg_given(args, "model") ? elf_read(arg_words(args, "model")[0]) : NULL;
    return first || !arg_given(args, "model");
}

/* The backend's config is the node's, so nothing of that is checked here. */
static bool plan_run(Plan *plan, Work *work, GError **error)
{
    const Args *args = plan->args;
    if (!open_backend(plan, work, "backend", error))
        return false;
    if (work->backend->kind == &chipyard_kind && names_programs(args)) {
        work->checkout = "chipyard";
        return plan_in_checkout(plan, work, error);
    }
    if (!arg_given(args, "model"))
        return fail_syntax(error, "run needs MODEL: %s", input_options->help);
    work->target =
        arg_given(args, "target") ? arg_text(args, "target") : backend_target(work->backend);
    if (work->target && !sweep_plan(plan, args, work->target, error))
        return false;
    if (plan->children->len)
        return true;
    errand_add_step(plan, work);
    work->run = run_plan_artifact(plan, work->backend, args, error);
    work->compilation = work->run ? work->run->compilation : NULL;
    return work->run != NULL;
}

static bool plan_as_usual(Plan *plan, Work *work, GError **error)
{
    return plan->args->op->plan(plan, plan->args, error);
}

static const struct Route {
    const char *command; /* its first word */
    WorkFunc plan;
    const char *checkout;
} routes[] = {
    {"compile", plan_compile},
    {"run", plan_run},
    {"suite", plan_as_usual},
    {"build", plan_in_checkout, "merlin"},
    {"chipyard", plan_in_checkout, "chipyard"},
    {0},
};

static const struct Route *route_of(const Operation *op)
{
    g_autofree char *word = g_strndup(op->name, strcspn(op->name, " "));
    FOR_EACH_ROW (struct Route, route, routes, command)
        if (streq(route->command, word) && op->plan)
            return route;
    return NULL;
}

bool plan_can_move(const Operation *op)
{
    return route_of(op) != NULL;
}

static void release(Workspace *ws, JobId id)
{
    g_autoptr(Job) child = job_load(ws, id, NULL);
    if (child && job_note(child, json_pack("{sb}", "held", false), NULL))
        link_look(ws, id);
}

/* A mailbox that cannot be written is removed. Its job is then lost, or goes to Ray by itself. */
static void post(Step *step, Task *task, Json *event)
{
    g_autofree char *path = store_job_path(step->plan->ws, task->job, MAILBOX);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!task->has_mailbox)
        g_string_printf(text, "{\"task\":\"%s\"}\n", task->digest.hex);
    json_append(text, event, JSON_COMPACT);
    g_auto(Fd) fd =
        open(path, O_WRONLY | O_APPEND | O_CLOEXEC | (task->has_mailbox ? 0 : O_CREAT), 0600);
    if (fd < 0 || !fd_write(fd, text->str, text->len))
        unlink(path);
    if (!task->has_mailbox)
        release(step->plan->ws, task->job);
    task->has_mailbox = true;
}

/* NULL for one that will go on by itself: from the cache, as a parent, or to report its mistake. */
static Task *task_for(Step *step, const Child *child)
{
    g_autoptr(Plan) plan = plan_make(child->args, NULL, NULL);
    const Work *work = plan && !plan->children->len ? errand_work(plan) : NULL;
    g_autoptr(Json) hit =
        work && work->compilation && !work->backend ? key_look_up(plan, work->compilation) : NULL;
    if (!work || hit)
        return NULL;
    Task *task = task_new(step, plan, work, NULL);
    if (task)
        task->job = child->id;
    return task;
}

static bool escort(Step *step, GError **error)
{
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    FOR_EACH (const Child, child, step->plan->children) {
        Task *task = child->held ? task_for(step, child) : NULL;
        if (!step_check_stop(error)) {
            g_clear_pointer(&task, task_free);
            return false;
        }
        if (task)
            g_ptr_array_add(tasks, task);
        else if (child->held)
            release(step->plan->ws, child->id);
    }
    return !tasks->len || dispatch_tasks(step, tasks, post, error);
}

/* An OP_ONCE child may turn out to be a job that is already under way. */
static void hold_children(Plan *plan)
{
    plan->escort = escort;
    FOR_EACH (Child, child, plan->children) {
        child->held = arg_given(child->args, "on") && !child->after_previous &&
                      !arg_given(child->args, "after") && !arg_flag(child->args, "dry-run") &&
                      !(child->args->op->flags & OP_ONCE);
    }
}

/* With ENOENT, since --after may be waiting for the cluster to start. */
static bool check_cluster(Plan *plan, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Ray) ray = cluster_open(plan->args, &cause);
    if (plan->mode == PLAN_DRY_RUN && ray)
        plan_note(plan, "on the Ray cluster at %s, unless it is in the cache", ray->address);
    GError *lack = NULL;
    if (!ray)
        fail(&lack, ENOENT, "%s", cause->message);
    return plan_tolerate(plan, &lack, error);
}

bool plan_elsewhere(Plan *plan, const Args *args, GError **error)
{
    const struct Route *route = route_of(args->op);
    if (!route)
        return fail(error, EINVAL,
                    "%s works on this machine only; --on ray is for compile, run, suite, build and "
                    "the jobs of chipyard",
                    args->op->name);
    if (arg_given(args, "dump-compilation-phases-to"))
        return fail(error, EINVAL,
                    "only the output directory comes back from Ray; use --dump-phases instead");
    Work *work = plan_new0(plan, Work);
    work->checkout = route->checkout;
    if (!route->plan(plan, work, error) || !check_cluster(plan, error))
        return false;
    if (plan->mode == PLAN_DRY_RUN && work->checkout)
        plan_note(plan, "in the workspace of a node that has the resource %s", work->checkout);
    if (plan->children->len)
        hold_children(plan);
    return true;
}
