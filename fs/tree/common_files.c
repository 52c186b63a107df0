#include "fs/tree/common_files.h"

#include "core/base/text.h"
#include "core/commands/jobs.h"
#include "core/job/pointers.h"
#include "fs/tree/refusals.h"
#include "fs/tree/trigger.h"

static bool show_error(const Args *args, GString *out, GError **error)
{
    const char *text = refusals_text(arg_text(args, ENTRY_DIRECTORY));
    g_string_append(out, text ? text : "");
    return true;
}

/* A directory that has its own README is not gone into. */
static void list_patterns(const Pattern *directory, const char *prefix, List *rows)
{
    FOR_EACH (const Pattern, child, directory->children) {
        g_autofree char *name = child->collection
                                    ? g_strdup_printf("%s<%s>", prefix, child->collection->name)
                                    : g_strconcat(prefix, child->name, NULL);
        g_autofree char *below = g_strconcat(name, "/", NULL);
        if (child->view.help)
            list_addf(rows, "%s\t%s\t%s", pattern_is_directory(child) ? below : name,
                      pattern_use(child), child->view.help);
        if (!child->is_place)
            list_patterns(child, below, rows);
    }
}

static bool show_readme(const Args *args, GString *out, GError **error)
{
    g_autoptr(TreeEntry) here = entry_find(args->ws, arg_text(args, ENTRY_DIRECTORY));
    if (!here)
        return fail(error, ENOENT, "this directory is gone");
    const char *help =
        *here->path
            ? here->pattern->view.help
            : "merlinfs. Each line written to a trigger starts a job, and reading never does";
    g_autoptr(List) rows = list_new();
    list_patterns(here->pattern, "", rows);
    if (help)
        g_string_append_printf(out, "%s.\n\n", help);
    text_table(out, rows);
    FOR_EACH (const Pattern, child, here->pattern->children) {
        g_autoptr(TreeEntry) trigger =
            child->op && child->view.control ? entry_child(here, child->name) : NULL;
        if (trigger)
            trigger_describe(trigger->args, g_string_append_c(out, '\n'));
    }
    return true;
}

static bool show_status(const Args *args, GString *out, GError **error)
{
    if (!jobs_show_last(args->ws, arg_text(args, ENTRY_DIRECTORY), out))
        g_string_append(out, "state idle\n");
    return true;
}

static JobId last_job(const Args *args)
{
    return pointer_follow(args->ws, "last", arg_text(args, ENTRY_DIRECTORY));
}

static char *last_link(const Args *args)
{
    JobId id = last_job(args);
    if (!id || refusals_hide(arg_text(args, ENTRY_DIRECTORY), id))
        return NULL;
    GString *target = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(arg_text(args, ENTRY_DIRECTORY), "/", -1);
    for (guint depth = g_strv_length(names); depth; depth--)
        g_string_append(target, "../");
    g_string_append_printf(target, "jobs/" JOB_ID, id);
    return g_string_free(target, FALSE);
}

static char *last_log(const Args *args)
{
    return store_job_path(args->ws, last_job(args), "log");
}

const View root_views[] = {
    {"ctl", "Takes any command line", trigger_show_usage, .control = trigger_fire},
    {0},
};

const View writable_directory_views[] = {
    {"README", "What is in this directory, and how to use it", show_readme},
    {"error", "Why the last write here failed; empty if it did not", show_error,
     .flags = VIEW_LIVE},
    {0},
};

const View place_views[] = {
    {"status", "The status of the newest job here", show_status},
    {"last", "That job; `cat last/wait` blocks until it ends, and fails if it did",
     .link = last_link},
    {"log", "Its log", .file = last_log},
    {0},
};
