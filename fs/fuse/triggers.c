#include "fs/fuse/triggers.h"

#include "fs/fuse/caller.h"
#include "fs/fuse/replies.h"
#include "fs/fuse/writer.h"
#include "fs/tree/trigger.h"
#include "fs/tree/writes.h"

typedef struct {
    size_t size;
    size_t accepted;   /* where the line that a worker has begins */
    size_t read;       /* where that line ends */
    bool begun_before; /* that line began in an earlier write */
    char bytes[];
} Write;

static void send_line(fuse_req_t request, Handle *handle, const char *line, ChangedFunc changed,
                      void *data)
{
    Message *input = input_for_path(handle->path);
    message_set_text(input, "line", line);
    Change change = {
        .request = request,
        .handle = handle,
        .function = work_take_line,
        .changed = changed,
        .data = data,
    };
    writer_change(&change, input);
}

/* What comes before a refused line stands, as a short write. */
static void reply_written(fuse_req_t request, Write *write, int failure)
{
    if (write->accepted || !failure)
        fuse_reply_write(request, write->accepted);
    else
        fuse_reply_err(request, failure);
    g_free(write);
}

static void take_next_line(fuse_req_t request, Handle *handle, Write *write);

static void on_line_taken(fuse_req_t request, Handle *handle, const GError *error, void *data)
{
    Write *write = data;
    if (error) {
        int failure = error_to_errno(error);
        /* After EINTR a program repeats its write, which would have only the end of this line. */
        if (failure == EINTR && write->begun_before)
            failure = EIO;
        reply_written(request, write, failure);
        return;
    }
    write->accepted = write->read;
    if (caller_is_interrupted(request))
        reply_written(request, write, 0);
    else
        take_next_line(request, handle, write);
}

static void take_next_line(fuse_req_t request, Handle *handle, Write *write)
{
    g_autoptr(GError) error = NULL;
    write->begun_before = handle->lines.partial != NULL;
    g_autofree char *line =
        lines_next(&handle->lines, write->bytes, write->size, &write->read, &error);
    if (line) {
        send_line(request, handle, line, on_line_taken, write);
        return;
    }
    write->accepted = write->read;
    if (error)
        writer_report(handle, error);
    reply_written(request, write, error ? error_to_errno(error) : 0);
}

void trigger_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size)
{
    Write *write = g_malloc0(sizeof *write + size);
    write->size = size;
    memcpy(write->bytes, bytes, size);
    take_next_line(request, handle, write);
}

/* A read gives one id at most, since bash's `read` drops whatever follows the first line. */
void trigger_read_id(fuse_req_t request, Handle *handle, size_t size)
{
    GString *ids = handle->ids;
    size_t first_line = MIN(ids->len, strcspn(ids->str, "\n") + 1);
    size_t length = MIN(size, first_line);
    fuse_reply_buf(request, ids->str, length);
    g_string_erase(ids, 0, (gssize)length);
}

static void reply_touched(fuse_req_t request, Handle *handle, const GError *error, void *unused)
{
    if (error)
        reply_error(request, error);
    else
        reply_known_attributes(request, handle->node);
    handle_free(handle);
}

void trigger_touch(fuse_req_t request, Node *node)
{
    Handle *handle = handle_new(node);
    if (trigger_takes_touch(node->pattern->op)) {
        writer_begin_request(request, handle);
        send_line(request, handle, "", reply_touched, NULL);
        return;
    }
    g_autoptr(GError) error = NULL;
    fail(&error, EINVAL, "a touch does not say what to do; write a line, as `cat %s` explains",
         node->path);
    writer_report(handle, error);
    reply_touched(request, handle, error, NULL);
}
