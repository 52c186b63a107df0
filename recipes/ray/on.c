#include "recipes/ray/on.h"

#include "core/base/elf.h"
#include "recipes/backends/backends.h"
#include "recipes/backends/chipyard/backend.h"
#include "recipes/ray/merlin/cluster.h"
#include "recipes/ray/sender/children.h"
#include "recipes/ray/sender/remote_job.h"
#include "recipes/run/call.h"

typedef bool (*WorkFunc)(Plan *plan, Work *work, GError **error);

static bool plan_compile(Plan *plan, Work *work, GError **error)
{
    work->target = arg_text(plan->args, "target");
    if (!sweep_plan(plan, plan->args, work->target, error))
        return false;
    if (plan->children->len)
        return true;
    remote_job_make_products(plan, work);
    work->compilation = compile_command_plan(plan, error);
    return work->compilation != NULL;
}

static bool open_backend(Plan *plan, Work *work, const char *option, GError **error)
{
    work->backend = backend_for_plan(plan, arg_text(plan->args, option), error);
    return work->backend != NULL;
}

static bool plan_in_checkout(Plan *plan, Work *work, GError **error)
{
    remote_job_add_step(plan, work);
    if (g_str_has_prefix(plan->args->op->name, "chipyard run"))
        return open_backend(plan, work, "recipe", error);
    return true;
}

/* Without a file, a simulator runs the programs that the options choose. */
static bool names_programs(const Args *args)
{
    if (!arg_given(args, "model"))
        return true;
    g_autoptr(ElfFile) first = elf_read(arg_words(args, "model")[0]);
    return first != NULL;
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
    work->target = run_target(work->backend, args);
    if (work->target && !sweep_plan(plan, args, work->target, error))
        return false;
    if (plan->children->len)
        return true;
    remote_job_add_step(plan, work);
    work->run = run_plan_artifact(plan, work->backend, args, error);
    if (!work->run)
        return false;
    if (!work->run->is_program && !call_check(plan, work->run, error))
        return false;
    work->compilation = work->run->compilation;
    return true;
}

static bool plan_as_usual(Plan *plan, Work *work, GError **error)
{
    return plan->args->op->plan(plan, plan->args, error);
}

static const struct Route {
    const char *command; /* its first word */
    WorkFunc plan;
    const char *checkout; /* see Work */
} routes[] = {
    {"compile", plan_compile},
    {"run", plan_run},
    {"suite", plan_as_usual},
    {"tune", plan_as_usual},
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

bool ray_can_take(const Operation *op)
{
    return route_of(op) != NULL;
}

/* The lack of a cluster is ENOENT, since --after may be waiting for the cluster to start. */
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

bool ray_plan(Plan *plan, const Args *args, GError **error)
{
    const struct Route *route = route_of(args->op);
    if (!route)
        return fail(
            error, EINVAL,
            "%s works on this machine only; --on ray is for compile, run, tune, suite, build and "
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
        children_send_together(plan);
    return true;
}
