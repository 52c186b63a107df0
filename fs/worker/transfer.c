#include "fs/worker/transfer.h"

#include <sys/uio.h>

#define HEADER_SIZE sizeof(TransferHeader)

Transfer transfer_of(WorkFunc function, GBytes *packed)
{
    size_t size = 0;
    char *body = g_bytes_unref_to_data(packed, &size);
    return (Transfer){.header = {.size = size, .function = function}, .body = body};
}

void transfer_clear(Transfer *transfer)
{
    g_free(transfer->body);
    *transfer = (Transfer){0};
}

static bool is_whole(const Transfer *transfer)
{
    return transfer->done == HEADER_SIZE + transfer->header.size;
}

static struct iovec rest_of_header(Transfer *transfer)
{
    size_t done = MIN(transfer->done, HEADER_SIZE);
    return (struct iovec){.iov_base = (char *)&transfer->header + done,
                          .iov_len = HEADER_SIZE - done};
}

static struct iovec rest_of_body(const Transfer *transfer)
{
    if (!transfer->body)
        return (struct iovec){0};
    size_t done = transfer->done - MIN(transfer->done, HEADER_SIZE);
    return (struct iovec){.iov_base = transfer->body + done,
                          .iov_len = transfer->header.size - done};
}

TransferProgress transfer_send(Transfer *transfer, int socket)
{
    while (!is_whole(transfer)) {
        struct iovec parts[] = {rest_of_header(transfer), rest_of_body(transfer)};
        ssize_t count = TEMP_FAILURE_RETRY(writev(socket, parts, G_N_ELEMENTS(parts)));
        if (count < 0)
            return errno == EAGAIN ? TRANSFER_WAITS : TRANSFER_BROKEN;
        transfer->done += (size_t)count;
    }
    transfer_clear(transfer);
    return TRANSFER_WHOLE;
}

TransferProgress transfer_receive(Transfer *transfer, int socket)
{
    while (!is_whole(transfer)) {
        bool has_header = transfer->done >= HEADER_SIZE;
        if (has_header && !transfer->body)
            transfer->body = g_malloc(transfer->header.size);
        struct iovec room = has_header ? rest_of_body(transfer) : rest_of_header(transfer);
        ssize_t count = TEMP_FAILURE_RETRY(read(socket, room.iov_base, room.iov_len));
        if (count < 0 && errno == EAGAIN)
            return TRANSFER_WAITS;
        if (count <= 0)
            return TRANSFER_BROKEN;
        transfer->done += (size_t)count;
    }
    return TRANSFER_WHOLE;
}

Message *transfer_take(Transfer *transfer)
{
    g_autoptr(GBytes) packed = g_bytes_new_take(transfer->body, transfer->header.size);
    *transfer = (Transfer){0};
    return message_unpack(packed);
}
