#include "targets/merlin/toolchain/build/status.h"

#include "core/base/text.h"
#include "core/job/pointers.h"
#include "core/job/status.h"
#include "core/runner/submit.h"
#include "targets/merlin/toolchain/build/last_build.h"
#include "targets/merlin/toolchain/build/settings.h"

/* Whether Merlin or the user has emptied or built the tree since; Ninja's log shows the latter. */
static bool has_changed_since(const Workspace *ws, const char *tree, const LastBuild *last)
{
    if (last->installed && !build_tree_is_installed(ws, tree))
        return true;
    g_autofree char *log = path_join(ws->root, "build", tree, ".ninja_log");
    return file_time(log) > last->written;
}

static void show_facts(const Workspace *ws, Json *facts, GString *out)
{
    g_autoptr(Json) now = build_source_commits(ws);
    const char *key = NULL;
    Json *value = NULL;
    json_object_foreach (facts, key, value) {
        text_pair(out, key, json_string_value(value));
        const char *commit = json_get_text(now, key);
        if (commit && !streq(commit, json_string_value(value)))
            text_pairf(out, "outdated", "%s is now %s", key, commit);
    }
}

static const char *how_much_is_built(const LastBuild *last)
{
    if (!last->facts)
        return "no";
    return json_object_get(last->facts, "only") ? "partly" : "yes";
}

static void show_tree(const Workspace *ws, const char *tree, const LastBuild *last, GString *out)
{
    text_pairf(out, "tree", "build/%s", tree);
    bool is_ours = last && !(last->facts && has_changed_since(ws, tree, last));
    if (is_ours) {
        text_pair(out, "built", how_much_is_built(last));
        text_pair(out, "built_at", last->built_at);
        text_pair(out, "profile", last->profile);
        show_facts(ws, last->facts, out);
    } else if (build_tree_is_installed(ws, tree)) {
        text_pair(out, "built", "yes");
        text_pair(out, "commit", "unknown: built outside merlinfs");
    } else {
        text_pair(out, "built", "no");
    }
}

/* Profiles share trees, so the tree's last builder may be a job of another profile. Either may be
 * NULL. */
static Job *job_to_show(Job *newest_here, Job *builder)
{
    if (!newest_here || !builder)
        return builder ? builder : newest_here;
    return builder->id > newest_here->id || builder->state == JOB_RUNNING ? builder : newest_here;
}

/* The tree is that of the newest job here, which may have named another configuration. */
bool build_show_status(const Args *args, GString *out, GError **error)
{
    const Workspace *ws = args->ws;
    g_autofree char *place = args_fill_path(args, "build/{profile}");
    g_autoptr(Job) newest = job_load(args->ws, pointer_follow(ws, "last", place), NULL);
    g_autoptr(Args) asked = newest ? job_args(newest, NULL) : NULL;
    Settings settings = settings_of(asked && !arg_flag(asked, "dry-run") ? asked : args);
    g_autoptr(LastBuild) last = last_build_read(ws, settings.tree);
    show_tree(ws, settings.tree, last, out);
    g_autoptr(Job) builder = last ? job_load(args->ws, last->job, NULL) : NULL;
    Job *shown = job_to_show(newest, builder);
    if (shown)
        job_show_status(shown, out);
    else
        text_pair(out, "state", "idle");
    return true;
}
