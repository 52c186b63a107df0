#include "targets/merlin/toolchain/patches/manifest.h"

#include "core/git/repo.h"
#include "targets/merlin/toolchain/github.h"
#include "targets/merlin/toolchain/prerequisites.h"

#define SIZE_LIMIT (1 << 20)

void manifest_free(Manifest *manifest)
{
    g_free(manifest->source);
    g_free(manifest->base);
    g_free(manifest->upstream);
    g_free(manifest->branch);
    g_free(manifest);
}

/* NULL for a key that is of no use here. */
static char **field_for(Manifest *manifest, const char *key)
{
    if (!g_ascii_strcasecmp(key, BASE_KEY))
        return &manifest->base;
    if (!g_ascii_strcasecmp(key, "IREE_UPSTREAM_REPO"))
        return &manifest->upstream;
    if (!g_ascii_strcasecmp(key, "IREE_FORK_BRANCH"))
        return &manifest->branch;
    return NULL;
}

/* Scripts source the file, so a value is one shell word, which a comment may follow. One that
 * begins with a dash is refused, since git would take it for an option. */
static bool read_value(char *text, char **field)
{
    g_clear_pointer(field, g_free);
    g_strstrip(text);
    if (!*text || *text == '#')
        return true;
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(text, NULL, &words, NULL) || words[1])
        return false;
    const char *value = g_strstrip(words[0]);
    if (*value)
        *field = g_strdup(value);
    return *value != '-';
}

/* Other lines are passed over, unless they try to set the base without `=`. */
static bool read_line(Manifest *manifest, char *line)
{
    if (g_str_has_prefix(line, "export "))
        line += strlen("export ");
    char *value = line;
    const char *key = g_strstrip(strsep(&value, "="));
    char **field = field_for(manifest, key);
    if (field && value)
        return read_value(value, field);
    return !g_str_has_prefix(key, BASE_KEY " ") && !g_str_has_prefix(key, BASE_KEY ":");
}

static bool read_manifest(const Workspace *ws, Manifest *manifest, GError **error)
{
    g_autofree char *path = path_join(ws->root, MANIFEST);
    g_autoptr(List) lines =
        file_exists(path) ? file_read_lines(path, SIZE_LIMIT, error) : list_new();
    if (!lines)
        return false;
    FOR_EACH (char, line, lines)
        if (!read_line(manifest, line))
            return fail(error, EINVAL, MANIFEST ":%u: expected KEY=\"value\", with one value",
                        line_index + 1);
    if (!manifest->upstream)
        manifest->upstream = g_strdup(GITHUB IREE_UPSTREAM);
    if (!manifest->branch)
        manifest->branch = g_strdup("ucb-bar/main");
    return true;
}

static bool check_usable(const Manifest *manifest, GError **error)
{
    if (!repo_is_work_tree(manifest->source))
        return fail(error, ENOENT, NO_IREE_SOURCE);
    if (!manifest->base)
        return fail(error, ENOENT,
                    MANIFEST " has no " BASE_KEY
                             "; set it to the upstream commit that IREE is based on");
    return true;
}

Manifest *manifest_load(const Workspace *ws, GError **error)
{
    g_autoptr(Manifest) manifest = g_new0(Manifest, 1);
    manifest->source = path_join(ws->root, IREE_SOURCE);
    if (!read_manifest(ws, manifest, error) || !check_usable(manifest, error))
        return NULL;
    return g_steal_pointer(&manifest);
}
