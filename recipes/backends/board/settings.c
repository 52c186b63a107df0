#include "recipes/backends/board/settings.h"

#include "core/base/text.h"
#include "recipes/run/runtime.h"

#define DEFAULT_STORE "2G"
#define DEFAULT_TIMEOUT "30s"
#define DEFAULT_KEEP "60s"
#define SHORTEST_TIMEOUT_S 3
#define LONGEST_TIMEOUT_S 86400
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-@"

static const char *setting(const Json *config, const char *key, const char *fallback)
{
    const char *value = json_get_text(config, key);
    return value ? value : fallback;
}

/* A host's or a user's name goes into ssh's arguments, and perhaps into a ProxyCommand. */
static char *check_name(const Args *args, const char *value, GError **error)
{
    bool has_port = strchr(value, ':') && !g_hostname_is_ip_address(value);
    if (*value != '-' && !has_port && !value[strspn(value, NAME_CHARACTERS ":%")])
        return g_strdup(value);
    fail(error, EINVAL, "'%.100s' is no name of a host or a user%s", value,
         has_port ? "; a port goes on a line of its own, as `port 2222`" : "");
    return NULL;
}

static char *check_port(const Args *args, const char *value, GError **error)
{
    guint64 port = 0;
    if (g_ascii_string_to_unsigned(value, 10, 1, G_MAXUINT16, &port, NULL))
        return g_strdup_printf("%d", (int)port);
    fail(error, EINVAL, "`port` takes 1 to 65535, not '%.100s'", value);
    return NULL;
}

/* The value is not repeated, in case it is a secret and no path. */
static char *check_identity(const Args *args, const char *value, GError **error)
{
    g_autofree char *path = workspace_find_input(args->ws, args->cwd, value, NULL);
    if (path && g_str_has_suffix(path, ".pub"))
        path[strlen(path) - strlen(".pub")] = '\0';
    if (path && g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_steal_pointer(&path);
    fail(error, ENOENT, "`identity` names no file; it takes the path of a private key");
    return NULL;
}

/* The board's home is not known here, and a relative path starts there. */
static char *check_dir(const Args *args, const char *value, GError **error)
{
    FOR_EACH_WORD (home, WORDS("~", "$HOME", "${HOME}")) {
        const char *below = path_below(value, home);
        if (below)
            return g_strdup(*below ? below : ".");
    }
    return g_strdup(value);
}

static char *check_timeout(const Args *args, const char *value, GError **error)
{
    double seconds = 0;
    if (!text_parse_duration(value, &seconds, error))
        return NULL;
    if (seconds < SHORTEST_TIMEOUT_S || seconds > LONGEST_TIMEOUT_S) {
        fail(error, EINVAL, "`timeout` takes %ds to 24h", SHORTEST_TIMEOUT_S);
        return NULL;
    }
    return g_strdup(value);
}

static bool parse_keep(const char *value, double *seconds, GError **error)
{
    return !g_ascii_strcasecmp(value, "no") || text_parse_duration(value, seconds, error);
}

static char *check_keep(const Args *args, const char *value, GError **error)
{
    return parse_keep(value, &(double){0}, error) ? g_strdup(value) : NULL;
}

const ConfigKey board_keys[] = {
    {"host", "its name or address; a name from ~/.ssh/config is enough", check_name},
    {"port", "else as ssh would choose", check_port},
    {"user", "else as ssh would choose", check_name},
    {"identity", "a private key's file; else ssh's own, and the agent", check_identity},
    {"known_hosts", "the file that has its host key; else ssh's own", config_check_path},
    {"dir", "where files go on it; else ~/" BOARD_DEFAULT_DIR, check_dir},
    {"runtime",
     "a local directory of IREE's tools, PATH or player; else the recipe's build, PATH, or the "
     "player",
     runtime_check_setting},
    {"store", "how much to keep there for later runs; else " DEFAULT_STORE, config_check_size},
    {"timeout", "how long the link may be silent; else " DEFAULT_TIMEOUT, check_timeout},
    {"keep", "how long the connection stays open for the next job, or `no`; else " DEFAULT_KEEP,
     check_keep},
    {"wrapper", "words to put before every program there, such as `chrt -f 50`",
     config_check_words},
    {0},
};

bool board_settings_read(Plan *plan, const Json *config, BoardSettings *settings, GError **error)
{
    SshAddress *address = &settings->address;
    *address = (SshAddress){
        .host = json_get_text(config, "host"),
        .port = json_get_text(config, "port"),
        .user = json_get_text(config, "user"),
        .identity = json_get_text(config, "identity"),
        .known_hosts = json_get_text(config, "known_hosts"),
    };
    settings->dir = setting(config, "dir", BOARD_DEFAULT_DIR);
    const List *wrapper =
        plan_own(plan, text_split_words(setting(config, "wrapper", ""), error), g_ptr_array_unref);
    if (!wrapper)
        return false;
    settings->wrapper = wrapper->len ? list_words(wrapper) : NULL;
    const char *keep = setting(config, "keep", DEFAULT_KEEP);
    const char *store = setting(config, "store", DEFAULT_STORE);
    const char *timeout = setting(config, "timeout", DEFAULT_TIMEOUT);
    return parse_keep(keep, &address->keep_s, error) &&
           text_parse_size(store, &settings->store_limit, error) &&
           text_parse_duration(timeout, &address->patience_s, error);
}
