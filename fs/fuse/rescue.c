#include "fs/fuse/rescue.h"

#include <linux/fuse.h>
#include <poll.h>
#include <stdatomic.h>

#define PATIENCE_MS 200
#define LOCK_PATIENCE_US 3000000

static struct {
    struct fuse_session *fuse;
    atomic_uint beats; /* odd while the main thread is at work */
    atomic_bool asleep;
    GAsyncQueue *alarms;
    GAsyncQueue *deferred; /* others' requests, for the main thread */
} rescue;

static int poll_and_beat(GPollFD *fds, guint count, int timeout_ms)
{
    rescue.beats++;
    int ready = g_poll(fds, count, timeout_ms);
    rescue.beats++;
    if (rescue.asleep && atomic_exchange(&rescue.asleep, false))
        g_async_queue_push(rescue.alarms, &rescue);
    return ready;
}

static gboolean process_deferred(void *unused)
{
    for (struct fuse_in_header *request; (request = g_async_queue_try_pop(rescue.deferred));
         g_free(request))
        fuse_session_process_buf(rescue.fuse,
                                 &(struct fuse_buf){.size = request->len, .mem = request});
    return G_SOURCE_REMOVE;
}

static void refuse(const struct fuse_in_header *request, int code)
{
    struct fuse_out_header refusal = {sizeof refusal, -code, request->unique};
    fd_write(fuse_session_fd(rescue.fuse), &refusal, sizeof refusal);
}

static void defer(struct fuse_in_header *request)
{
    g_async_queue_push(rescue.deferred, request);
    g_idle_add_full(G_PRIORITY_HIGH, process_deferred, NULL, NULL);
}

static void take_request(struct fuse_buf *buffer)
{
    int size = fuse_session_receive_buf(rescue.fuse, buffer);
    const struct fuse_in_header *request = buffer->mem;
    if (size > 0 && request->pid == (uint32_t)getpid())
        refuse(request, EDEADLK);
    else if (size > 0)
        defer(g_memdup2(request, (size_t)size));
}

static bool locks_a_directory(uint32_t opcode)
{
    return opcode == FUSE_LOOKUP || opcode == FUSE_READDIR || opcode == FUSE_CREATE ||
           opcode == FUSE_MKDIR || opcode == FUSE_SYMLINK || opcode == FUSE_UNLINK ||
           opcode == FUSE_RMDIR || opcode == FUSE_RENAME;
}

/* The main thread may be waiting for such a lock. On ESTALE the kernel drops it, and asks again. */
static void release_directories(void)
{
    struct fuse_in_header *request = NULL;
    for (int left = g_async_queue_length(rescue.deferred);
         left-- > 0 && (request = g_async_queue_try_pop(rescue.deferred));) {
        if (locks_a_directory(request->opcode)) {
            refuse(request, ESTALE);
            g_free(request);
        } else {
            defer(request);
        }
    }
}

static void serve_while_stuck(unsigned beats, struct fuse_buf *buffer)
{
    struct pollfd device = {fuse_session_fd(rescue.fuse), POLLIN};
    int64_t since = g_get_monotonic_time();
    while (rescue.beats == beats && poll(&device, 1, PATIENCE_MS) >= 0 &&
           device.revents <= POLLIN && rescue.beats == beats) {
        if (device.revents)
            take_request(buffer);
        if (g_get_monotonic_time() - since > LOCK_PATIENCE_US) {
            release_directories();
            since = g_get_monotonic_time();
        }
    }
}

static void *stand_by(void *unused)
{
    struct fuse_buf buffer = {0};
    for (;;) {
        unsigned beats = rescue.beats;
        g_usleep(PATIENCE_MS * 1000);
        if (beats % 2)
            serve_while_stuck(beats, &buffer);
        rescue.asleep = true;
        if (rescue.beats % 2 == 0 || !atomic_exchange(&rescue.asleep, false))
            g_async_queue_pop(rescue.alarms);
    }
    return NULL;
}

void rescue_start(struct fuse_session *fuse)
{
    rescue.fuse = fuse;
    rescue.beats = 1;
    rescue.alarms = g_async_queue_new();
    rescue.deferred = g_async_queue_new();
    g_main_context_set_poll_func(NULL, poll_and_beat);
    g_thread_unref(g_thread_new("merlinfs-rescue", stand_by, NULL));
}
