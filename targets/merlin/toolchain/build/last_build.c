#include "targets/merlin/toolchain/build/last_build.h"

#include "core/base/text.h"
#include "core/git/repo.h"
#include "targets/merlin/toolchain/prerequisites.h"

static char *path_of(const Workspace *ws, const char *tree)
{
    return g_strdup_printf("%s/builds/%s.json", ws->state, tree);
}

LastBuild *last_build_read(const Workspace *ws, const char *tree)
{
    g_autofree char *directory = path_join(ws->root, "build", tree);
    if (!file_exists(directory))
        return NULL;
    g_autofree char *path = path_of(ws, tree);
    Json *json = json_read_file(path, NULL);
    if (!json)
        return NULL;
    LastBuild *build = g_new(LastBuild, 1);
    *build = (LastBuild){.job = json_get_int(json, "job"),
                         .profile = json_get_text(json, "profile"),
                         .built_at = json_get_text(json, "built_at"),
                         .facts = json_object_get(json, "facts"),
                         .installed = json_is_true(json_object_get(json, "installed")),
                         .written = file_time(path),
                         .json = json};
    return build;
}

void last_build_free(LastBuild *build)
{
    json_decref(build->json);
    g_free(build);
}

bool last_build_write(const Job *job, const char *tree, const char *profile, Json *facts,
                      GError **error)
{
    g_autoptr(Json) json = json_object();
    json_set_int(json, "job", job->id);
    json_set_text(json, "profile", profile);
    if (facts) {
        g_autofree char *now = text_time(g_get_real_time());
        json_set_text(json, "built_at", now);
        json_set_value(json, "facts", facts);
    }
    json_set_bool(json, "installed", build_tree_is_installed(job->ws, tree));
    g_autofree char *path = path_of(job->ws, tree);
    return json_write_file(path, json, JSON_INDENT(2), error);
}

bool build_tree_is_installed(const Workspace *ws, const char *tree)
{
    g_autofree char *install = path_join(ws->root, "build", tree, "install");
    return file_exists(install);
}

Json *build_source_commits(const Workspace *ws)
{
    g_autofree char *source = path_join(ws->root, IREE_SOURCE);
    Json *commits = json_object();
    RepoHead head;
    if (repo_head(ws->root, &head, NULL))
        json_set_text(commits, "commit", head.commit);
    if (repo_head(source, &head, NULL))
        json_set_text(commits, "iree_commit", head.commit);
    return commits;
}
