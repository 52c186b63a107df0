#include "recipes/backends/board/board.h"

#include "core/base/text.h"
#include "recipes/backends/board/remote.h"
#include "recipes/run/runtime.h"
#include "recipes/run/trial.h"

#define DEFAULT_STORE "2G"
#define DEFAULT_TIMEOUT "30s"
#define DEFAULT_KEEP "60s"
#define SHORTEST_TIMEOUT_S 3
#define LONGEST_TIMEOUT_S 86400
#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-@"

static const char *setting(const Backend *backend, const char *key, const char *fallback)
{
    const char *value = json_get_text(backend->config, key);
    return value ? value : fallback;
}

/* These go into ssh's arguments, and perhaps into a ProxyCommand. */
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

static char *check_store(const Args *args, const char *value, GError **error)
{
    return text_parse_size(value, &(int64_t){0}, error) ? g_strdup(value) : NULL;
}

static char *check_timeout(const Args *args, const char *value, GError **error)
{
    double seconds = 0;
    return text_parse_duration(value, &seconds, error) &&
                   ((seconds >= SHORTEST_TIMEOUT_S && seconds <= LONGEST_TIMEOUT_S) ||
                    fail(error, EINVAL, "`timeout` takes %ds to 24h", SHORTEST_TIMEOUT_S))
               ? g_strdup(value)
               : NULL;
}

static bool parse_keep(const char *value, double *seconds, GError **error)
{
    return !g_ascii_strcasecmp(value, "no") || text_parse_duration(value, seconds, error);
}

static char *check_keep(const Args *args, const char *value, GError **error)
{
    return parse_keep(value, &(double){0}, error) ? g_strdup(value) : NULL;
}

static char *check_words(const Args *args, const char *value, GError **error)
{
    g_autoptr(List) words = text_split_words(value, error);
    return words ? g_strdup(value) : NULL;
}

static const ConfigKey keys[] = {
    {"host", "its name or address; a name from ~/.ssh/config is enough", check_name},
    {"port", "else as ssh would choose", check_port},
    {"user", "else as ssh would choose", check_name},
    {"identity", "a private key's file; else ssh's own, and the agent", check_identity},
    {"known_hosts", "the file that has its host key; else ssh's own", runtime_check_path},
    {"dir", "where files go on it; else ~/" BOARD_DEFAULT_DIR, check_dir},
    {"runtime", "a local directory of IREE's tools, or PATH; else the recipe's build, or PATH",
     runtime_check_setting},
    {"store", "how much to keep there for later runs; else " DEFAULT_STORE, check_store},
    {"timeout", "how long the link may be silent; else " DEFAULT_TIMEOUT, check_timeout},
    {"keep", "how long the connection stays open for the next job, or `no`; else " DEFAULT_KEEP,
     check_keep},
    {"wrapper", "words to put before every program there, such as `chrt -f 50`", check_words},
    {0},
};

/* Other names for the same board meet at the lock that is on the board itself. */
static char *device(const Backend *backend)
{
    const char *host = setting(backend, "host", NULL), *at = host ? strrchr(host, '@') : NULL;
    g_autofree char *lower = host ? g_ascii_strdown(at ? at + 1 : host, -1) : NULL;
    return host ? g_strdup_printf("board@%s:%s", lower, setting(backend, "port", "22")) : NULL;
}

static void show(const Backend *backend, GString *out)
{
    text_pair(out, "host", setting(backend, "host", "none: write `host NAME` to config"));
}

static Remote *plan_remote(Plan *plan, const Backend *backend, GError **error)
{
    if (!setting(backend, "host", NULL)) {
        fail(error, EDESTADDRREQ,
             "%s has no host; write `host NAME` to backends/%s/config, or run `merlinfs backend "
             "config %s host=NAME`",
             backend->name, backend->name, backend->name);
        return NULL;
    }
    Remote *remote = remote_new(plan, backend->name);
    remote->address =
        (SshAddress){setting(backend, "host", NULL), setting(backend, "port", NULL),
                     setting(backend, "user", NULL), setting(backend, "identity", NULL),
                     setting(backend, "known_hosts", NULL)};
    remote->dir = setting(backend, "dir", BOARD_DEFAULT_DIR);
    List *wrapper = plan_own(plan, text_split_words(setting(backend, "wrapper", ""), error),
                             (GDestroyNotify)g_ptr_array_unref);
    remote->site.wrapper = wrapper && wrapper->len ? list_words(wrapper) : NULL;
    runtime_choose(plan, &remote->site, setting(backend, "runtime", NULL),
                   yaml_text(backend->recipe->root, "merlin.profile"));
    return wrapper &&
                   parse_keep(setting(backend, "keep", DEFAULT_KEEP), &remote->address.keep_s,
                              error) &&
                   text_parse_size(setting(backend, "store", DEFAULT_STORE), &remote->store.limit,
                                   error) &&
                   text_parse_duration(setting(backend, "timeout", DEFAULT_TIMEOUT),
                                       &remote->address.patience_s, error)
               ? remote
               : NULL;
}

Step *board_plan_run(Plan *plan, const Run *run, Words ssh_options, GError **error)
{
    Remote *remote = plan_remote(plan, run->backend, error);
    if (!remote)
        return NULL;
    g_autofree char *name = device(run->backend);
    remote->address.options = ssh_options;
    if (arg_flag(run->args, "tracy"))
        remote->address.keep_s = 0;
    if (plan->mode == PLAN_DRY_RUN)
        plan_note(plan, "the last command would run on %s, after sending what is not there yet",
                  remote->address.host);
    return trial_plan(plan, run, &remote->site, name, error);
}

static bool plan_run(Plan *plan, const Run *run, GError **error)
{
    return board_plan_run(plan, run, NULL, error) != NULL;
}

static void log_board(Step *step, const Remote *remote)
{
    const Site *site = &remote->site;
    const Json *hardware = json_object_get(site->facts, "hardware");
    g_autoptr(GString) text = g_string_new(NULL);
    text_pair(text, "reachable", "yes");
    FOR_EACH_WORD (key, WORDS("address", "name", "board", "kernel", "cpu", "isa"))
        text_pair(text, key, json_get_text(hardware, key));
    text_pair(text, "arch", site->isa.arch);
    text_pairf(text, "cores", "%d", site->cpus);
    if (site->isa.vector_bits)
        text_pairf(text, "vectors", "RVV, %d bits", site->isa.vector_bits);
    else
        text_pair(text, "vectors", "no RVV");
    text_pairf(text, "free_mib", "%" G_GINT64_FORMAT, remote->store.free >> 20);
    text_pairf(text, "stored_mib", "%" G_GINT64_FORMAT, remote->store.bytes >> 20);
    step_log_text(step, text->str, text->len, NULL);
}

static bool leave(Step *step, GError **error)
{
    Site *site = step->data;
    site->kind->leave(site, step, true);
    return file_remove_tree(site_scratch(step->plan, NULL), error);
}

static bool check(Step *step, GError **error)
{
    Site *site = step->data;
    if (!site->kind->enter(site, step, error) || !site_probe_vectors(site, step, error))
        return false;
    log_board(step, step->data);
    return runtime_check(site, step, error) && leave(step, error);
}

static bool plan_board_check(Plan *plan, const Backend *backend, GError **error)
{
    Remote *remote = plan_remote(plan, backend, error);
    if (!remote)
        return false;
    g_autofree char *name = device(backend);
    plan_hold_device(plan, name, NULL, NULL);
    plan_call(plan, "check", check, remote)->cleanup = leave;
    plan_release(plan);
    return true;
}

const BackendKind board_kind = {.modes = WORDS("board"),
                                .keys = keys,
                                .device = device,
                                .show = show,
                                .plan_check = plan_board_check,
                                .plan_run = plan_run};
