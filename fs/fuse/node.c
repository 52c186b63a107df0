#include "fs/fuse/node.h"

#include "fs/watch/news.h"
#include "fs/watch/pokes.h"

#define NAME_LIFETIME_S 86400.0

static Node root = {.path = (char *)""};
static GTree *nodes;    /* by path */
static GSList *retired; /* until the kernel forgets them */

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

Node *node_of(fuse_ino_t id)
{
    return id == FUSE_ROOT_ID ? &root : GSIZE_TO_POINTER(id);
}

Spot *node_spot(fuse_req_t request, fuse_ino_t id)
{
    Spot *spot = spot_find(fuse_req_userdata(request), node_of(id)->path);
    if (!spot)
        fuse_reply_err(request, ENOENT);
    return spot;
}

ino_t node_inode_number(const char *path)
{
    Hash hash = hash_text(path);
    hash.hex[13] = '\0'; /* 52 bits, which every language can hold */
    return (ino_t)g_ascii_strtoull(hash.hex, NULL, 16);
}

struct stat node_basic_attributes(const char *path, const Shape *shape)
{
    return (struct stat){.st_ino = node_inode_number(path),
                         .st_mode = shape_mode(shape),
                         .st_nlink = 1,
                         .st_uid = getuid(),
                         .st_gid = getgid()};
}

static void drop_lookups(Node *node, uint64_t lookups)
{
    if (node == &root || (node->lookups -= lookups))
        return;
    if (g_tree_lookup(nodes, node->path) == node) {
        g_tree_remove(nodes, node->path);
        news_forget(node->path);
    } else {
        retired = g_slist_remove(retired, node);
    }
    drop_lookups(node->parent, 1);
    g_free(node->path);
    g_free(node);
}

void node_reply_entry(fuse_req_t request, fuse_ino_t parent, const char *path, const Shape *shape,
                      const struct fuse_file_info *opened)
{
    if (!nodes)
        nodes = g_tree_new(compare_paths);
    Node *node = g_tree_lookup(nodes, path);
    if (!node) {
        node = g_memdup2(&(Node){g_strdup(path), node_of(parent)}, sizeof(Node));
        node->parent->lookups++;
        g_tree_insert(nodes, node->path, node);
    }
    node->lookups++;
    bool by_user = !pokes_are_from(fuse_req_ctx(request)->pid);
    if (by_user && !node->seen && shape_is_directory(shape))
        news_watch(path);
    node->seen |= by_user;
    /* Attributes are never cached, so these need not be whole. A name that only the poker knows is
     * not cached either, or we would miss the first user. */
    struct fuse_entry_param entry = {.ino = GPOINTER_TO_SIZE(node),
                                     .attr = node_basic_attributes(path, shape),
                                     .entry_timeout = node->seen ? NAME_LIFETIME_S : 0};
    entry.attr.st_size = node->size;
    if ((opened ? fuse_reply_create(request, &entry, opened) : fuse_reply_entry(request, &entry)) !=
        0)
        drop_lookups(node, 1);
}

void node_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups)
{
    drop_lookups(node_of(id), lookups);
    fuse_reply_none(request);
}

static void retire(Node *node)
{
    news_forget(node->path);
    g_tree_remove(nodes, node->path);
    retired = g_slist_prepend(retired, node);
}

void node_retire(const char *path)
{
    g_autofree char *below = g_strconcat(path, "/", NULL);
    for (GTreeNode *next; (next = g_tree_lower_bound(nodes, below)) &&
                          g_str_has_prefix(g_tree_node_key(next), below);)
        retire(g_tree_node_value(next));
    if (g_tree_lookup(nodes, path))
        retire(g_tree_lookup(nodes, path));
}

void node_note_content(Node *node, size_t size, guint hash)
{
    if (node->content && node->content != hash)
        node->changed = g_get_real_time();
    node->content = hash;
    node->size = (off_t)size;
}
