#include "targets/merlin/toolchain/build/package.h"

#include "core/archive/archive.h"
#include "core/plan/step.h"
#include "core/store/outfile.h"
#include "core/store/privacy.h"

static List *find_parts(const Settings *settings, const char *tree, GError **error)
{
    g_autoptr(List) paths = list_new();
    FOR_EACH_WORD (part, settings->package) {
        g_autofree char *path = path_join(tree, part);
        if (!file_exists(path)) {
            fail(error, ENOENT,
                 "build/%s has no %s to package; use the profile without options that leave that "
                 "out",
                 settings->tree, part);
            return NULL;
        }
        list_add(paths, path);
    }
    return g_steal_pointer(&paths);
}

static bool pack_for(Readers readers, Step *step, const char *path, const TarContent *content,
                     GError **error)
{
    mode_t mask = privacy_narrow_umask(readers);
    bool is_packed = tar_pack(step, path, content, error);
    umask(mask);
    return is_packed && privacy_share(path, 0666, readers, error);
}

bool package_make(Step *step, const Settings *settings, const char *tree, GError **error)
{
    const Workspace *ws = step->plan->ws;
    g_autoptr(List) parts = find_parts(settings, tree, error);
    if (!parts)
        return false;
    /* A lone part is packed without its own name. */
    TarContent lone = {.top = settings->tree, .base = parts->pdata[0], .parts = WORDS("")};
    TarContent several = {.top = settings->tree, .base = tree, .parts = settings->package};
    g_autofree char *path = g_strdup_printf("%s/dist/%s.tar.gz", ws->root, settings->tree);
    g_autofree char *draft = g_strconcat(path, ".new", NULL);
    if (!directory_make_parent(draft, error))
        return false;
    Readers readers = privacy_readers(list_words(parts), draft);
    if (!pack_for(readers, step, draft, parts->len == 1 ? &lone : &several, error))
        return false;
    g_autoptr(GString) notes = g_string_new(NULL);
    if (!outfile_put(ws, draft, path, notes, error) ||
        !step_log_text(step, notes->str, notes->len, error))
        return false;
    step_fact(step, "output", path);
    step_log(step, "# packed dist/%s.tar.gz", settings->tree);
    return true;
}
