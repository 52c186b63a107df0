#include "fs/worker/transfer.h"

#include <sys/uio.h>

#define HEADER_SIZE sizeof(TransferHeader)

Transfer transfer_of(WorkFunc function, GBytes *packed)
{
    size_t size = 0;
    char *body = g_bytes_unref_to_data(packed, &size);
    return (Transfer){.header = {size, function}, .body = body};
}

void transfer_clear(Transfer *transfer)
{
    g_free(transfer->body);
    *transfer = (Transfer){0};
}

TransferProgress transfer_send(Transfer *transfer, int socket)
{
    while (transfer->done < HEADER_SIZE + transfer->header.size) {
        size_t of_header = MIN(transfer->done, HEADER_SIZE);
        size_t of_body = transfer->done - of_header;
        struct iovec parts[] = {
            {(char *)&transfer->header + of_header, HEADER_SIZE - of_header},
            {transfer->body ? transfer->body + of_body : NULL, transfer->header.size - of_body},
        };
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
    while (transfer->done < HEADER_SIZE + transfer->header.size) {
        char *room = (char *)&transfer->header + MIN(transfer->done, HEADER_SIZE);
        size_t end = HEADER_SIZE;
        if (transfer->done >= HEADER_SIZE) {
            if (!transfer->body)
                transfer->body = g_malloc(transfer->header.size);
            room = transfer->body + (transfer->done - HEADER_SIZE);
            end += transfer->header.size;
        }
        ssize_t count = TEMP_FAILURE_RETRY(read(socket, room, end - transfer->done));
        if (count <= 0)
            return count < 0 && errno == EAGAIN ? TRANSFER_WAITS : TRANSFER_BROKEN;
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
