/* What both kinds of connection start from. Nothing here needs libssh2. */
#pragma once

#include "core/hash/hash.h"
#include "core/ssh/ssh.h"

/* An address with everything filled in. */
typedef struct {
    char *host;
    char *port;
    char *user;
    char *key_alias; /* the name in known_hosts, if it is not the host's */
    char *agent;     /* its socket, or NULL */
    bool only_identities;
    List *identities;
    List *known_hosts;
    char *revoked_keys; /* a file of keys or a KRL, or NULL */
    List *proxy;        /* a command whose input and output reach the host; may be empty */
    double patience_s, keep_s;
    Hash identity; /* of all that makes a connection what it is */
} Endpoint;

Endpoint *endpoint_resolve(Step *step, const SshAddress *address, GError **error);

/* The same, from what `ssh -G` has printed. */
Endpoint *endpoint_read(const Workspace *ws, const SshAddress *address, const char *printed,
                        GError **error);

void endpoint_free(Endpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoint, endpoint_free)

/* These fill in and clear the part that both kinds of connection share. */
Ssh ssh_begin(const SshKind *kind, const Endpoint *endpoint);
void ssh_clear(Ssh *ssh);

/* The module on libssh2, which a job that finds a kept connection never loads. */
typedef struct {
    Ssh *(*open)(Step *step, const Endpoint *endpoint, const char *command, GError **error);
} SshModule;

extern const SshModule ssh_module;
