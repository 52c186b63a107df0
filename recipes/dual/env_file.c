#include "recipes/dual/env_file.h"

#include "core/base/text.h"
#include "recipes/backends/board/settings.h"

#define SIZE_LIMIT 65536

static const struct {
    const char *variable;
    const char *key;
} settings[] = {
    {"REMOTE_HOST", "host"}, {"REMOTE_USER", "user"}, {"REMOTE_PORT", "port"},
    {"REMOTE_DIR", "dir"},   {"SSH_KEY", "identity"},
};

/* False if only a shell could tell the value. */
static bool take_assignment(const char *name, const char *value, Json *variables)
{
    if (strchr(value, '`') || strstr(value, "$("))
        return false;
    g_autoptr(GString) text = g_string_new(value);
    FOR_EACH_WORD (home, WORDS("$HOME/", "${HOME}/"))
        g_string_replace(text, home, "~/", 0);
    bool is_ours = g_regex_match_simple("^(REMOTE|SSH|LOCAL)_", name, 0, 0);
    if (is_ours && strchr(text->str, '$'))
        return false;
    if (text->len)
        json_set_text(variables, name, text->str);
    else
        json_object_del(variables, name);
    return true;
}

static bool take_line(const char *line, Json *variables)
{
    g_autoptr(List) words = text_split_words(line, NULL);
    FOR_EACH (char, word, words) {
        char *value = word;
        const char *name = strsep(&value, "=");
        bool is_plain = value ? take_assignment(name, value, variables) : streq(name, "export");
        if (!is_plain)
            return false;
    }
    return words != NULL;
}

static bool read_variables(const char *path, Json *variables, GError **error)
{
    g_autoptr(List) lines = file_read_lines(path, SIZE_LIMIT, error);
    if (!lines)
        return false;
    FOR_EACH (const char, line, lines)
        if (!take_line(line, variables))
            return fail(error, EINVAL,
                        "%s:%u is no plain KEY=value; the file is read and not run, so write the "
                        "value out, in quotes if it has spaces",
                        path, line_index + 1);
    if (!json_object_get(variables, "REMOTE_HOST") || !json_object_get(variables, "REMOTE_USER"))
        return fail(error, EINVAL, "%s must set REMOTE_HOST and REMOTE_USER", path);
    return true;
}

static bool configure(const Args *args, Json *config, const Json *variables, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *value = json_get_text(variables, settings[i].variable);
        if (!config_set(args, config, board_keys, settings[i].key, value ? value : "", error)) {
            g_prefix_error(error, "%s: ", settings[i].variable);
            return false;
        }
    }
    return true;
}

bool env_file_read(Plan *plan, const Args *args, const char *path, Json *config, EnvFile *env,
                   GError **error)
{
    Json *variables = plan_own(plan, json_object(), json_decref);
    if (!read_variables(path, variables, error) || !configure(args, config, variables, error))
        return false;
    env->results_directory = json_get_text(variables, "LOCAL_RESULTS_DIR");
    const char *extra = json_get_text(variables, "SSH_EXTRA_OPTS");
    if (!extra)
        return true;
    const List *options = plan_own(plan, text_split_words(extra, error), g_ptr_array_unref);
    if (!options)
        return false;
    env->ssh_options = list_words(options);
    return true;
}
