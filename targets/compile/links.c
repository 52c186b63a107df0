#include "targets/compile/links.h"

#include "core/job/pointers.h"
#include "targets/compile/command.h"

static char *pointer_group(const char *target)
{
    return g_strconcat("out-", target, NULL);
}

bool compile_link_set(const Job *job, const char *target, const char *name, GError **error)
{
    g_autofree char *group = pointer_group(target);
    return pointer_set(job->ws, group, name, job->id, error);
}

List *compile_links_list(const Workspace *ws, const char *target)
{
    g_autofree char *group = pointer_group(target);
    return pointers_list(ws, group);
}

JobId compile_link_follow(const Workspace *ws, const char *target, const char *name)
{
    g_autofree char *group = pointer_group(target);
    return pointer_follow(ws, group, name);
}

Job *compile_links_find_maker(Workspace *ws, const char *target, const char *hash)
{
    if (!target || !hash)
        return NULL;
    g_autoptr(List) names = compile_links_list(ws, target);
    FOR_EACH (const char, name, names) {
        g_autoptr(Job) job = job_load(ws, compile_link_follow(ws, target, name), NULL);
        if (!job)
            continue;
        g_autoptr(CompiledModule) module = compiled_module_of(job, hash);
        if (module)
            return g_steal_pointer(&job);
    }
    return NULL;
}
