/* A message on its way through a socket, which need not block. */
#pragma once

#include "fs/worker/worker.h"

/* Precedes each packed message. A worker is a fork, so its functions have the same addresses. */
typedef struct {
    size_t size;
    WorkFunc function; /* NULL for an output */
} TransferHeader;

typedef struct {
    TransferHeader header;
    char *body;
    size_t done; /* bytes of the header and then the body */
} Transfer;

typedef enum { TRANSFER_WHOLE, TRANSFER_WAITS, TRANSFER_BROKEN } TransferProgress;

Transfer transfer_of(WorkFunc function, GBytes *packed); /* takes `packed` */
TransferProgress transfer_send(Transfer *transfer, int socket);

/* Begin with a zeroed transfer, and take the message once it is whole. */
TransferProgress transfer_receive(Transfer *transfer, int socket);
Message *transfer_take(Transfer *transfer);

void transfer_clear(Transfer *transfer);
