/* Listing directories. A listing is fixed at the open or a rewind, so that reading it in parts
 * skips and repeats nothing. */
#include "fs/fuse/handle.h"
#include "fs/fuse/requests.h"

static void add_entry(GString *listing, const char *name, const char *path, const Pattern *pattern)
{
    struct stat info = {.st_ino = node_inode_number(path), .st_mode = pattern_mode(pattern)};
    size_t start = listing->len;
    size_t size = fuse_add_direntry(NULL, NULL, 0, name, NULL, 0);
    g_string_set_size(listing, start + size);
    fuse_add_direntry(NULL, listing->str + start, size, name, &info, (off_t)(start + size));
}

/* Gives the "content" in the kernel's form. */
static bool work_list(Workspace *ws, Message *input, Message *output, GError **error)
{
    g_autoptr(TreeEntry) entry = input_find_entry(ws, input, error);
    if (!entry)
        return false;
    g_autoptr(GString) listing = g_string_new(NULL);
    g_autofree char *above = tree_path_parent(entry->path);
    add_entry(listing, ".", entry->path, entry->pattern);
    add_entry(listing, "..", above, entry->pattern);
    FOR_EACH (const Pattern, child, entry->pattern->children) {
        g_autoptr(List) names = entry_names(entry, child);
        FOR_EACH (const char, name, names) {
            g_autofree char *path = path_join(entry->path, name);
            add_entry(listing, name, path, child);
        }
    }
    message_set_bytes(output, "content", listing->str, listing->len);
    return true;
}

static void reply_opened(const Pending *pending, Message *output)
{
    Handle *handle = handle_new(pending->node);
    handle->content = message_bytes(output, "content");
    handle_reply_open(pending->request, pending->file, handle);
}

/* The listing is made now, because the kernel locks the directory during each read of it. */
void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    Pending pending = {
        .request = request,
        .function = work_list,
        .reply = reply_opened,
        .node = node_of(id),
        .file = *file,
    };
    pending_start(&pending, input_for_path(node_of(id)->path));
}

static void reply_start(const Pending *pending)
{
    handle_reply_content(pending->request, pending->data, pending->size, 0);
}

static void reply_rewound(const Pending *pending, Message *output)
{
    Handle *handle = pending->data;
    g_bytes_unref(handle->content);
    handle->content = message_bytes(output, "content");
    reply_start(pending);
}

void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                struct fuse_file_info *file)
{
    Handle *handle = handle_of(file);
    bool rewound = handle->was_read && !offset;
    handle->was_read = true;
    if (!rewound) {
        handle_reply_content(request, handle, size, offset);
        return;
    }
    Pending pending = {
        .request = request,
        .function = work_list,
        .reply = reply_rewound,
        .guess = reply_start,
        .size = size,
        .data = handle,
    };
    pending_start(&pending, input_for_path(handle->path));
}
