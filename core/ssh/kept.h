/* The socket between a keeper (keeper.c) and a job that borrows its connection. */
#pragma once

#include "core/ssh/endpoint.h"

/* They exchange packets whose first byte is one of these. */
enum {
    SAY_OUT = SSH_OUT, /* keeper: the command's output */
    SAY_ERR = SSH_ERR, /* keeper: its error output */
    SAY_COMMAND,       /* job: the command to start */
    SAY_READY,         /* keeper: it has started; with the host's fingerprint */
    SAY_INPUT,         /* job: the command's input */
    SAY_END,           /* job: the input has ended. Keeper: the command has */
    SAY_FAILURE        /* keeper: why the connection broke */
};
#define PACKET_LIMIT 65536

/* NULL if no keeper has such a connection, or it is dead. */
Ssh *kept_borrow(const Endpoint *endpoint, const char *command);

/* These give -1 on failure, as for a client that is another user's. */
int kept_listen(const Hash *identity);
int kept_accept(int listener);

/* Sends one packet, with at most PACKET_LIMIT of the bytes. Gives how many it took, or -1. */
ssize_t kept_say(int fd, char kind, const char *bytes, size_t size);
