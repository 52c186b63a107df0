#include "recipes/ray/merlin/run_artifacts.h"

/* The file's extension, or "file" if it has none. */
static const char *kind_of(const char *path)
{
    const char *base = strrchr(path, '/') + 1;
    const char *dot = strrchr(base, '.');
    return dot && dot > base && dot[1] ? dot + 1 : "file";
}

/* NULL unless it is a regular file. `earlier` is its entry in the stored list, or NULL. */
static Json *describe_artifact(const RayRun *run, const char *name, const Json *earlier)
{
    g_autofree char *path = path_join(ray_run_field(run, "target_dir"), name);
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return NULL;
    Json *artifact = json_object();
    json_set_text(artifact, "run_id", ray_run_field(run, "run_id"));
    json_set_text(artifact, "name", name);
    json_set_text(artifact, "path", path);
    json_set_text(artifact, "kind", kind_of(path));
    json_set_int(artifact, "size_bytes", info.st_size);
    Json *created_at = json_object_get(earlier, "created_at");
    if (created_at)
        json_set_value(artifact, "created_at", created_at);
    else
        ray_state_stamp(artifact, "created_at");
    return artifact;
}

/* Merlin sorts paths a component at a time, which puts '/' before any other character. */
static int rank_of(guchar character)
{
    return character == '/' ? 1 : character;
}

static int compare_by_components(const void *a, const void *b)
{
    const guchar *left = *(const guchar *const *)a;
    const guchar *right = *(const guchar *const *)b;
    while (*left && *left == *right) {
        left++;
        right++;
    }
    return rank_of(*left) - rank_of(*right);
}

static Json *describe_artifacts(const RayRun *run, const Json *stored)
{
    g_autoptr(Json) earlier = json_object();
    for (size_t i = 0; i < json_array_size(stored); i++) {
        Json *artifact = json_array_get(stored, i);
        json_object_set(earlier, json_get_text(artifact, "name"), artifact);
    }
    g_autofree char *directory = realpath(ray_run_field(run, "target_dir"), NULL);
    g_autoptr(List) names = directory ? directory_walk(directory, "") : list_new();
    g_ptr_array_sort(names, compare_by_components);
    Json *artifacts = json_array();
    FOR_EACH (const char, name, names) {
        Json *artifact = describe_artifact(run, name, json_object_get(earlier, name));
        if (artifact)
            json_array_append_new(artifacts, artifact);
    }
    return artifacts;
}

static Json *update_list(const RayRun *run, GError **error)
{
    g_autofree char *path =
        ray_state_path(run->args, "runs/%s/artifacts.json", arg_text(run->args, "run_id"));
    g_autoptr(Json) stored = json_read_file(path, NULL);
    g_autoptr(Json) artifacts = describe_artifacts(run, stored);
    bool must_store = !json_equal(artifacts, stored) && !arg_flag(run->args, "dry-run");
    if (must_store && !ray_state_write(path, artifacts, error))
        return NULL;
    return g_steal_pointer(&artifacts);
}

bool ray_artifacts_update(const RayRun *run, GError **error)
{
    g_autoptr(Json) artifacts = update_list(run, error);
    return artifacts != NULL;
}

bool ray_artifacts_list(const Args *args, GString *out, GError **error)
{
    g_auto(RayRun) run = {0};
    if (!ray_run_load(&run, args, arg_text(args, "run_id"), error))
        return false;
    ray_run_refresh(&run, NULL); /* the files are here, whatever the cluster does */
    g_autoptr(Json) artifacts = update_list(&run, error);
    if (!artifacts)
        return false;
    if (!json_array_size(artifacts))
        g_string_append(out, "No artifacts.\n");
    for (size_t i = 0; i < json_array_size(artifacts); i++) {
        const Json *artifact = json_array_get(artifacts, i);
        g_string_append_printf(out, "%s %s %" G_GINT64_FORMAT "B\n",
                               json_get_text(artifact, "name"), json_get_text(artifact, "kind"),
                               json_get_int(artifact, "size_bytes"));
    }
    return true;
}

bool ray_artifacts_find(const Args *args, GString *out, GError **error)
{
    const char *wanted = arg_text(args, "artifact_name");
    g_auto(RayRun) run = {0};
    if (!ray_run_load(&run, args, arg_text(args, "run_id"), error))
        return false;
    g_autoptr(Json) artifacts = update_list(&run, error);
    if (!artifacts)
        return false;
    for (size_t i = 0; i < json_array_size(artifacts); i++) {
        const Json *artifact = json_array_get(artifacts, i);
        const char *name = json_get_text(artifact, "name");
        g_autofree char *base = g_path_get_basename(name);
        if (streq(name, wanted) || streq(base, wanted)) {
            ray_state_show(out, artifact, WORDS("Artifact", "name", "Path", "path"));
            g_string_append_printf(out, "Size: %" G_GINT64_FORMAT "\n",
                                   json_get_int(artifact, "size_bytes"));
            return true;
        }
    }
    return fail(error, ENOENT,
                "%s has no artifact '%.200s'; `merlinfs ray artifacts list` shows them",
                ray_run_field(&run, "run_id"), wanted);
}
