#include "recipes/player/steps.h"

static const char fill[] = "fill";
static const char copy[] = "copy";

/* What the tasks of one step have in common. */
static const void *key_of(const Task *task)
{
    switch (task->kind) {
    case TASK_DISPATCH:
        return task->kernel;
    case TASK_FILL:
        return fill;
    case TASK_COPY:
        return copy;
    default:
        return NULL;
    }
}

static void count_task(Steps *steps, const Task *task, bool is_start_up)
{
    const void *key = key_of(task);
    if (!key)
        return;
    Step *step = g_hash_table_lookup(steps->found[is_start_up], key);
    if (!step) {
        step = g_new(Step, 1);
        *step = (Step){.task = task, .number = steps->all->len, .is_start_up = is_start_up};
        g_ptr_array_add(steps->all, step);
        g_hash_table_insert(steps->found[is_start_up], (void *)key, step);
    }
    step->calls++;
}

static void add_tasks(Steps *steps, const GPtrArray *tasks, bool is_start_up)
{
    steps->found[is_start_up] = g_hash_table_new(NULL, NULL);
    FOR_EACH (const Task, task, tasks)
        count_task(steps, task, is_start_up);
}

Steps *steps_new(const Schedule *schedule)
{
    Steps *steps = g_new0(Steps, 1);
    steps->all = g_ptr_array_new_with_free_func(g_free);
    add_tasks(steps, schedule->call, false);
    steps->in_call = steps->all->len;
    add_tasks(steps, schedule->start_up, true);
    return steps;
}

void steps_free(Steps *steps)
{
    g_ptr_array_unref(steps->all);
    g_hash_table_unref(steps->found[false]);
    g_hash_table_unref(steps->found[true]);
    g_free(steps);
}

const Step *steps_find(const Steps *steps, const Task *task, bool is_start_up)
{
    return g_hash_table_lookup(steps->found[is_start_up], key_of(task));
}

const char *step_name(const Step *step)
{
    return step->task->kind == TASK_DISPATCH ? step->task->kernel->name : key_of(step->task);
}
