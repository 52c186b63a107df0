/* From a name to a host, a user and keys. Only the ssh program can read its own configuration, with
 * all its Include and Match lines, so it is asked; it connects to nothing for that. */
#include "core/ssh/endpoint.h"

#include "core/base/text.h"

#include <pwd.h>

typedef struct {
    const Workspace *ws;
    const char *typed; /* the host as the user named it */
    char *home;
    char *account_home; /* which ssh uses even if $HOME is another */
    Endpoint *endpoint;
} Resolver;

static Resolver resolver_new(const Workspace *ws, const SshAddress *address)
{
    const struct passwd *account = getpwuid(getuid());
    char *account_home = g_strdup(account ? account->pw_dir : "/");
    char *home = workspace_getenv(ws, "HOME");
    return (Resolver){.ws = ws,
                      .typed = address->host,
                      .home = home ? home : g_strdup(account_home),
                      .account_home = account_home};
}

static void resolver_clear(Resolver *resolver)
{
    g_free(resolver->home);
    g_free(resolver->account_home);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Resolver, resolver_clear)

static List *ssh_command(const Resolver *resolver)
{
    List *argv = list_of(WORDS("ssh"));
    g_autofree char *config = path_join(resolver->home, ".ssh/config");
    if (!streq(resolver->home, resolver->account_home))
        list_add_all(argv, WORDS("-F", file_exists(config) ? config : "none"));
    return argv;
}

/* The values of each setting, by its name in lower case. */
static Json *read_settings(const char *printed)
{
    g_auto(GStrv) lines = g_strsplit(printed, "\n", -1);
    Json *settings = json_object();
    for (char **line = lines; *line; line++) {
        char *value = *line;
        const char *key = strsep(&value, " ");
        if (!value)
            continue;
        if (!json_object_get(settings, key))
            json_object_set_new(settings, key, json_array());
        json_array_append_new(json_object_get(settings, key), json_text(value));
    }
    return settings;
}

static const char *setting(const Json *settings, const char *key)
{
    const char *value = json_string_value(json_array_get(json_object_get(settings, key), 0));
    return streq(value, "none") ? NULL : value;
}

/* What `%letter` stands for in ssh_config(5); NULL for one that is left as it is. */
static const char *token_value(const Resolver *resolver, char letter)
{
    switch (letter) {
    case '%':
        return "%";
    case 'h':
        return resolver->endpoint->host;
    case 'p':
        return resolver->endpoint->port;
    case 'r':
        return resolver->endpoint->user;
    case 'd':
        return resolver->home;
    case 'u':
        return g_get_user_name();
    case 'n':
        return resolver->typed;
    default:
        return NULL;
    }
}

static char *expand_tokens(const Resolver *resolver, const char *text)
{
    GString *expanded = g_string_new(NULL);
    while (*text) {
        const char *value = text[0] == '%' ? token_value(resolver, text[1]) : NULL;
        if (value)
            g_string_append(expanded, value);
        else
            g_string_append_c(expanded, *text);
        text += value ? 2 : 1;
    }
    return g_string_free(expanded, FALSE);
}

static gboolean append_variable(const GMatchInfo *match, GString *out, void *ws)
{
    g_autofree char *name = g_match_info_fetch(match, 1);
    g_autofree char *value = workspace_getenv(ws, name);
    g_string_append(out, value ? value : "");
    return FALSE;
}

/* Expands tokens, ${VARIABLE} and ~. The account's own .ssh stands for the one in $HOME. */
static char *expand_path(const Resolver *resolver, const char *text)
{
    g_autoptr(GRegex) variable = g_regex_new("\\$\\{(\\w+)\\}", G_REGEX_RAW, 0, NULL);
    g_autofree char *filled = expand_tokens(resolver, text);
    g_autofree char *path = g_regex_replace_eval(variable, filled, -1, 0, 0, append_variable,
                                                 (void *)resolver->ws, NULL);
    g_autofree char *account_keys = path_join(resolver->account_home, ".ssh");
    if (path_below(path, account_keys))
        return path_join(resolver->home, ".ssh", path_below(path, account_keys));
    return path_below(path, "~") ? path_join(resolver->home, path + 1) : g_steal_pointer(&path);
}

/* The ssh program reaches the last of these hosts through the others, and ours from there. */
static List *jump_command(const Resolver *resolver, const char *hops)
{
    List *argv = ssh_command(resolver);
    const char *comma = strrchr(hops, ',');
    if (comma)
        list_addf(argv, "-J%.*s", (int)(comma - hops), hops);
    list_add(argv, "-oBatchMode=yes");
    list_addf(argv, "-W[%s]:%s", resolver->endpoint->host, resolver->endpoint->port);
    list_addf(argv, "ssh://%s", comma ? comma + 1 : hops);
    return argv;
}

static List *choose_proxy(const Resolver *resolver, const Json *settings)
{
    const char *hops = setting(settings, "proxyjump");
    if (hops)
        return jump_command(resolver, hops);
    const char *command = setting(settings, "proxycommand");
    if (!command)
        return list_new();
    g_autofree char *expanded = expand_tokens(resolver, command);
    List *argv = list_of(WORDS("sh", "-c"));
    list_addf(argv, "exec %s", expanded);
    return argv;
}

static char *choose_agent(const Resolver *resolver, const Json *settings)
{
    const char *agent = "SSH_AUTH_SOCK";
    if (json_object_get(settings, "identityagent"))
        agent = setting(settings, "identityagent");
    if (!agent)
        return NULL;
    if (streq(agent, "SSH_AUTH_SOCK"))
        return workspace_getenv(resolver->ws, agent);
    if (*agent == '$')
        return workspace_getenv(resolver->ws, agent + 1);
    return expand_path(resolver, agent);
}

static List *configured_identities(const Resolver *resolver, const Json *settings)
{
    g_autoptr(List) written = json_to_list(json_object_get(settings, "identityfile"));
    List *paths = list_new();
    FOR_EACH (const char, path, written)
        g_ptr_array_add(paths, expand_path(resolver, path));
    return paths;
}

static List *configured_known_hosts(const Resolver *resolver, const Json *settings)
{
    List *paths = list_new();
    FOR_EACH_WORD (key, WORDS("userknownhostsfile", "globalknownhostsfile")) {
        const char *value = setting(settings, key);
        g_auto(GStrv) written = g_strsplit(value ? value : "", " ", -1);
        FOR_EACH_WORD (path, written)
            g_ptr_array_add(paths, expand_path(resolver, path));
    }
    return paths;
}

static void choose_files(const Resolver *resolver, const SshAddress *address, const Json *settings)
{
    Endpoint *to = resolver->endpoint;
    to->identities = address->identity ? list_of(WORDS(address->identity))
                                       : configured_identities(resolver, settings);
    to->known_hosts = address->known_hosts ? list_of(WORDS(address->known_hosts))
                                           : configured_known_hosts(resolver, settings);
    const char *revoked = setting(settings, "revokedhostkeys");
    to->revoked_keys = revoked ? expand_path(resolver, revoked) : NULL;
}

/* A change to a key or to known_hosts must not be hidden by a connection from before it. */
static Hash identify(const Workspace *ws, const Endpoint *to)
{
    g_autofree char *proxy = list_join(to->proxy, " ");
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, MERLINFS_VERSION " %d %s %s %s %s %s %s %d %s %g %g", geteuid(),
                    ws->state, to->user, to->host, to->port, to->key_alias ? to->key_alias : "",
                    to->agent ? to->agent : "", to->only_identities, proxy, to->patience_s,
                    to->keep_s);
    FOR_EACH (const char, path, to->identities)
        hash_append_stamp(text, path);
    FOR_EACH (const char, path, to->known_hosts)
        hash_append_stamp(text, path);
    if (to->revoked_keys)
        hash_append_stamp(text, to->revoked_keys);
    return hash_text(text->str);
}

Endpoint *endpoint_read(const Workspace *ws, const SshAddress *address, const char *printed,
                        GError **error)
{
    g_auto(Resolver) resolver = resolver_new(ws, address);
    g_autoptr(Json) settings = read_settings(printed);
    if (!setting(settings, "hostname") || !setting(settings, "port") ||
        !setting(settings, "user")) {
        fail(error, EINVAL, "`ssh -G` names no host; install OpenSSH's client");
        return NULL;
    }
    Endpoint *to = g_new(Endpoint, 1);
    resolver.endpoint = to;
    *to = (Endpoint){.host = g_strdup(setting(settings, "hostname")),
                     .port = g_strdup(setting(settings, "port")),
                     .user = g_strdup(setting(settings, "user")),
                     .key_alias = g_strdup(setting(settings, "hostkeyalias")),
                     .only_identities = streq(setting(settings, "identitiesonly"), "yes"),
                     .patience_s = address->patience_s,
                     .keep_s = address->keep_s};
    to->agent = choose_agent(&resolver, settings);
    choose_files(&resolver, address, settings);
    to->proxy = choose_proxy(&resolver, settings);
    to->identity = identify(resolver.ws, to);
    return to;
}

Endpoint *endpoint_resolve(Step *step, const SshAddress *address, GError **error)
{
    g_auto(Resolver) resolver = resolver_new(step->plan->ws, address);
    g_autoptr(List) argv = ssh_command(&resolver);
    g_autoptr(GString) printed = g_string_new(NULL);
    if (address->port)
        list_add_all(argv, WORDS("-p", address->port));
    if (address->user)
        list_add_all(argv, WORDS("-l", address->user));
    list_add_all(argv, address->options);
    list_add_all(argv, WORDS("-G", "--", address->host));
    Spawn spawn = {
        .argv = list_words(argv), .out = printed, .silent = true, .timeout_s = address->patience_s};
    if (!step_spawn(step, &spawn, error))
        return NULL;
    return endpoint_read(resolver.ws, address, printed->str, error);
}

void endpoint_free(Endpoint *endpoint)
{
    g_free(endpoint->host);
    g_free(endpoint->port);
    g_free(endpoint->user);
    g_free(endpoint->key_alias);
    g_free(endpoint->agent);
    g_free(endpoint->revoked_keys);
    g_ptr_array_unref(endpoint->identities);
    g_ptr_array_unref(endpoint->known_hosts);
    g_ptr_array_unref(endpoint->proxy);
    g_free(endpoint);
}
