#include "core/ssh/ssh.h"

#include "core/base/module.h"
#include "core/ssh/kept.h"

Ssh ssh_begin(const SshKind *kind, const Endpoint *endpoint)
{
    char *name = g_strdup_printf("%s@%s:%s", endpoint->user, endpoint->host, endpoint->port);
    return (Ssh){.kind = kind, .received = {g_string_new(NULL), g_string_new(NULL)}, .name = name};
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
    if (!endpoint)
        return NULL;
    Ssh *kept = address->keep_s > 0 ? kept_borrow(endpoint, command) : NULL;
    if (kept)
        return kept;
    const SshModule *module = module_load("ssh", error);
    return module ? module->open(step, endpoint, command, error) : NULL;
}
