#include "core/plan/plan.h"

#include "core/base/text.h"
#include "core/job/counter.h"
#include "core/op/program.h"
#include "core/plan/step.h"

static void step_free(void *data)
{
    Step *step = data;
    g_clear_pointer(&step->argv, g_ptr_array_unref);
    g_clear_pointer(&step->env, g_ptr_array_unref);
    needs_free(step->needs);
    g_free(step->stage);
    g_free(step);
}

static void child_free(Child *child)
{
    args_free(child->args);
    g_free(child->title);
    g_free(child);
}

GPtrArray *children_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)child_free);
}

Child *children_add(GPtrArray *children, Args *args, const char *title)
{
    Child *child = g_new(Child, 1);
    *child = (Child){.args = args, .title = g_strdup(title)};
    g_ptr_array_add(children, child);
    return child;
}

/* The one step of a question that was written to a trigger. */
static bool log_answer(Step *step, GError **error)
{
    g_autoptr(GString) out = g_string_new(NULL);
    bool answered = step->plan->args->op->answer(step->plan->args, out, error);
    bool logged = step_log_text(step, out->str, out->len, answered ? error : NULL);
    return answered && logged;
}

static PlanMode mode_of(const Args *args, const Job *job)
{
    if (arg_flag(args, "dry-run"))
        return PLAN_DRY_RUN;
    return job ? PLAN_JOB : PLAN_CHECK;
}

Plan *plan_new(const Args *args, Job *job)
{
    Plan *plan = g_new(Plan, 1);
    *plan = (Plan){.args = args,
                   .ws = args->ws,
                   .mode = mode_of(args, job),
                   .steps = g_ptr_array_new_with_free_func(step_free),
                   .children = children_new(),
                   .notes = list_new(),
                   .holds = needs_new(),
                   .owned = pool_new()};
    if (plan->mode == PLAN_JOB)
        plan->job = job;
    return plan;
}

Plan *plan_make(const Args *args, Job *job, GError **error)
{
    g_autoptr(Plan) plan = plan_new(args, job);
    PlanFunc planner = arg_given(args, "on") ? this_program->plan_elsewhere : args->op->plan;
    if (!planner)
        plan_call(plan, args->op->name, log_answer, NULL);
    else if (!planner(plan, args, error))
        return NULL;
    return g_steal_pointer(&plan);
}

void plan_free(Plan *plan)
{
    g_ptr_array_unref(plan->steps);
    g_ptr_array_unref(plan->children);
    g_ptr_array_unref(plan->notes);
    g_ptr_array_unref(plan->owned);
    needs_free(plan->holds);
    g_free(plan);
}

static bool rehearse(const Args *args, GError **error)
{
    g_autoptr(Args) dry = args_copy(args);
    g_autoptr(GString) unread = g_string_new(NULL);
    arg_set(dry, "dry-run", "true");
    return args->op->answer(dry, unread, error);
}

bool plan_count(Plan *plan, GError **error)
{
    guint jobs = 1 + plan->children->len;
    FOR_EACH (Child, child, plan->children) {
        g_autoptr(Plan) own = plan_make(child->args, NULL, NULL);
        child->descendants = own ? own->children->len : 0;
        jobs += child->descendants;
        if (jobs > QUEUE_LIMIT)
            return fail(error, E2BIG,
                        "that makes more than the queue's limit of %d jobs; split it up",
                        QUEUE_LIMIT);
    }
    return true;
}

static guint count_descendants(const Plan *plan)
{
    if (plan->mode == PLAN_DRY_RUN)
        return 0;
    guint count = 0;
    FOR_EACH (const Child, child, plan->children)
        count += 1 + child->descendants;
    return count;
}

static bool fail_in(const Child *child, GError **error)
{
    if (child->origin)
        g_prefix_error(error, "%s: ", child->origin);
    return false;
}

/* Makes the plan, and rehearses the command if it asks for that. */
static Plan *try_out(const Args *args, GError **error)
{
    g_autoptr(Plan) plan = plan_make(args, NULL, error);
    if (!plan || (args->op->flags & OP_REHEARSES && !rehearse(args, error)))
        return NULL;
    return g_steal_pointer(&plan);
}

static bool check_children(const Plan *plan, bool may_be_missing, GError **error);

/* `may_be_missing` forgives ENOENT, since an earlier job may yet make what is missing.
 * `descendants` is NULL for a child, which was counted with its parent. */
static bool check(const Args *args, bool may_be_missing, guint *descendants, GError **error)
{
    g_autoptr(GError) cause = NULL;
    g_autoptr(Plan) plan = try_out(args, &cause);
    if (!plan && may_be_missing && g_error_matches(cause, FAILURE, ENOENT))
        return true;
    if (!plan)
        return fail_with(error, &cause);
    if (descendants && plan->children->len) {
        *descendants = count_descendants(plan);
        if (!counter_has_room(args->ws, *descendants, error))
            return false;
    }
    return check_children(plan, may_be_missing, error);
}

static bool check_children(const Plan *plan, bool may_be_missing, GError **error)
{
    FOR_EACH (const Child, child, plan->children) {
        bool comes_later = child->after_previous || arg_given(child->args, "after");
        if (!check(child->args, may_be_missing || comes_later, NULL, error))
            return fail_in(child, error);
    }
    return true;
}

bool plan_check(const Args *args, GError **error)
{
    return plan_check_and_count(args, NULL, error);
}

bool plan_check_and_count(const Args *args, guint *descendants, GError **error)
{
    return check(args, arg_given(args, "after"), descendants, error);
}

static void print_commands(const Plan *plan, GString *out)
{
    FOR_EACH (const Step, step, plan->steps) {
        if (!step->argv)
            continue;
        g_autofree char *command = text_join_words(list_words(step->argv));
        g_string_append_printf(out, "+ %s\n", command);
    }
}

bool plan_print(const Plan *plan, GString *out, GError **error)
{
    FOR_EACH (const char, note, plan->notes)
        text_pair(out, "#", note);
    print_commands(plan, out);
    FOR_EACH (const Child, child, plan->children) {
        g_autoptr(Plan) own = plan_make(child->args, NULL, error);
        text_pair(out, "#", child->title);
        if (!own || !plan_print(own, out, error))
            return fail_in(child, error);
    }
    return true;
}

Step *plan_call(Plan *plan, const char *stage, StepFunc function, void *data)
{
    Step *step = g_new(Step, 1);
    *step = (Step){.plan = plan,
                   .stage = g_strdup(stage),
                   .needs = needs_copy(plan->holds),
                   .device = plan->device,
                   .function = function,
                   .data = data};
    g_ptr_array_insert(plan->steps, (int)plan->next_position++, step);
    return step;
}

static bool do_nothing(Step *step, GError **error)
{
    return true;
}

void plan_cleanup(Plan *plan, const char *stage, StepFunc cleanup, void *data)
{
    Step *step = plan_call(plan, stage, do_nothing, data);
    step->flags = STEP_PREPARES;
    step->cleanup = cleanup;
}

Step *plan_command(Plan *plan, const char *stage, Words argv)
{
    Step *step = plan_call(plan, stage, NULL, NULL);
    step->argv = list_of(argv);
    return step;
}

void plan_hold(Plan *plan, int amount, const char *name_format, ...)
{
    va_list arguments;
    va_start(arguments, name_format);
    g_autofree char *name = g_strdup_vprintf(name_format, arguments);
    va_end(arguments);
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    const Need *held = needs_find(plan->holds, valid);
    if (!held || held->amount != NEED_ALL)
        needs_set(plan->holds, valid, amount);
}

void plan_hold_directory(Plan *plan, int amount, const char *path)
{
    g_autofree char *real = workspace_resolve(plan->ws, plan->ws->root, path, NULL);
    plan_hold(plan, amount, NEED_DIRECTORY "%s",
              workspace_short_path(plan->ws, real ? real : path));
}

void plan_hold_device(Plan *plan, const char *name, StepFunc recover, void *data)
{
    Device *device = plan_new0(plan, Device);
    *device = (Device){.name = plan_string(plan, "%s", name), .recover = recover, .data = data};
    plan->device = device;
    plan_hold(plan, NEED_ALL, NEED_DEVICE "%s", name);
}

void plan_release(Plan *plan)
{
    g_ptr_array_set_size(plan->holds, 0);
    plan->device = NULL;
}

void plan_release_one(Plan *plan, const char *name)
{
    needs_remove(plan->holds, name);
}

void step_drop_need(Step *step, const char *name)
{
    needs_remove(step->needs, name);
}

void step_name_files(Step *step, const char *input, const char *output)
{
    step->input = plan_own(step->plan, g_strdup(input), g_free);
    step->output = plan_own(step->plan, g_strdup(output), g_free);
}

void plan_drop_later_steps(Plan *plan)
{
    g_ptr_array_set_size(plan->steps, (int)plan->next_position);
}

void plan_begin_again(Plan *plan)
{
    plan_drop_later_steps(plan);
    plan->begins_again = true;
}

void step_need(Step *step, const char *name, int amount)
{
    needs_set(step->needs, name, amount);
}

static void inherit(Args *child, const Args *parent, const char *option)
{
    if (!arg_given(child, option))
        arg_set(child, option, arg_text(parent, option));
}

Child *plan_child(Plan *plan, Args *args, const char *title, GError **error)
{
    Child *child = children_add(plan->children, args, title);
    FOR_EACH_WORD (name, WORDS("dry-run", "label", "timeout", "retries", "priority", "no-cache"))
        inherit(args, plan->args, name);
    if (this_program->can_move(args->op))
        inherit(args, plan->args, "on");
    arg_set(args, "detach", NULL);
    if (plan->children->len <= MOST_CHILDREN)
        return child;
    fail(error, E2BIG, "that makes more than the limit of %d jobs; split it up", MOST_CHILDREN);
    return NULL;
}

void plan_note(Plan *plan, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(plan->notes, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

bool plan_tolerate(Plan *plan, GError **lack, GError **error)
{
    if (!*lack)
        return true;
    if (plan->mode != PLAN_DRY_RUN || !g_error_matches(*lack, FAILURE, ENOENT))
        return fail_with(error, lack);
    plan_note(plan, "warning: %s", (*lack)->message);
    g_clear_error(lack);
    return true;
}

char *plan_string(Plan *plan, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return plan_own(plan, text, g_free);
}
