#include "recipes/results/provenance.h"

#include "core/base/text.h"
#include "core/git/repo.h"
#include "targets/compile/steps.h"

#define WORDS_BEFORE_FLAGS 4 /* iree-compile IN -o OUT */

static bool has_output(const Job *job, const char *hash)
{
    const char *name = NULL;
    Json *output = NULL;
    json_object_foreach (json_object_get(job->record, "outputs"), name, output)
        if (streq(json_string_value(output), hash))
            return true;
    return false;
}

/* The job behind `compile/TARGET/out/VARIANT` whose output was run, wherever it was copied to. */
static Job *find_compile(Workspace *ws, const Json *result)
{
    const char *target = json_get_text(result, "target"),
               *hash = json_get_text(result, "artifact_sha256");
    if (!target || !hash)
        return NULL;
    g_autofree char *group = steps_pointer_group(target);
    g_autoptr(List) variants = store_list_pointers(ws, group);
    FOR_EACH (const char, variant, variants) {
        g_autoptr(Job) job = job_load(ws, store_follow(ws, group, variant), NULL);
        if (job && has_output(job, hash))
            return g_steal_pointer(&job);
    }
    return NULL;
}

static const Json *compiler_of(const Job *job)
{
    return json_object_get(json_object_get(job->record, "tools"), IREE_COMPILE);
}

static Json *flags_of(const Job *job)
{
    const Json *commands = json_object_get(job->record, "commands");
    for (size_t i = 0; i < json_array_size(commands); i++) {
        g_autoptr(List) argv = json_to_list(json_array_get(commands, i));
        if (argv->len >= WORDS_BEFORE_FLAGS &&
            streq(argv->pdata[0], json_get_text(compiler_of(job), "path")))
            return json_from_words(list_words(argv) + WORDS_BEFORE_FLAGS);
    }
    return json_null();
}

/* The model is the first thing that a job reads. */
static const char *model_hash_of(const Job *job)
{
    return json_string_value(
        json_object_iter_value(json_object_iter(json_object_get(job->record, "inputs"))));
}

void provenance_add(Json *result, const Job *job, const Args *args)
{
    g_autoptr(Job) earlier = compiler_of(job) ? NULL : find_compile(job->ws, result);
    const Job *maker = earlier ? earlier : job;
    const Json *compiler = compiler_of(maker);
    const char *version = json_get_text(compiler, "version");
    g_autoptr(List) words = args_to_words(args, true);
    g_autofree char *command = text_join_words(list_words(words));
    RepoHead head;
    g_autoptr(Json) known = json_pack(
        "{so so so so}", "command", json_text(command), "model_sha256",
        json_text(compiler ? model_hash_of(maker) : NULL), "compiler",
        json_text(version ? version : json_get_text(compiler, "path")), "workspace_commit",
        json_text(repo_head(job->ws->root, &head, NULL) ? head.commit : NULL));
    if (earlier)
        json_object_update_new(known, json_pack("{sI so}", "compiled_by", (json_int_t)earlier->id,
                                                "flags", flags_of(earlier)));
    json_object_update_missing(result, known);
}
