#include "recipes/ray/merlin/state.h"

#include "core/base/text.h"
#include "core/job/store.h"
#include "targets/merlin/ray_run.h"

const Option ray_state_options[] = {
    {"state-root", OPTION_TEXT, .value = "DIR",
     .help = "where the records of the cluster, runs and leases are, from the root",
     .fallback = RAY_STATE_ROOT},
    {0},
};

char *ray_state_root(const Args *args)
{
    const char *named = arg_text(args, "state-root");
    if (!named)
        named = RAY_STATE_ROOT;
    char *real = workspace_resolve(args->ws, args->ws->root, named, NULL);
    return real ? real : g_canonicalize_filename(named, args->ws->root);
}

char *ray_state_path(const Args *args, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *root = ray_state_root(args);
    return path_join(root, name);
}

/* The lock is the job store's. All users can read the records, so any could hold a lock on them. */
int ray_state_lock(const Args *args, GError **error)
{
    return store_open(args->ws, true, error) ? store_lock(args->ws, error) : -1;
}

Json *ray_state_read(const char *path, GError **error)
{
    g_autoptr(Json) record = json_read_file(path, error);
    if (record && !json_is_object(record)) {
        fail(error, EINVAL, "%s is not a JSON object; remove it", path);
        return NULL;
    }
    return g_steal_pointer(&record);
}

bool ray_state_write(const char *path, const Json *value, GError **error)
{
    return json_write_file(path, value, JSON_SORT_KEYS | JSON_INDENT(2) | JSON_ENSURE_ASCII, error);
}

void ray_state_stamp(Json *record, const char *key)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *text = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%f+00:00");
    json_set_text(record, key, text);
}

bool ray_state_update(const char *path, Json *record, const char *status, const char *message,
                      GError **error)
{
    json_set_text(record, "status", status);
    json_set_text(record, "message", message);
    ray_state_stamp(record, "updated_at");
    return ray_state_write(path, record, error);
}

void ray_state_show(GString *out, const Json *record, Words fields)
{
    for (; *fields; fields += 2) {
        const char *value = json_get_text(record, fields[1]);
        if (value && *value)
            g_string_append_printf(out, "%s: %s\n", fields[0], value);
    }
}

bool ray_show_dry_run(const Args *args, GString *out)
{
    if (!arg_flag(args, "dry-run"))
        return false;
    g_autoptr(List) words = args_to_words(args, true);
    g_autofree char *command = text_join_words(list_words(words));
    g_string_append_printf(out, "# would do: %s\nStatus: dry_run\n", command);
    return true;
}
