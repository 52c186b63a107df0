#include "targets/compile/ownership.h"

#include "core/store/outdir.h"

#define ANY_CONTENT ""

/* A claim is an empty file, named for the path and the content. */
static char *claim_path(const Plan *plan, const Compilation *compilation, const char *name,
                        const char *content)
{
    const char *directory = path_below(compilation->directory, plan->ws->root); /* which may move */
    g_autofree char *both =
        g_strconcat(directory ? directory : compilation->directory, "/", name, "\n", content, NULL);
    Hash hash = hash_text(both);
    return path_join(plan->ws->state, "claims", hash.hex);
}

static bool add_claim(const Plan *plan, const Compilation *compilation, const char *name,
                      const char *content, GError **error)
{
    g_autofree char *path = claim_path(plan, compilation, name, content);
    return file_exists(path) ||
           (directory_make_parent(path, error) && file_create(path, "", 0, 0600, error));
}

/* In Merlin's own directory, only edits to a model that we staged are guarded. One that was there
 * before us is adopted, since a failure puts it back. */
static bool is_guarded(const Plan *plan, const Compilation *compilation, const char *name)
{
    g_autofree char *mark = claim_path(plan, compilation, name, ANY_CONTENT);
    g_autofree char *path = path_join(compilation->directory, name);
    if (!file_exists(path)) /* so that half a copy does not pass for an edit */
        unlink(mark);
    if (arg_given(plan->args, "output-dir") || file_exists(mark))
        return true;
    Hash content;
    if (streq(name, compilation->staged) && hash_file(path, &content, NULL))
        add_claim(plan, compilation, name, content.hex, NULL);
    return false;
}

bool ownership_check(const Plan *plan, const Compilation *compilation, const char *name,
                     GError **error)
{
    g_autoptr(List) files =
        is_guarded(plan, compilation, name) ? directory_walk(compilation->directory, name) : NULL;
    FOR_EACH (const char, file, files) {
        g_autofree char *path = path_join(compilation->directory, file);
        Hash content;
        g_autofree char *claim = hash_file(path, &content, NULL)
                                     ? claim_path(plan, compilation, file, content.hex)
                                     : NULL;
        if (!claim || !file_exists(claim))
            return fail(error, EEXIST,
                        "%s is not a file that merlinfs wrote, and would be replaced; move it, "
                        "%sor choose another --output-dir",
                        path,
                        streq(name, compilation->staged) ? "compile it with --reuse-imported-mlir, "
                                                         : "");
    }
    return true;
}

bool ownership_claim(const Plan *plan, const Compilation *compilation, GError **error)
{
    const char *name = NULL;
    Json *hash = NULL;
    bool chosen = arg_given(plan->args, "output-dir");
    json_object_foreach (json_object_get(plan->job->record, "outputs"), name, hash) {
        bool is_ours = streq(name, compilation->staged) ? !compilation->stages_nothing : chosen;
        Hash content = hash_from_hex(json_string_value(hash));
        if (is_ours && !add_claim(plan, compilation, name, content.hex, error))
            return false;
        if (is_ours && !chosen && outdir_has(compilation->directory, name, &content) &&
            !add_claim(plan, compilation, name, ANY_CONTENT, error))
            return false;
    }
    return true;
}
