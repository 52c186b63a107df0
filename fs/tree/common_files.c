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

static char *shown_path(const char *prefix, const Pattern *pattern)
{
    const char *slash = pattern_is_directory(pattern) ? "/" : "";
    if (pattern->collection)
        return g_strdup_printf("%s<%s>%s", prefix, pattern->collection->name, slash);
    return g_strconcat(prefix, pattern->name, slash, NULL);
}

/* Adds a row for all that is below a directory, but not below a place, which has its own README. */
static void list_patterns(const Pattern *directory, const char *prefix, List *rows)
{
    FOR_EACH (const Pattern, child, directory->children) {
        g_autofree char *path = shown_path(prefix, child);
        if (child->view.help)
            list_addf(rows, "%s\t%s\t%s", path, pattern_use(child), child->view.help);
        if (!child->is_place)
            list_patterns(child, path, rows);
    }
}

static void describe_triggers(const TreeEntry *directory, GString *out)
{
    FOR_EACH (const Pattern, child, directory->pattern->children) {
        if (!child->op || !child->view.control)
            continue;
        g_autoptr(TreeEntry) trigger = entry_child(directory, child->name);
        if (!trigger)
            continue;
        g_string_append_c(out, '\n');
        trigger_describe(trigger->args, out);
    }
}

static bool show_readme(const Args *args, GString *out, GError **error)
{
    g_autoptr(TreeEntry) here = entry_find(args->ws, arg_text(args, ENTRY_DIRECTORY));
    if (!here)
        return fail(error, ENOENT, "this directory is gone");
    const char *help = here->pattern->view.help;
    if (streq(here->path, ""))
        help = "merlinfs. Each line written to a trigger starts a job, and reading never does";
    if (help)
        g_string_append_printf(out, "%s.\n\n", help);
    g_autoptr(List) rows = list_new();
    list_patterns(here->pattern, "", rows);
    text_table(out, rows);
    describe_triggers(here, out);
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
    const char *directory = arg_text(args, ENTRY_DIRECTORY);
    JobId id = last_job(args);
    if (!id || refusals_last_is_hidden(directory, id))
        return NULL;
    GString *target = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(directory, "/", -1);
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
