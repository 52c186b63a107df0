#include "targets/compile/ownership.h"

/* A claim is an empty file, named for the path and the content. */
static char *claim_path(const Plan *plan, const char *path, const Hash *content)
{
    g_autofree char *both = g_strconcat(path, "\n", content ? content->hex : "", NULL);
    Hash name = hash_text(both);
    return path_join(plan->ws->state, "claims", name.hex);
}

bool ownership_check(const Plan *plan, const Compilation *compilation, const char *name,
                     GError **error)
{
    g_autofree char *path = path_join(compilation->directory, name);
    g_autoptr(List) files =
        arg_given(plan->args, "output-dir") ? directory_walk(compilation->directory, name) : NULL;
    if (!files || !files->len)
        return true;
    Hash content;
    bool is_file = hash_file(path, &content, NULL);
    g_autofree char *claim = claim_path(plan, path, is_file ? &content : NULL);
    return file_exists(claim) ||
           fail(error, EEXIST,
                "%s is not a file that merlinfs wrote, and would be replaced; move it, %sor choose "
                "another --output-dir",
                path,
                streq(name, compilation->staged) ? "compile it with --reuse-imported-mlir, " : "");
}

bool ownership_claim(const Plan *plan, const Compilation *compilation, const char *name,
                     const Hash *hash, GError **error)
{
    g_autofree char *path = path_join(compilation->directory, name);
    g_autofree char *claim =
        arg_given(plan->args, "output-dir") ? claim_path(plan, path, hash) : NULL;
    return !claim || file_exists(claim) ||
           (directory_make_parent(claim, error) && file_create(claim, "", 0, 0600, error));
}
