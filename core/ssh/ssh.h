/* An SSH connection, which runs one command, for a running step.
 * Every wait ends when the job is stopped, or when the other side has been silent for too long. */
#pragma once

#include "core/plan/step.h"

#define SSH_PASSPHRASE_VARIABLE "MERLINFS_SSH_PASSPHRASE"

/* What is NULL comes from the user's ssh configuration. */
typedef struct {
    const char *host;
    const char *port;
    const char *user;
    const char *identity;
    const char *known_hosts;
    Words options;     /* as the ssh program takes them */
    double patience_s; /* how long the other side may be silent */
    double keep_s;     /* how long the connection stays open for the next job */
} SshAddress;

enum { SSH_OUT, SSH_ERR, SSH_STREAMS };

typedef struct Ssh Ssh;

/* A connection is the job's own (session.c), or one that a keeper has (kept.c). */
typedef struct {
    /* To the command's input. Gives up quietly once that has ended. */
    bool (*send)(Ssh *ssh, const char *bytes, size_t size, GError **error);
    bool (*send_end)(Ssh *ssh, GError **error);

    /* Returns when something has been received, or after that time. */
    bool (*receive)(Ssh *ssh, int timeout_ms, GError **error);

    /* While receiving, joins the first client of `listener` to a port of the other side's loopback,
     * as soon as that is open. Takes the descriptor. Only with a `keep_s` of 0. */
    void (*forward)(Ssh *ssh, int listener, int port);

    void (*close)(Ssh *ssh);
} SshKind;

struct Ssh {
    const SshKind *kind;
    GString *received[SSH_STREAMS]; /* the caller erases what it has used */
    bool ended;                     /* nothing more will come */
    char *name;                     /* USER@HOST:PORT */
    char *fingerprint;              /* of the host key */
};

Ssh *ssh_open(Step *step, const SshAddress *address, const char *command, GError **error);
