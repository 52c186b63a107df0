#include "targets/compile/ownership.h"

#include "core/store/hash.h"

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

bool ownership_check(const Plan *plan, const Compilation *compilation, const char *name,
                     GError **error)
{
    g_autoptr(List) files =
        arg_given(plan->args, "output-dir") ? directory_walk(compilation->directory, name) : NULL;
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
    Json *hash = NULL, *outputs = arg_given(plan->args, "output-dir")
                                      ? json_object_get(plan->job->record, "outputs")
                                      : NULL;
    json_object_foreach (outputs, name, hash) {
        g_autofree char *claim = claim_path(plan, compilation, name, json_string_value(hash));
        bool is_users = compilation->stages_nothing && streq(name, compilation->staged);
        if (!is_users && !file_exists(claim) &&
            !(directory_make_parent(claim, error) && file_create(claim, "", 0, 0600, error)))
            return false;
    }
    return true;
}
