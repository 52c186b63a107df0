/* A write to a trigger hands its lines to a worker one by one, and stops at the first refusal. */
#include "fs/fuse/writer.h"

#include "fs/tree/writes.h"

typedef struct {
    size_t size;
    size_t accepted;   /* bytes before the line that is with a worker */
    size_t read;       /* to its end */
    bool begun_before; /* that line, in an earlier write */
    char bytes[];
} Write;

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
        /* After EINTR a program repeats its write, which has only the end of such a line. */
        int failure = error_to_errno(error);
        reply_written(request, write, failure == EINTR && write->begun_before ? EIO : failure);
        return;
    }
    write->accepted = write->read;
    if (request_is_interrupted(request))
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
    if (!line) {
        write->accepted = write->read;
        if (error)
            writer_report(handle, error);
        reply_written(request, write, error ? error_to_errno(error) : 0);
        return;
    }
    Message *input = input_for_path(handle->path);
    message_set_text(input, "line", line);
    writer_change(&(Change){.request = request,
                            .handle = handle,
                            .function = work_take_line,
                            .changed = on_line_taken,
                            .data = write},
                  input);
}

void trigger_write(fuse_req_t request, Handle *handle, const char *bytes, size_t size)
{
    Write *write = g_malloc0(sizeof *write + size);
    write->size = size;
    memcpy(write->bytes, bytes, size);
    take_next_line(request, handle, write);
}

static void reply_touched(fuse_req_t request, Handle *handle, const GError *error, void *unused)
{
    struct stat info = node_attributes(handle->node);
    handle_free(handle);
    if (error)
        fuse_reply_err(request, error_to_errno(error));
    else
        fuse_reply_attr(request, &info, 0);
}

void trigger_touch(fuse_req_t request, Node *node)
{
    const Operation *op = node->pattern->op;
    Handle *handle = handle_new(node);
    if (!op || (op->flags & OP_TOUCH) != OP_TOUCH) {
        g_autoptr(GError) error = NULL;
        fail(&error, EINVAL, "a touch does not say what to do; write a line, as `cat %s` explains",
             node->path);
        writer_report(handle, error);
        reply_touched(request, handle, error, NULL);
        return;
    }
    Message *input = input_for_path(node->path);
    message_set_text(input, "line", "");
    writer_note(request, handle);
    writer_change(&(Change){.request = request,
                            .handle = handle,
                            .function = work_take_line,
                            .changed = reply_touched},
                  input);
}
