/* The socket between a keeper (keeper.c) and a job that borrows its connection. */
#pragma once

#include "core/ssh/endpoint.h"

/* They exchange packets whose first byte is one of these. */
enum {
    SAY_OUT = SSH_OUT,
    SAY_ERR = SSH_ERR,
    SAY_COMMAND,
    SAY_READY,
    SAY_INPUT,
    SAY_END,
    SAY_FAILURE
};
#define PACKET_LIMIT 65536

/* NULL if no keeper has such a connection, or it is dead. */
Ssh *kept_borrow(const Endpoint *endpoint, const char *command);

int kept_listen(const Hash *identity);
int kept_accept(int listener);
ssize_t kept_say(int fd, char kind, const char *bytes, size_t size);
