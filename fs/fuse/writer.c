#include "fs/fuse/writer.h"

#include "fs/fuse/caller.h"
#include "fs/fuse/replies.h"
#include "fs/tree/refusals.h"
#include "fs/tree/writes.h"
#include "fs/watch/monitor.h"
#include "fs/worker/process.h"

static guint busy_writers;

bool writers_are_busy(void)
{
    return busy_writers > 0;
}

void writer_open(fuse_req_t request, Handle *handle)
{
    handle->opening = opening_now(caller_thread(request), node_inode_number(handle->path),
                                  handle->node->access_time);
}

void writer_begin_request(fuse_req_t request, Handle *handle)
{
    /* A change that is still under way is that of a close, which was evidently not the last. */
    if (handle->change)
        pending_cancel(handle->change);
    handle->writer = caller_thread(request);
    g_free(handle->directory);
    /* A writer in another pid namespace has no directory here, so its paths start at the root. */
    handle->directory = process_directory(handle->writer);
}

static void show_error(const Handle *handle, const GError *error)
{
    g_autofree char *directory = tree_path_parent(handle->path);
    refusals_set(handle->path, error);
    monitor_note_change(directory);
}

void writer_report(Handle *handle, const GError *error)
{
    if (error || !handle->has_failed)
        show_error(handle, error);
    /* After an interruption, the writer may well try the same line again. */
    if (error && !g_error_matches(error, FAILURE, EINTR))
        handle->has_failed = true;
}

static void update_draft(Handle *handle, Message *output, const GError *error)
{
    Draft *draft = draft_unpack(output, NULL);
    if (draft) {
        draft_free(handle->draft);
        handle->draft = draft;
    } else if (g_error_matches(error, FAILURE, EINTR)) {
        /* The close must not store a draft that was emptied for a write that never happened. */
        handle->draft->is_dirty = false;
    } else if (error) {
        draft_refuse(handle->draft, g_error_copy(error));
    }
}

static void update_trigger(const Change *change, Message *output)
{
    Handle *handle = change->handle;
    const char *ids = message_text(output, "ids");
    if (ids)
        g_string_append(handle->ids, ids);
    bool was_last_line = change->is_close || !change->request;
    if (was_last_line) {
        lines_clear(&handle->lines);
        refusals_hide_last(handle->path, message_int(output, "last"));
    }
}

typedef enum {
    CHANGE_TRIED,    /* it was made, or refused */
    CHANGE_CHECKED,  /* at a close that was not the last */
    CHANGE_DEFERRED, /* from a close to a later one, or to the release */
} ChangeOutcome;

static ChangeOutcome outcome_of(const Change *change, Message *output, const GError *error)
{
    if (!change->is_close)
        return CHANGE_TRIED;
    if (message_int(output, "still open"))
        return CHANGE_CHECKED;
    bool closer_has_left =
        g_error_matches(error, FAILURE, EINTR) && caller_is_exiting(change->request);
    if (closer_has_left || g_error_matches(error, FAILURE, ECANCELED))
        return CHANGE_DEFERRED;
    return CHANGE_TRIED;
}

static void on_changed(const Pending *pending, Message *output, const GError *error)
{
    g_autofree Change *change = pending->data;
    Handle *handle = change->handle;
    busy_writers--;
    switch (outcome_of(change, output, error)) {
    case CHANGE_TRIED:
        if (handle->draft)
            update_draft(handle, output, error);
        if (handle->ids)
            update_trigger(change, output);
        writer_report(handle, error);
        break;
    case CHANGE_CHECKED:
        if (error)
            show_error(handle, error);
        break;
    case CHANGE_DEFERRED:
        error = NULL;
        break;
    }
    change->changed(change->request, handle, error, change->data);
}

static void on_change_made(const Pending *pending, Message *output)
{
    on_changed(pending, output, NULL);
}

void writer_change(const Change *change, Message *input)
{
    Handle *handle = change->handle;
    busy_writers++;
    message_set_text(input, "directory", handle->directory);
    if (handle->draft)
        draft_pack(handle->draft, input);
    Pending pending = {
        .request = change->request,
        .function = change->function,
        .reply = on_change_made,
        .refuse = on_changed,
        .is_close = change->is_close,
        .started = &handle->change,
        .data = g_memdup2(change, sizeof *change),
    };
    pending_start(&pending, input);
}

/* The input and function of the call that would finish the handle's work; NULL if none is left. */
static Message *unfinished_work(Handle *handle, WorkFunc *function)
{
    g_autofree char *line = lines_unended(&handle->lines);
    bool has_dirty_draft = handle->draft && handle->draft->is_dirty;
    if (!line && !has_dirty_draft)
        return NULL;
    Message *input = input_for_path(handle->path);
    message_set_text(input, "line", line);
    *function = line ? work_take_line : work_finish_draft;
    return input;
}

static void reply_closed(fuse_req_t request, Handle *handle, const GError *error, void *unused)
{
    reply_error(request, error);
}

/* Under dash, `cat list > in` is closed last by the shell, which ignores errors. So the close of
 * whoever wrote the line fails too, if the line as it stands would be refused. */
void writer_close(fuse_req_t request, Handle *handle)
{
    if (!handle || handle->change) {
        fuse_reply_err(request, 0);
        return;
    }
    Change change = {
        .request = request,
        .handle = handle,
        .changed = reply_closed,
        .is_close = true,
    };
    Message *input = unfinished_work(handle, &change.function);
    if (!input) {
        fuse_reply_err(request, 0);
        return;
    }
    pid_t closer = caller_thread(request);
    input_set_close(input, &handle->opening, closer);
    message_set_int(input, "check", closer == handle->writer);
    writer_change(&change, input);
}

static void free_released(fuse_req_t none, Handle *handle, const GError *error, void *unused)
{
    handle_free(handle);
}

void writer_release(Handle *handle)
{
    Change change = {.handle = handle, .changed = free_released};
    Message *input = unfinished_work(handle, &change.function);
    if (!input) {
        handle_free(handle);
        return;
    }
    handle_leave_node(handle);
    writer_change(&change, input);
    /* The writer of a last line has gone on, and may read `last` before the job exists. */
    if (handle->ids)
        refusals_hide_last(handle->path, ANY_JOB);
}
