/* The commands and files of `cache`. This is also a small example of a Subject. */
#include "core/base/text.h"
#include "core/op/args.h"
#include "core/store/cache_files.h"

static bool show_status(const Args *args, GString *out, GError **error)
{
    g_autofree char *directory = workspace_cache_dir(args->ws);
    g_autofree char *path = cache_path(args->ws, "counts", NULL);
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    CacheCounts counts = cache_read_counts(fd);
    text_pair(out, "directory", directory);
    text_pairf(out, "size_bytes", "%" G_GINT64_FORMAT, counts.bytes);
    text_pairf(out, "limit_bytes", "%" G_GINT64_FORMAT, cache_size_limit(args->ws));
    text_pairf(out, "hits", "%" G_GINT64_FORMAT, counts.hits);
    text_pairf(out, "misses", "%" G_GINT64_FORMAT, counts.misses);
    text_pairf(out, "time_saved_s", "%.1f", (double)counts.saved_ms / 1000);
    return true;
}

static bool clear(Step *step, GError **error)
{
    g_auto(Fd) counts = cache_lock_in_step(step->plan->ws, F_WRLCK, error);
    return counts >= 0 && cache_evict_to(step->plan->ws, counts, 0, error);
}

static bool plan_clear(Plan *plan, const Args *args, GError **error)
{
    g_autofree char *directory = workspace_cache_dir(args->ws);
    plan_note(plan, "emptying the cache in %s; jobs keep their artifacts", directory);
    plan_call(plan, "clear", clear, NULL);
    return true;
}

static bool show_limit(const Args *args, GString *out, GError **error)
{
    g_autofree char *path = cache_path(args->ws, "limit", NULL);
    g_autofree char *text = file_read_value(path);
    g_string_append_printf(out, "%s\n", text ? text : CACHE_DEFAULT_LIMIT);
    return true;
}

static bool save_limit(const Workspace *ws, const char *value, GError **error)
{
    g_autofree char *path = cache_path(ws, "limit", NULL);
    if (!*value || g_ascii_strcasecmp(value, "default") == 0)
        return file_remove_tree(path, error);
    bool is_bare_number = *value != '0' && !value[strspn(value, G_CSET_DIGITS)];
    if (is_bare_number && strlen(value) < 6)
        return fail_syntax(error, "%s bytes would empty the cache; give a unit, as in %sG", value,
                           value);
    int64_t bytes = 0;
    return text_parse_size(value, &bytes, error) && file_replace(path, value, 0600, error);
}

static bool store_limit(const Args *args, const char *text, GError **error)
{
    const Workspace *ws = args->ws;
    g_auto(Fd) counts = cache_open_file(ws, "counts");
    g_autofree char *value = text_clean_line(text);
    if (!save_limit(ws, value, error))
        return false;
    if (cache_read_counts(counts).bytes <= cache_size_limit(ws))
        return true;
    if (!cache_lock(counts, F_WRLCK, true))
        return fail_errno(error, "cannot lock the cache");
    return cache_evict_to(ws, counts, cache_size_limit(ws), error);
}

static bool answer_limit(const Args *args, GString *out, GError **error)
{
    if (arg_given(args, "size") && !store_limit(args, arg_text(args, "size"), error))
        return false;
    return show_limit(args, out, error);
}

static List *limit_sources(const Args *args)
{
    g_autofree char *directory = cache_path(args->ws, NULL, NULL);
    return list_of(WORDS(directory));
}

static const Option limit_options[] = {
    {"size", OPTION_TEXT, POSITIONAL, "SIZE", "such as 500M or 20G, or `default`"}, {0}};

const Subject cache_subject = {
    .operations =
        (const Operation[]){
            {"cache status", "Show the cache's size, its hits and the time it has saved",
             "cache/status", .answer = show_status},
            {"cache clear", "Empty the cache", "cache/clear", OP_TOUCH | OP_MAKES_ROOM,
             .plan = plan_clear},
            {"cache limit",
             "Show or set the cache's size limit",
             NULL,
             OP_ACTS,
             {limit_options},
             .answer = answer_limit},
            {0},
        },
    .views =
        (const View[]){
            {"cache", "The compile cache, shared by your workspaces"},
            {"cache/limit",
             "The size past which the least recently used entries go: 500M, 20G or `default`",
             show_limit, .store = store_limit, .sources = limit_sources},
            {0},
        },
};
