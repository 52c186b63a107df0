/* Open files. A generated file's content is fixed at the open. The poker's opens have no handle. */
#include "fs/fuse/render.h"
#include "fs/fuse/requests.h"
#include "fs/fuse/waits.h"
#include "fs/tree/lines.h"
#include "fs/tree/place.h"
#include "fs/tree/setting.h"
#include "fs/watch/news.h"
#include "fs/watch/pokes.h"

#include <poll.h>

typedef struct {
    Spot *spot;
    GString *content; /* or, for a trigger that is open for writing, the unread ids */
    Fd real;
    char *real_path;
    pid_t follower; /* who has read some of that */
    Lines lines;
    Draft *draft;
    bool has_failed;
    GList link; /* in `handles` */
} Handle;

static GQueue handles;

static Handle *handle_of(const struct fuse_file_info *file)
{
    return GSIZE_TO_POINTER(file->fh);
}

/* A success clears `error`, unless an earlier line of the same open failed. */
static int report(Handle *handle, const GError *error)
{
    if (error || !handle->has_failed)
        place_set_error(handle->spot, error);
    handle->has_failed |= error != NULL;
    news_stir(arg_text(handle->spot->args, SPOT_DIRECTORY));
    return error ? error_to_errno(error) : 0;
}

static bool take_line(void *data, const char *line, GError **error)
{
    Handle *handle = data;
    bool ok = handle->spot->shape->view.control(handle->spot->args, line, handle->content, error);
    if (ok)
        report(handle, NULL);
    return ok;
}

static void close_handle(Handle *handle)
{
    g_autoptr(GError) error = NULL;
    bool stores = handle->draft && handle->draft->unstored;
    if (!lines_finish(&handle->lines, &error))
        place_hide_last(handle->spot);
    if (error || (handle->draft && !draft_finish(handle->draft, &error)) || stores)
        report(handle, error);
    if (handle->content)
        g_string_free(handle->content, TRUE);
    g_queue_unlink(&handles, &handle->link);
    fd_close(&handle->real);
    g_free(handle->real_path);
    spot_free(handle->spot);
    g_free(handle);
}

static void reply_open(fuse_req_t request, struct fuse_file_info *file, Handle *handle)
{
    file->fh = GPOINTER_TO_SIZE(handle);
    file->direct_io = file->noflush = true;
    if (fuse_reply_open(request, file) == 0 || !handle)
        return;
    if (handle->draft)
        handle->draft->unstored = false; /* an open that was interrupted truncates nothing */
    close_handle(handle);
}

static Handle *handle_new(Spot *spot, GString *content)
{
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){spot, content, .real = -1, .link.data = handle};
    g_queue_push_tail_link(&handles, &handle->link);
    return handle;
}

static void open_rendered(Rendering *rendering)
{
    Handle *handle =
        handle_new(g_steal_pointer(&rendering->spot), g_steal_pointer(&rendering->content));
    rendering->node->just_read = (rendering->file.flags & O_ACCMODE) == O_RDONLY;
    if (!rendering->node->just_read)
        handle->draft = draft_new(handle->spot, handle->content);
    if (handle->draft && rendering->file.flags & O_TRUNC)
        draft_truncate(handle->draft, 0, NULL);
    reply_open(rendering->request, &rendering->file, handle);
}

void on_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    if (pokes_are_from(fuse_req_ctx(request)->pid)) {
        reply_open(request, file, NULL);
        return;
    }
    g_autoptr(Spot) spot = node_spot(request, id);
    if (!spot)
        return;
    const View *view = &spot->shape->view;
    bool writes = (file->flags & O_ACCMODE) != O_RDONLY;
    if (writes && !request_may_write(request, spot)) {
        fuse_reply_err(request, EACCES);
    } else if (writes && view->control) {
        Handle *handle = handle_new(g_steal_pointer(&spot), g_string_new(NULL));
        handle->lines = (Lines){take_line, handle};
        reply_open(request, file, handle);
    } else if (view->file || view->flags & VIEW_WAITS) {
        reply_open(request, file, handle_new(g_steal_pointer(&spot), NULL));
    } else {
        render(&(Rendering){request, node_of(id), g_steal_pointer(&spot), *file, open_rendered});
    }
}

void reply_part(fuse_req_t request, const char *bytes, size_t length, size_t size, off_t offset)
{
    size_t start = MIN((size_t)offset, length);
    fuse_reply_buf(request, bytes + start, MIN(size, length - start));
}

/* Reading from the start opens it again, which takes `tail -f` on to a file that replaced it. */
static void read_real(fuse_req_t request, Handle *handle, size_t size, off_t offset)
{
    if (handle->real < 0 || !offset) {
        g_free(handle->real_path);
        handle->real_path = handle->spot->shape->view.file(handle->spot->args);
        fd_close(&handle->real);
        handle->real =
            handle->real_path ? open(handle->real_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    }
    g_autofree char *bytes = g_malloc(size);
    ssize_t count = handle->real < 0 ? 0 : pread(handle->real, bytes, size, offset);
    handle->follower = offset || count > 0 ? fuse_req_ctx(request)->pid : 0;
    if (count < 0)
        fuse_reply_err(request, errno);
    else
        fuse_reply_buf(request, bytes, (size_t)count);
}

bool file_was_replaced_for(pid_t reader, const Spot *spot, const char *real_path)
{
    for (const GList *item = handles.head; reader && item; item = item->next) {
        Handle *handle = item->data;
        if (handle->follower == reader && streq(handle->spot->path, spot->path) &&
            !streq(handle->real_path, real_path)) {
            handle->follower = 0;
            return true;
        }
    }
    return false;
}

/* One at a time: bash's `read` drops whatever follows the first line. */
static void read_id(fuse_req_t request, GString *ids, size_t size)
{
    size_t length = MIN(size, MIN(ids->len, strcspn(ids->str, "\n") + 1));
    fuse_reply_buf(request, ids->str, length);
    g_string_erase(ids, 0, (gssize)length);
}

void on_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
             struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    const GString *content = handle->draft ? handle->draft->text : handle->content;
    if (handle->lines.take)
        read_id(request, handle->content, size);
    else if (content)
        reply_part(request, content->str, content->len, size, offset);
    else if (handle->spot->shape->view.file)
        read_real(request, handle, size, offset);
    else
        waits_read(request, handle->spot, size, offset, file->flags & O_NONBLOCK);
}

void on_poll(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file,
             struct fuse_pollhandle *poller)
{
    const Spot *spot = handle_of(file)->spot;
    bool blocks = spot->shape->view.flags & VIEW_WAITS && waits_would_block(spot);
    if (blocks && poller)
        waits_poll(spot, poller);
    else if (poller)
        fuse_pollhandle_destroy(poller);
    fuse_reply_poll(request, blocks ? 0 : POLLIN | POLLOUT);
}

/* A writer in another pid namespace has no id here, so its paths start at the root. */
static void enter_writers_directory(fuse_req_t request, Args *args)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/cwd", fuse_req_ctx(request)->pid);
    char *cwd = g_file_read_link(link, NULL);
    g_free(args->cwd);
    args->cwd = cwd ? cwd : g_strdup(args->ws->root);
}

void on_write(fuse_req_t request, fuse_ino_t id, const char *bytes, size_t size, off_t offset,
              struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    g_autoptr(GError) error = NULL;
    enter_writers_directory(request, handle->spot->args);
    size_t taken = !handle->draft ? lines_feed(&handle->lines, bytes, size, &error)
                   : draft_write(handle->draft, bytes, size,
                                 file->flags & O_APPEND ? SIZE_MAX : (size_t)offset, &error)
                       ? size
                       : 0;
    int failure = error || handle->draft ? report(handle, error) : 0;
    if (failure && !taken)
        fuse_reply_err(request, failure);
    else
        fuse_reply_write(request, taken);
}

int file_truncate(const struct fuse_file_info *file, off_t size)
{
    Handle *handle = handle_of(file);
    g_autoptr(GError) error = NULL;
    if (!handle->draft)
        return 0;
    draft_truncate(handle->draft, (size_t)size, &error);
    return report(handle, error);
}

int file_touch(fuse_req_t request, Spot *spot)
{
    const Operation *op = spot->shape->op;
    if (spot->shape->view.store)
        return 0;
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    enter_writers_directory(request, spot->args);
    if (op && (op->flags & OP_TOUCH) == OP_TOUCH)
        spot->shape->view.control(spot->args, "", ids, &error);
    else
        fail(&error, EINVAL, "a touch does not say what to do; write a line, as `cat %s` explains",
             spot->path);
    return report(&(Handle){.spot = spot}, error);
}

void on_release(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    node_of(id)->just_read = false;
    if (handle_of(file))
        close_handle(handle_of(file));
    fuse_reply_err(request, 0);
}
