/* From a name to a host, a user and keys. Only the ssh program can read its own configuration, with
 * all its Include and Match lines, so it is asked; it connects to nothing for that. */
#include "core/ssh/endpoint.h"

#include "core/base/text.h"

#include <pwd.h>

typedef struct {
    const Workspace *ws;
    const char *typed;
    char *home;
    char *account_home; /* which ssh uses even if $HOME is another */
    Endpoint *endpoint;
} Resolver;

static Resolver resolver_new(const Workspace *ws, const SshAddress *address)
{
    const struct passwd *account = getpwuid(getuid());
    char *account_home = g_strdup(account ? account->pw_dir : "/");
    char *home = workspace_getenv(ws, "HOME");
    return (Resolver){ws, address->host, home ? home : g_strdup(account_home), account_home};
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
    g_autofree char *copy = g_strdup(printed);
    Json *settings = json_object();
    for (char *rest = copy, *value; (value = strsep(&rest, "\n"));) {
        const char *key = strsep(&value, " ");
        if (value && !json_object_get(settings, key))
            json_object_set_new(settings, key, json_array());
        if (value)
            json_array_append_new(json_object_get(settings, key), json_text(value));
    }
    return settings;
}

static const char *setting(const Json *settings, const char *key)
{
    const char *value = json_string_value(json_array_get(json_object_get(settings, key), 0));
    return streq(value, "none") ? NULL : value;
}

static char *expand_tokens(const Resolver *resolver, const char *text)
{
    const Endpoint *to = resolver->endpoint;
    static const char tokens[] = "%hprdun";
    const char *values[] = {
        "%", to->host, to->port, to->user, resolver->home, g_get_user_name(), resolver->typed};
    GString *expanded = g_string_new(NULL);
    for (; *text; text++) {
        const char *token = text[0] == '%' && text[1] ? strchr(tokens, text[1]) : NULL;
        if (token)
            g_string_append(expanded, values[token - tokens]);
        else
            g_string_append_c(expanded, *text);
        text += token != NULL;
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

static void choose_proxy(const Resolver *resolver, const Json *settings)
{
    Endpoint *to = resolver->endpoint;
    const char *command = setting(settings, "proxycommand"), *hops = setting(settings, "proxyjump");
    g_autofree char *expanded = command ? expand_tokens(resolver, command) : NULL;
    to->proxy = hops ? ssh_command(resolver) : list_of(command ? WORDS("sh", "-c") : NULL);
    if (hops) {
        const char *comma = strrchr(hops, ',');
        if (comma)
            list_addf(to->proxy, "-J%.*s", (int)(comma - hops), hops);
        list_add(to->proxy, "-oBatchMode=yes");
        list_addf(to->proxy, "-W[%s]:%s", to->host, to->port);
        list_addf(to->proxy, "ssh://%s", comma ? comma + 1 : hops);
    } else if (command) {
        list_addf(to->proxy, "exec %s", expanded);
    }
}

static char *choose_agent(const Resolver *resolver, const Json *settings)
{
    const char *agent = setting(settings, "identityagent");
    if (!agent && json_object_get(settings, "identityagent"))
        return NULL;
    if (!agent || streq(agent, "SSH_AUTH_SOCK") || *agent == '$')
        return workspace_getenv(resolver->ws, agent && *agent == '$' ? agent + 1 : "SSH_AUTH_SOCK");
    return expand_path(resolver, agent);
}

static void choose_files(const Resolver *resolver, const SshAddress *address, const Json *settings)
{
    Endpoint *to = resolver->endpoint;
    g_autoptr(List) identities = json_to_list(json_object_get(settings, "identityfile"));
    to->identities = list_of(WORDS(address->identity));
    FOR_EACH (const char, path, address->identity ? NULL : identities)
        g_ptr_array_add(to->identities, expand_path(resolver, path));
    const char *revoked = setting(settings, "revokedhostkeys");
    to->revoked_keys = revoked ? expand_path(resolver, revoked) : NULL;
    to->known_hosts = list_of(WORDS(address->known_hosts));
    FOR_EACH_WORD (key, WORDS("userknownhostsfile", "globalknownhostsfile")) {
        const char *value = address->known_hosts ? NULL : setting(settings, key);
        g_auto(GStrv) paths = value ? g_strsplit(value, " ", -1) : NULL;
        FOR_EACH_WORD (path, paths)
            g_ptr_array_add(to->known_hosts, expand_path(resolver, path));
    }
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
    Endpoint *to = resolver.endpoint = g_new(Endpoint, 1);
    *to = (Endpoint){g_strdup(setting(settings, "hostname")),
                     g_strdup(setting(settings, "port")),
                     g_strdup(setting(settings, "user")),
                     g_strdup(setting(settings, "hostkeyalias")),
                     .only_identities = streq(setting(settings, "identitiesonly"), "yes"),
                     .patience_s = address->patience_s,
                     .keep_s = address->keep_s};
    to->agent = choose_agent(&resolver, settings);
    choose_files(&resolver, address, settings);
    choose_proxy(&resolver, settings);
    to->identity = identify(resolver.ws, to);
    return to;
}

Endpoint *endpoint_resolve(Step *step, const SshAddress *address, GError **error)
{
    g_auto(Resolver) resolver = resolver_new(step->plan->ws, address);
    g_autoptr(List) argv = ssh_command(&resolver);
    g_autoptr(GString) printed = g_string_new(NULL);
    list_add_all(argv, address->port ? WORDS("-p", address->port) : NULL);
    list_add_all(argv, address->user ? WORDS("-l", address->user) : NULL);
    list_add_all(argv, address->options);
    list_add_all(argv, WORDS("-G", "--", address->host));
    Spawn spawn = {list_words(argv), .out = printed, .silent = true,
                   .timeout_s = address->patience_s};
    return step_spawn(step, &spawn, error)
               ? endpoint_read(resolver.ws, address, printed->str, error)
               : NULL;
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
