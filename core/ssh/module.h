/* What the files of the module "ssh", which is on libssh2, share. */
#pragma once

#include "core/ssh/endpoint.h"

#include <libssh2.h>

/* The bytes below libssh2. All waiting is done here, so libssh2 never has half a packet to send. */
typedef struct {
    const char *name;
    Fd socket;
    Fd proxy_log; /* what a jump host or proxy has printed; or -1 */
    double patience_s;
    int64_t heard;  /* when the other side last gave a sign of life */
    int64_t polled; /* when we last listened for one */
    bool blocks;    /* whether reading waits */
    bool is_kept;   /* by a keeper, which has no job to stop it */
    GError *broken; /* why it can be used no more */
} Wire;

bool wire_open(Wire *wire, Step *step, const Endpoint *endpoint, GError **error);
LIBSSH2_SESSION *wire_new_session(Wire *wire);
/* Offers those of these comma-separated algorithms that libssh2 has, in this order. */
void wire_prefer(LIBSSH2_SESSION *session, int method, const char *names);
void wire_close(Wire *wire);

/* step_poll(), which also fails when the wire's patience has run out. */
bool wire_poll(Wire *wire, struct pollfd *fds, int count, int timeout_ms, GError **error);

/* Fails with the reason why a call to libssh2 did. */
bool wire_fail(Wire *wire, LIBSSH2_SESSION *session, const char *doing, GError **error);

/* Shakes hands and checks the host's key. Gives its fingerprint. */
char *hostkey_handshake(Wire *wire, Step *step, LIBSSH2_SESSION *session, const Endpoint *endpoint,
                        GError **error);

/* `passphrase` may be NULL. */
bool login_by_key(Wire *wire, LIBSSH2_SESSION *session, const Endpoint *endpoint,
                  const char *passphrase, GError **error);

/* A logged-in session and its one command. */
typedef struct {
    Ssh public; /* comes first, so that a pointer to it is one to the whole */
    Wire wire;
    LIBSSH2_SESSION *session;
    LIBSSH2_CHANNEL *command;
    bool has_sent_end;
    Fd listener, client; /* of the forwarded `port` */
    int port;
    LIBSSH2_CHANNEL *tunnel;
    Hash identity; /* the endpoint's */
    double keep_s;
} Connection;

/* These do the work of SshKind's functions. Receiving also returns when `wake` is readable. */
bool session_execute(Connection *to, const char *command, GError **error);
bool session_send(Ssh *ssh, const char *bytes, size_t size, GError **error);
bool session_send_end(Ssh *ssh, GError **error);
bool session_receive(Connection *to, int wake, int timeout_ms, GError **error);

/* Hands the connection to a new keeper, which first ends its command. */
void keeper_start(Connection *to);

/* Before 1.11 libssh2 signs with RSA only through SHA-1, which OpenSSH has refused since 8.8. */
static inline bool lacks_rsa_sha2(void)
{
    return !libssh2_version(0x010b00);
}
