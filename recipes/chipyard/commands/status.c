#include "recipes/chipyard/commands/status.h"

#include "core/base/text.h"
#include "recipes/chipyard/commands/progress.h"

static const char *const standings[] = {
    [STANDING_TO_DO] = "to do",     [STANDING_DONE] = "done",     [STANDING_STALE] = "stale",
    [STANDING_RUNNING] = "running", [STANDING_FAILED] = "failed",
};

static void show_step(GString *out, const char *name, Standing standing, const char *detail)
{
    g_string_append_printf(out, "%s %s", name, standings[standing]);
    if (detail) {
        g_autofree char *line = text_one_line(detail, LINE_LIMIT);
        g_string_append_printf(out, ": %s", line);
    }
    g_string_append_c(out, '\n');
}

static const RecipeStep *first_running(const GPtrArray *steps)
{
    FOR_EACH (const RecipeStep, step, steps)
        if (step->overall.standing == STANDING_RUNNING)
            return step;
    return NULL;
}

static char *next_command(const Chipyard *cy, const GPtrArray *steps)
{
    if (!cy->root)
        return g_strdup("chipyard set-path /path/to/chipyard");
    const RecipeStep *running = first_running(steps);
    if (running && running->job)
        return g_strdup_printf("jobs wait " JOB_ID, running->job);
    if (running) /* It was started by hand, so there is no job to wait for. */
        return g_strconcat("chipyard status ", cy->name, NULL);
    FOR_EACH (const RecipeStep, step, steps) {
        if (step->output.standing == STANDING_DONE)
            continue;
        g_autoptr(List) words = progress_command(cy, step);
        return text_join_words(list_words(words));
    }
    return g_strdup_printf("chipyard run %s PROGRAM", cy->name);
}

bool show_recipe_status(const Args *args, GString *out, GError **error)
{
    g_autoptr(Chipyard) cy = chipyard_new(args->ws);
    if (!chipyard_choose(cy, arg_text(args, "recipe"), error))
        return false;
    text_pair(out, "recipe", cy->name);
    text_pair(out, "mode", cy->mode);
    if (streq(cy->mode, "board")) {
        text_pairf(out, "next", "merlinfs backend check %s", cy->name);
        return true;
    }
    g_autoptr(GError) cause = NULL;
    if (chipyard_locate(cy, args, &cause))
        show_step(out, "set-path", STANDING_DONE, cy->root);
    else
        show_step(out, "set-path", STANDING_TO_DO, cause->message);
    const GPtrArray *steps = progress_read(cy, false);
    FOR_EACH (const RecipeStep, step, steps)
        show_step(out, step->name, step->overall.standing, step->overall.detail);
    g_autofree char *next = next_command(cy, steps);
    text_pairf(out, "next", "merlinfs %s", next);
    return true;
}
