#include "recipes/results/provenance.h"

#include "core/base/text.h"
#include "core/git/repo.h"
#include "core/job/pointers.h"
#include "targets/compile/steps.h"

#define WORDS_BEFORE_FLAGS 4 /* iree-compile IN -o OUT */

static const Json *compiler_of(const Job *job)
{
    return job ? json_object_get(json_object_get(job->record, "tools"), IREE_COMPILE) : NULL;
}

/* The flags with which the job compiled a file with that hash; NULL if it did not. */
static Json *flags_behind(const Job *job, const char *hash)
{
    const Json *commands = json_object_get(job->record, "commands");
    for (size_t i = 0; i < json_array_size(commands); i++) {
        g_autoptr(List) argv = json_to_list(json_array_get(commands, i));
        if (argv->len < WORDS_BEFORE_FLAGS ||
            !streq(argv->pdata[0], json_get_text(compiler_of(job), "path")))
            continue;
        g_autofree char *output = g_path_get_basename(argv->pdata[WORDS_BEFORE_FLAGS - 1]);
        if (streq(json_get_text(json_object_get(job->record, "outputs"), output), hash))
            return json_from_words(list_words(argv) + WORDS_BEFORE_FLAGS);
    }
    return NULL;
}

Job *provenance_find_compile(Workspace *ws, const char *target, const char *hash)
{
    if (!target || !hash)
        return NULL;
    g_autofree char *group = steps_pointer_group(target);
    g_autoptr(List) variants = pointers_list(ws, group);
    FOR_EACH (const char, variant, variants) {
        g_autoptr(Job) job = job_load(ws, pointer_follow(ws, group, variant), NULL);
        g_autoptr(Json) flags = job ? flags_behind(job, hash) : NULL;
        if (flags)
            return g_steal_pointer(&job);
    }
    return NULL;
}

/* Gives the result the id and the flags of the job whose output was run. */
static Job *adopt_compile(Workspace *ws, Json *result)
{
    const char *hash = json_get_text(result, "artifact_sha256");
    Job *job = provenance_find_compile(ws, json_get_text(result, "target"), hash);
    if (job)
        json_object_update_new(result, json_pack("{sI so}", "compiled_by", (json_int_t)job->id,
                                                 "flags", flags_behind(job, hash)));
    return job;
}

/* The model is the first thing that a job reads. */
static void *model_input(const Job *job)
{
    return json_object_iter(json_object_get(job->record, "inputs"));
}

void provenance_add(Json *result, const Job *job, const Args *args)
{
    /* A job that only checks a .vmfb also compiles, but not what it measures. */
    bool compiled_here = json_object_get(result, "flags");
    g_autoptr(Job) earlier = compiled_here ? NULL : adopt_compile(job->ws, result);
    const Job *maker = compiled_here ? job : earlier;
    const Json *compiler = compiler_of(maker);
    const char *version = json_get_text(compiler, "version");
    g_autoptr(List) words = args_to_words(args, true);
    g_autofree char *command = text_join_words(list_words(words));
    void *model = compiler ? model_input(maker) : NULL;
    RepoHead head;
    g_autoptr(Json) known = json_pack(
        "{so so so so so}", "command", json_text(command), "source",
        json_text(model ? workspace_short_path(job->ws, json_object_iter_key(model)) : NULL),
        "model_sha256", json_text(json_string_value(json_object_iter_value(model))), "compiler",
        json_text(version ? version : json_get_text(compiler, "path")), "workspace_commit",
        json_text(repo_head(job->ws->root, &head, NULL) ? head.commit : NULL));
    json_object_update_missing(result, known);
}
