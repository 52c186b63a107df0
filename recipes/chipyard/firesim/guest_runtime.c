#include "recipes/chipyard/firesim/guest_runtime.h"

#include "recipes/chipyard/firesim/guest.h"
#include "recipes/chipyard/program.h"
#include "recipes/chipyard/settings.h"

#define NO_RUNTIME "there is no Linux run-time for RISC-V: "
#define DEFAULT_OVERLAY "build/firesim-merlin-release/install"

static const char *const usual_paths[] = {
    "",
    IREE_BENCHMARK,
    "bin/" IREE_BENCHMARK,
    "tools/" IREE_BENCHMARK,
    "install/bin/" IREE_BENCHMARK,
    NULL,
};

static bool add_overlay(Chipyard *cy, const Yaml *item, Json *overlays, GError **error)
{
    const char *source = yaml_text(item, "source");
    const char *destination = yaml_text(item, "dest");
    if (!source || !destination)
        return fail(error, EINVAL, "%s:%d: each of overlay_files needs a source and a dest",
                    item->file, item->line);
    g_autofree char *from = workspace_find_input(cy->ws, cy->ws->root, source, error);
    if (!from)
        return false;
    g_autofree char *to = g_canonicalize_filename(destination, "/");
    const char *slash = g_str_has_suffix(destination, "/") ? "/" : "";
    json_set_text(overlays, from, chipyard_text(cy, "%s%s", to, slash));
    return true;
}

Json *recipe_overlays(const Design *design, GError **error)
{
    Chipyard *cy = design->cy;
    const Yaml *listed = yaml_get(design->workload, "overlay_files");
    if (!yaml_expect(listed, YAML_LIST, "overlay_files", error))
        return NULL;
    Json *overlays = chipyard_own_json(cy, json_object());
    if (!listed) {
        json_set_text(overlays, chipyard_text(cy, "%s/" DEFAULT_OVERLAY, cy->ws->root), GUEST_HOME);
        return overlays;
    }
    FOR_EACH (const Yaml, item, listed->items)
        if (!add_overlay(cy, item, overlays, error))
            return NULL;
    return overlays;
}

static List *list_candidates(Words paths)
{
    List *candidates = list_new();
    FOR_EACH_WORD (path, paths)
        FOR_EACH_WORD (below, usual_paths)
            g_ptr_array_add(candidates, path_join(path, below));
    return candidates;
}

static char *explain_lack(Words paths)
{
    g_autoptr(List) candidates = list_candidates(paths);
    FOR_EACH (const char, path, candidates) {
        bool is_bare = program_kind(path) == PROGRAM_BARE_METAL;
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_strdup_printf(NO_RUNTIME "%s is %s", path,
                                   is_bare ? "for bare metal" : "not for RISC-V");
    }
    g_autofree char *searched = g_strjoinv(" or ", (char **)paths);
    return g_strconcat(NO_RUNTIME "no " IREE_BENCHMARK " is in ", searched, NULL);
}

char *guest_runtime_search(Words paths, GError **error)
{
    g_autoptr(List) candidates = list_candidates(paths);
    FOR_EACH (const char, path, candidates)
        if (program_kind(path) == PROGRAM_LINUX)
            return g_strdup(path);
    g_autofree char *lack = explain_lack(paths);
    fail(error, ENOENT, "%s", lack);
    return NULL;
}

static char *find_benchmark(Chipyard *cy, const char *named, Json *overlays, GError **error)
{
    g_autoptr(List) paths = list_of(WORDS(streq(named, RUNTIME_PLAYER) ? NULL : named));
    const char *source = NULL;
    Json *destination = NULL;
    if (!paths->len)
        json_object_foreach (overlays, source, destination)
            list_add(paths, source);
    char *path = guest_runtime_search(list_words(paths), NULL);
    if (path)
        return path;
    g_autofree char *lack = explain_lack(list_words(paths));
    fail(error, ENOENT,
         "%s. Merlin's firesim profile builds for bare metal, so either run models on that with "
         "`run`, or "
         "name a Linux build with `merlinfs backend config %s runtime=PATH`",
         lack, cy->name);
    return NULL;
}

bool guest_runtime_is_set_up(Chipyard *cy)
{
    if (chipyard_setting(cy, "runtime"))
        return true;
    const Design *design = design_read(cy, NULL);
    Json *overlays = design ? recipe_overlays(design, NULL) : NULL;
    g_autofree char *path = overlays ? find_benchmark(cy, NULL, overlays, NULL) : NULL;
    return path != NULL;
}

static char *find_path(const Args *args, Chipyard *cy, Json *overlays, const char *name,
                       GError **error)
{
    const char *named =
        arg_given(args, "runtime") ? arg_text(args, "runtime") : chipyard_setting(cy, "runtime");
    g_autofree char *benchmark = find_benchmark(cy, named, overlays, error);
    if (!benchmark || streq(name, IREE_BENCHMARK))
        return g_steal_pointer(&benchmark);
    g_autofree char *directory = g_path_get_dirname(benchmark);
    g_autofree char *path = path_join(directory, name);
    if (program_kind(path) == PROGRAM_LINUX)
        return g_steal_pointer(&path);
    fail(error, ENOENT,
         "checking or saving outputs needs an %s for RISC-V Linux, and there is none beside %s; "
         "put one of the same "
         "build there",
         name, benchmark);
    return NULL;
}

const Tool *guest_runtime_find(Plan *plan, const Design *design, Json *overlays, const char *name,
                               GError **error)
{
    GError *lack = NULL;
    char *path = find_path(plan->args, design->cy, overlays, name, &lack);
    if (!plan_tolerate(plan, &lack, error))
        return NULL;
    Tool *tool = plan_own(plan, g_new0(Tool, 1), tool_free);
    tool->path = path ? path : g_strdup(name);
    tool->origin = g_path_get_dirname(tool->path);
    return tool;
}
