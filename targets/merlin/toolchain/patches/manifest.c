#include "targets/merlin/toolchain/patches/manifest.h"

#include "core/git/repo.h"
#include "targets/merlin/toolchain/supplies.h"

#define SIZE_LIMIT (1 << 20)

void manifest_free(Manifest *manifest)
{
    g_free(manifest->source);
    g_free(manifest->base);
    g_free(manifest->upstream);
    g_free(manifest->branch);
    g_free(manifest);
}

/* Scripts source the file, so a value is one shell word, which a comment may follow. */
static bool read_line(Manifest *manifest, char *line)
{
    char *value = line + (g_str_has_prefix(line, "export ") ? strlen("export ") : 0);
    const char *key = g_strstrip(strsep(&value, "="));
    char **field = !g_ascii_strcasecmp(key, BASE_KEY)               ? &manifest->base
                   : !g_ascii_strcasecmp(key, "IREE_UPSTREAM_REPO") ? &manifest->upstream
                   : !g_ascii_strcasecmp(key, "IREE_FORK_BRANCH")   ? &manifest->branch
                                                                    : NULL;
    if (!field || !value)
        return !g_str_has_prefix(key, BASE_KEY " ") && !g_str_has_prefix(key, BASE_KEY ":");
    g_clear_pointer(field, g_free);
    if (strchr("#", *g_strstrip(value)))
        return true;
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(value, NULL, &words, NULL) || words[1] || *g_strstrip(words[0]) == '-')
        return false;
    *field = *words[0] ? g_strdup(words[0]) : NULL;
    return true;
}

static bool read_manifest(const Workspace *ws, Manifest *manifest, GError **error)
{
    g_autofree char *path = path_join(ws->root, MANIFEST);
    g_autoptr(List) lines =
        file_exists(path) ? file_read_lines(path, SIZE_LIMIT, error) : list_new();
    FOR_EACH (char, line, lines)
        if (!read_line(manifest, line))
            return fail(error, EINVAL, MANIFEST ":%u: expected KEY=\"value\", with one value",
                        line_index + 1);
    if (!manifest->upstream)
        manifest->upstream = g_strdup(GITHUB IREE_UPSTREAM);
    if (!manifest->branch)
        manifest->branch = g_strdup("ucb-bar/main");
    return lines != NULL;
}

Manifest *manifest_load(const Workspace *ws, GError **error)
{
    g_autoptr(Manifest) manifest = g_new0(Manifest, 1);
    manifest->source = path_join(ws->root, IREE_SOURCE);
    if (!read_manifest(ws, manifest, error))
        return NULL;
    if (!repo_is_work_tree(manifest->source))
        fail(error, ENOENT, NO_IREE_SOURCE);
    else if (!manifest->base)
        fail(error, ENOENT,
             MANIFEST " has no " BASE_KEY "; set it to the upstream commit that IREE is based on");
    else
        return g_steal_pointer(&manifest);
    return NULL;
}
