#include "fs/fuse/node.h"

#include "core/hash/hash.h"
#include "fs/fuse/handle.h"
#include "fs/watch/watched.h"

#define NAME_LIFETIME_S 86400.0
#define NANOSECONDS 1000000000

static Node root = {.path = (char *)"", .seen = true};
static int64_t mount_time;

/* The nodes that a lookup can give again, by path. */
static GTree *named;

/* Those that were made for one lookup, and retired ones, until the kernel forgets them. */
static GHashTable *unnamed;

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int64_t now(void)
{
    return g_get_real_time() * 1000;
}

void nodes_start(void)
{
    mount_time = now();
    named = g_tree_new(compare_paths);
    unnamed = g_hash_table_new(NULL, NULL);
    root.pattern = pattern_root();
}

Node *node_of(fuse_ino_t id)
{
    return id == FUSE_ROOT_ID ? &root : GSIZE_TO_POINTER(id);
}

ino_t node_inode_number(const char *path)
{
    Hash hash = hash_text(path);
    hash.hex[13] = '\0'; /* 52 bits, which even a language with only doubles can hold */
    return (ino_t)g_ascii_strtoull(hash.hex, NULL, 16);
}

static struct timespec timespec_of(int64_t time)
{
    return (struct timespec){.tv_sec = time / NANOSECONDS, .tv_nsec = time % NANOSECONDS};
}

/* The later of what the disk says and when this mount last saw a change. */
static int64_t modification_time(const Node *node)
{
    int64_t noticed = node->changed;
    if (pattern_is_directory(node->pattern) && !node->pattern->is_place)
        noticed = watched_time(node->path) * 1000;
    int64_t time = MAX(node->time, noticed);
    return time ? time : mount_time;
}

struct stat node_attributes(const Node *node)
{
    struct timespec modified = timespec_of(modification_time(node));
    return (struct stat){
        .st_ino = node_inode_number(node->path),
        .st_mode = pattern_mode(node->pattern),
        .st_nlink = 1,
        .st_uid = getuid(),
        .st_gid = getgid(),
        .st_size = node->size,
        .st_blocks = (node->size + 511) / 512,
        .st_atim = node->access_time ? timespec_of(node->access_time) : modified,
        .st_mtim = modified,
        .st_ctim = modified,
    };
}

void node_update(Node *node, Message *output)
{
    guint hash = (guint)message_int(output, "hash");
    if (node->content_hash && node->content_hash != hash)
        node->changed = now();
    node->content_hash = hash;
    node->size = message_int(output, "size");
    node->time = message_int(output, "time");
}

static void drop_lookups(Node *node, uint64_t lookups)
{
    if (node == &root)
        return;
    node->lookups -= lookups;
    if (node->lookups)
        return;
    if (!g_hash_table_remove(unnamed, node)) {
        g_tree_remove(named, node->path);
        watched_forget(node->path);
    }
    drop_lookups(node->parent, 1);
    g_free(node->path);
    g_free(node);
}

static Node *node_new(const NodeReply *entry)
{
    static int64_t last_access_time;
    Node *node = g_new(Node, 1);
    *node = (Node){
        .path = g_strdup(entry->path),
        .pattern = entry->pattern,
        .parent = entry->parent,
    };
    node->parent->lookups++;
    if (entry->pattern->view.control) {
        last_access_time = MAX(last_access_time + 1, now());
        node->access_time = last_access_time;
    }
    if (entry->pattern->view.control || g_tree_lookup(named, entry->path))
        g_hash_table_add(unnamed, node);
    else
        g_tree_insert(named, node->path, node);
    return node;
}

void node_reply_entry(fuse_req_t request, const NodeReply *entry)
{
    Node *node = g_tree_lookup(named, entry->path);
    bool is_being_written = node && entry->pattern->view.store && handle_is_changing(node);
    if (!node || is_being_written)
        node = node_new(entry);
    node->lookups++;
    node->seen |= entry->seen;
    /* A name that no user has seen is not cached, or we would miss the first one who does. */
    bool may_cache = node->seen && !pattern_is_writable(node->pattern);
    struct fuse_entry_param reply = {
        .ino = GPOINTER_TO_SIZE(node),
        .attr = node_attributes(node),
        .entry_timeout = may_cache ? NAME_LIFETIME_S : 0,
    };
    int failure = entry->opened ? fuse_reply_create(request, &reply, entry->opened)
                                : fuse_reply_entry(request, &reply);
    if (failure)
        drop_lookups(node, 1);
}

void node_forget(fuse_req_t request, fuse_ino_t id, uint64_t lookups)
{
    drop_lookups(node_of(id), lookups);
    fuse_reply_none(request);
}

static void retire(Node *node)
{
    watched_forget(node->path);
    g_tree_remove(named, node->path);
    g_hash_table_add(unnamed, node);
}

void node_retire(const char *path)
{
    g_autofree char *below = g_strconcat(path, "/", NULL);
    for (;;) {
        GTreeNode *next = g_tree_lower_bound(named, below);
        if (!next || !g_str_has_prefix(g_tree_node_key(next), below))
            break;
        retire(g_tree_node_value(next));
    }
    Node *node = g_tree_lookup(named, path);
    if (node)
        retire(node);
}
