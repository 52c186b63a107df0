#include "fs/fuse/render.h"

#define MOST_THREADS 4

static gboolean finish(void *data)
{
    Rendering *rendering = data;
    node_note_content(rendering->node, rendering->content->len, rendering->hash);
    rendering->reply(rendering);
    g_clear_pointer(&rendering->spot, spot_free);
    if (rendering->content)
        g_string_free(rendering->content, TRUE);
    g_free(rendering);
    return G_SOURCE_REMOVE;
}

static void show(Rendering *rendering)
{
    rendering->content = spot_show(rendering->spot);
    rendering->hash = g_string_hash(rendering->content) | 1U << 31;
}

static void work(void *rendering, void *unused)
{
    show(rendering);
    g_idle_add_full(G_PRIORITY_DEFAULT, finish, rendering, NULL);
}

void render(const Rendering *asked)
{
    static GThreadPool *pool;
    Rendering *rendering = g_memdup2(asked, sizeof *asked);
    if (!(rendering->spot->shape->view.flags & VIEW_SLOW)) {
        show(rendering);
        finish(rendering);
        return;
    }
    if (!pool)
        pool = g_thread_pool_new(work, NULL, MOST_THREADS, FALSE, NULL);
    g_thread_pool_push(pool, rendering, NULL);
}
