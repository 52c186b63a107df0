#include "core/base/pool.h"

typedef struct {
    void *data;
    void (*destroy)(void *);
} Item;

static void item_free(void *data)
{
    Item *item = data;
    item->destroy(item->data);
    g_free(item);
}

GPtrArray *pool_new(void)
{
    return g_ptr_array_new_with_free_func(item_free);
}

void *pool_add(GPtrArray *pool, void *data, void (*destroy)(void *))
{
    if (!data)
        return NULL;
    Item *item = g_new(Item, 1);
    *item = (Item){.data = data, .destroy = destroy};
    g_ptr_array_add(pool, item);
    return data;
}
