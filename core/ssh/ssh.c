#include "core/base/module.h"
#include "core/ssh/kept.h"

Ssh ssh_begin(const SshKind *kind, const Endpoint *endpoint)
{
    return (Ssh){kind,
                 {g_string_new(NULL), g_string_new(NULL)},
                 .name =
                     g_strdup_printf("%s@%s:%s", endpoint->user, endpoint->host, endpoint->port)};
}

void ssh_clear(Ssh *ssh)
{
    for (int i = 0; i < SSH_STREAMS; i++)
        g_string_free(ssh->received[i], TRUE);
    g_free(ssh->name);
    g_free(ssh->fingerprint);
}

Ssh *ssh_open(Step *step, const SshAddress *address, const char *command, GError **error)
{
    g_autoptr(Endpoint) endpoint = endpoint_resolve(step, address, error);
    Ssh *kept = endpoint && address->keep_s > 0 ? kept_borrow(endpoint, command) : NULL;
    if (!endpoint || kept)
        return kept;
    const SshModule *module = module_load("ssh", error);
    return module ? module->open(step, endpoint, command, error) : NULL;
}
