#include "targets/compile/ownership.h"

#include "core/store/outdir.h"

#define MARK ".guarded"
#define HEX_LENGTH ((size_t)64)
#define MOST_CONTENTS 4

/* A claim lists the contents that we last wrote or found at a path, newest first. Beside it, a mark
 * says that edits there are guarded. */
static char *claim_path(const Plan *plan, const Compilation *compilation, const char *name,
                        const char *ending)
{
    g_autofree char *path = path_join(compilation->directory, name);
    Hash hash = hash_text(workspace_short_path(plan->ws, path));
    return g_strdup_printf("%s/claims/%s%s", plan->ws->state, hash.hex, ending);
}

static bool is_claimed(const Plan *plan, const Compilation *compilation, const char *name,
                       const char *content)
{
    g_autofree char *path = claim_path(plan, compilation, name, "");
    g_autofree char *contents = file_read_value(path);
    return contents && strstr(contents, content);
}

static bool add_claim(const Plan *plan, const Compilation *compilation, const char *name,
                      const char *content, GError **error)
{
    g_autofree char *path = claim_path(plan, compilation, name, "");
    g_autofree char *earlier = file_read_value(path);
    if (earlier && g_str_has_prefix(earlier, content))
        return true;
    g_autofree char *contents = g_strconcat(content, earlier, NULL);
    if (!earlier && !directory_make_parent(path, error))
        return false;
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return (fd >= 0 && fd_write(fd, contents, MIN(strlen(contents), MOST_CONTENTS * HEX_LENGTH))) ||
           fail_errno(error, "cannot write %s", path);
}

static bool add_mark(const Plan *plan, const Compilation *compilation, const char *name,
                     GError **error)
{
    g_autofree char *path = claim_path(plan, compilation, name, MARK);
    return file_exists(path) || file_create(path, "", 0, 0600, error);
}

/* In Merlin's own directory, only edits to a model that we staged are guarded. One that was there
 * before us is adopted, since a failure puts it back. */
static bool is_guarded(const Plan *plan, const Compilation *compilation, const char *name)
{
    g_autofree char *mark = claim_path(plan, compilation, name, MARK);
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
        if (!hash_file(path, &content, NULL) || !is_claimed(plan, compilation, file, content.hex))
            return fail(error, EEXIST,
                        "%s is not a file that merlinfs wrote, and would be replaced; move it, "
                        "%sor choose another --output-dir",
                        path,
                        streq(name, compilation->staged) ? "compile it with --reuse-imported-mlir, "
                                                         : "");
        if (!add_claim(plan, compilation, file, content.hex, error)) /* a failure puts it back */
            return false;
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
            !add_mark(plan, compilation, name, error))
            return false;
    }
    return true;
}
