#include "recipes/run/scratch.h"

#include "core/base/text.h"

const char *scratch_path(Plan *plan, const char *name)
{
    g_autofree char *directory =
        plan->mode == PLAN_JOB ? job_path(plan->job, "scratch") : g_strdup("SCRATCH");
    return plan_own(plan, path_join(directory, name), g_free);
}

bool scratch_remove(Plan *plan, GError **error)
{
    return file_remove_tree(scratch_path(plan, NULL), error);
}

GString *scratch_text(Plan *plan)
{
    return plan_own(plan, g_string_new(NULL), text_free);
}
