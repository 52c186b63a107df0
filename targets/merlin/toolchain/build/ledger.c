#include "targets/merlin/toolchain/build/ledger.h"

#include "core/base/text.h"
#include "core/git/repo.h"
#include "core/job/pointers.h"
#include "core/job/status.h"
#include "core/runner/submit.h"
#include "targets/merlin/toolchain/build/settings.h"
#include "targets/merlin/toolchain/supplies.h"

static char *entry_path(const Workspace *ws, const char *tree)
{
    return g_strdup_printf("%s/builds/%s.json", ws->state, tree);
}

static bool is_installed(const Workspace *ws, const char *tree)
{
    g_autofree char *install = path_join(ws->root, "build", tree, "install");
    return file_exists(install);
}

Json *ledger_read(const Workspace *ws, const char *tree)
{
    g_autofree char *directory = path_join(ws->root, "build", tree);
    g_autofree char *path = entry_path(ws, tree);
    return file_exists(directory) ? json_read_file(path, NULL) : NULL;
}

bool ledger_finish(const Job *job, const char *tree, const char *profile, Json *facts,
                   GError **error)
{
    g_autofree char *path = entry_path(job->ws, tree);
    g_autofree char *now = facts ? text_time(g_get_real_time()) : NULL;
    g_autoptr(Json) entry =
        json_pack("{sI ss? ss* so* sb}", "job", (json_int_t)job->id, "profile", profile, "built_at",
                  now, "facts", facts, "installed", is_installed(job->ws, tree));
    return json_write_file(path, entry, JSON_INDENT(2), error);
}

bool ledger_begin(const Job *job, const char *tree, const char *profile, GError **error)
{
    return ledger_finish(job, tree, profile, NULL, error);
}

Json *ledger_commits(const Workspace *ws)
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

/* Ninja's log gives away a build that Merlin or the user has run since. */
static bool is_overtaken(const Workspace *ws, const char *tree)
{
    g_autofree char *log = path_join(ws->root, "build", tree, ".ninja_log");
    g_autofree char *path = entry_path(ws, tree);
    return file_time(log) > file_time(path);
}

static void show_facts(const Workspace *ws, Json *facts, GString *out)
{
    g_autoptr(Json) now = ledger_commits(ws);
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach (facts, key, value) {
        text_pair(out, key, json_string_value(value));
        if (json_object_get(now, key) && !json_equal(value, json_object_get(now, key)))
            text_pairf(out, "outdated", "%s is now %s", key, json_get_text(now, key));
    }
}

static void show_tree(const Workspace *ws, const char *tree, const Json *entry, GString *out)
{
    bool installed = is_installed(ws, tree);
    bool emptied = !installed && json_is_true(json_object_get(entry, "installed"));
    Json *facts = json_object_get(entry, "facts");
    text_pairf(out, "tree", "build/%s", tree);
    if (!entry || (facts && (emptied || is_overtaken(ws, tree)))) {
        text_pair(out, "built", installed ? "yes" : "no");
        text_pair(out, "commit", installed ? "unknown: built outside merlinfs" : NULL);
        return;
    }
    text_pair(out, "built", !facts ? "no" : json_object_get(facts, "only") ? "partly" : "yes");
    text_pair(out, "built_at", json_get_text(entry, "built_at"));
    text_pair(out, "profile", json_get_text(entry, "profile"));
    show_facts(ws, facts, out);
}

/* The tree is that of the newest job here, which may have named another configuration. Profiles
 * share trees, so the job shown is whichever is building that tree. */
bool ledger_show(const Args *args, GString *out, GError **error)
{
    g_autofree char *place = args_fill_path(args, "build/{profile}");
    g_autoptr(Job) last = job_load(args->ws, pointer_follow(args->ws, "last", place), NULL);
    g_autoptr(Args) asked = last ? job_args(last, NULL) : NULL;
    Settings settings = settings_of(asked && !arg_flag(asked, "dry-run") ? asked : args);
    g_autoptr(Json) entry = ledger_read(args->ws, settings.tree);
    g_autoptr(Job) builder = job_load(args->ws, json_get_int(entry, "job"), NULL);
    bool prefers_builder =
        builder && (!last || builder->id > last->id || builder->state == JOB_RUNNING);
    show_tree(args->ws, settings.tree, entry, out);
    if (prefers_builder || last)
        job_show_status(prefers_builder ? builder : last, out);
    else
        text_pair(out, "state", "idle");
    return true;
}
