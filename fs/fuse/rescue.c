#include "fs/fuse/rescue.h"

#include <linux/fuse.h>
#include <poll.h>
#include <stdatomic.h>

#define PATIENCE_MS 200

static struct {
    struct fuse_session *fuse;
    atomic_uint beats; /* odd while the main thread is at work */
    atomic_bool asleep;
    GAsyncQueue *alarms;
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

static gboolean process_later(void *request)
{
    size_t size = 0;
    void *bytes = (void *)g_bytes_get_data(request, &size);
    fuse_session_process_buf(rescue.fuse, &(struct fuse_buf){.size = size, .mem = bytes});
    return G_SOURCE_REMOVE;
}

static void take_request(struct fuse_buf *buffer)
{
    int size = fuse_session_receive_buf(rescue.fuse, buffer);
    const struct fuse_in_header *request = buffer->mem;
    if (size <= 0)
        return;
    struct fuse_out_header refusal = {sizeof refusal, -EDEADLK, request->unique};
    if (request->pid == (uint32_t)getpid())
        fd_write(fuse_session_fd(rescue.fuse), &refusal, sizeof refusal);
    else
        g_idle_add_full(G_PRIORITY_HIGH, process_later, g_bytes_new(request, (size_t)size),
                        (GDestroyNotify)g_bytes_unref);
}

static void *stand_by(void *unused)
{
    struct fuse_buf buffer = {0};
    for (;;) {
        unsigned beats = rescue.beats;
        g_usleep(PATIENCE_MS * 1000);
        struct pollfd device = {fuse_session_fd(rescue.fuse), POLLIN};
        while (beats % 2 && rescue.beats == beats && poll(&device, 1, PATIENCE_MS) >= 0 &&
               device.revents <= POLLIN)
            if (device.revents && rescue.beats == beats)
                take_request(&buffer);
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
    g_main_context_set_poll_func(NULL, poll_and_beat);
    g_thread_unref(g_thread_new("merlinfs-rescue", stand_by, NULL));
}
