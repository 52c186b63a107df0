#include "recipes/results/provenance.h"

#include "core/base/text.h"
#include "core/git/repo.h"
#include "targets/compile/command.h"
#include "targets/compile/links.h"

/* For a module that this job took as it is. */
static void add_earlier_compile(Result *result, Workspace *ws)
{
    g_autoptr(Job) maker = compile_links_find_maker(ws, result->target, result->artifact_sha256);
    if (!maker)
        return;
    g_autoptr(CompiledModule) module = compiled_module_of(maker, result->artifact_sha256);
    if (!module)
        return;
    result->compiled_by = maker->id;
    result->flags = list_of(list_words(module->flags));
    result_fill_text(&result->source, workspace_short_path(ws, module->source));
    result_fill_text(&result->model_sha256, module->source_hash);
    result_fill_text(&result->compiler, module->compiler);
}

void provenance_add(Result *result, const Plan *plan)
{
    if (!result->flags)
        add_earlier_compile(result, plan->ws);
    g_autoptr(List) words = args_to_words(plan->args, true);
    g_autofree char *command = text_join_words(list_words(words));
    result_fill_text(&result->command, command);

    /* What was imported owes nothing to this workspace's commit. */
    RepoHead head;
    if (!result->imported_from && repo_head(plan->ws->root, &head, NULL))
        result_fill_text(&result->workspace_commit, head.commit);
}
