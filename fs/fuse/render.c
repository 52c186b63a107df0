#include "fs/fuse/render.h"

#define MOST_THREADS 4

static gboolean finish(void *data)
{
    Rendering *rendering = data;
    node_note_content(rendering->node, rendering->content);
    rendering->reply(rendering);
    g_clear_pointer(&rendering->spot, spot_free);
    if (rendering->content)
        g_string_free(rendering->content, TRUE);
    g_free(rendering);
    return G_SOURCE_REMOVE;
}

static void work(void *data, void *unused)
{
    Rendering *rendering = data;
    rendering->content = spot_show(rendering->spot);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish, rendering, NULL);
}

void render(const Rendering *asked)
{
    static GThreadPool *pool;
    Rendering *rendering = g_memdup2(asked, sizeof *asked);
    if (!(rendering->spot->shape->view.flags & VIEW_SLOW)) {
        rendering->content = spot_show(rendering->spot);
        finish(rendering);
        return;
    }
    if (!pool)
        pool = g_thread_pool_new(work, NULL, MOST_THREADS, FALSE, NULL);
    g_thread_pool_push(pool, rendering, NULL);
}
