/* The requests about names. Users cannot add, move or remove any, and the notifier only seems to.
 *
 * The kernel lets one lookup at a time into a directory, so none may wait for long. One that stalls
 * says that the name exists, for this once, and whatever is done with the name finds out. */
#include "fs/fuse/caller.h"
#include "fs/fuse/pending.h"
#include "fs/fuse/replies.h"
#include "fs/fuse/requests.h"
#include "fs/tree/reads.h"
#include "fs/watch/events.h"
#include "fs/watch/watched.h"

typedef struct {
    fuse_req_t request;
    NodeReply entry;
    char path[];
} Lookup;

static char *child_path(fuse_ino_t parent, const char *name)
{
    return path_join(node_of(parent)->path, name);
}

/* The event that this request serves to raise, if it is of that kind; else NULL. */
static const Event *event_of(fuse_req_t request, const char *path, EventKind kind)
{
    if (!caller_is_notifier(request))
        return NULL;
    const Event *event = events_being_raised(path);
    return event && event->kind == kind ? event : NULL;
}

static Lookup *lookup_new(fuse_req_t request, const NodeReply *entry)
{
    size_t size = strlen(entry->path) + 1;
    Lookup *lookup = g_malloc(sizeof *lookup + size);
    lookup->request = request;
    lookup->entry = *entry;
    lookup->entry.path = memcpy(lookup->path, entry->path, size);
    return lookup;
}

static void lookup_reply(void *data)
{
    Lookup *lookup = data;
    node_reply_entry(lookup->request, &lookup->entry);
    g_free(lookup);
}

/* The user may watch a directory as soon as we reply, so we must be watching by then. */
static void lookup_found(Lookup *lookup, bool can_change)
{
    lookup->entry.seen = true;
    if (can_change && pattern_is_directory(lookup->entry.pattern))
        watched_add(lookup->path, lookup_reply, lookup);
    else
        lookup_reply(lookup);
}

static void reply_lookup(const Pending *pending, Message *output)
{
    lookup_found(pending->data, !message_int(output, "ended"));
}

static void refuse_lookup(const Pending *pending, Message *output, const GError *error)
{
    reply_error(pending->request, error);
    g_free(pending->data);
}

static void guess_lookup(const Pending *pending)
{
    Lookup *lookup = pending->data;
    if (pattern_is_directory(lookup->entry.pattern))
        watched_add(lookup->path, NULL, NULL);
    lookup_reply(lookup);
}

static void look_up_on_disk(Lookup *lookup)
{
    Pending pending = {
        .request = lookup->request,
        .function = work_lookup,
        .reply = reply_lookup,
        .refuse = refuse_lookup,
        .guess = guess_lookup,
        .data = lookup,
    };
    pending_start(&pending, input_for_path(lookup->path));
}

void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    g_autofree char *path = child_path(parent, name);
    const Pattern *pattern = pattern_child(node_of(parent)->pattern, name);
    /* The notifier is told that a new name is absent, so that the kernel lets it create that. */
    if (!pattern || event_of(request, path, EVENT_CREATED)) {
        fuse_reply_err(request, ENOENT);
        return;
    }
    NodeReply entry = {.parent = node_of(parent), .path = path, .pattern = pattern};
    bool always_exists = !pattern->collection && !pattern->view.link;
    if (caller_is_notifier(request))
        node_reply_entry(request, &entry);
    else if (always_exists)
        lookup_found(lookup_new(request, &entry), true);
    else
        look_up_on_disk(lookup_new(request, &entry));
}

static void reply_link(const Pending *pending, Message *output)
{
    fuse_reply_readlink(pending->request, message_text(output, "target"));
}

void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    Pending pending = {.request = request, .function = work_lookup, .reply = reply_link};
    pending_start(&pending, input_for_path(node_of(id)->path));
}

static void create(fuse_req_t request, fuse_ino_t parent, const char *name,
                   const struct fuse_file_info *opened)
{
    g_autofree char *path = child_path(parent, name);
    const Event *event = event_of(request, path, EVENT_CREATED);
    if (!event) {
        fuse_reply_err(request, EACCES); /* editors then overwrite the file that is there */
        return;
    }
    NodeReply entry = {
        .parent = node_of(parent),
        .path = path,
        .pattern = event->pattern,
        .opened = opened,
    };
    node_reply_entry(request, &entry);
    events_raised(path);
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file)
{
    file->direct_io = true;
    file->noflush = true;
    create(request, parent, name, file);
}

void on_mkdir(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode)
{
    create(request, parent, name, NULL);
}

void on_symlink(fuse_req_t request, const char *target, fuse_ino_t parent, const char *name)
{
    create(request, parent, name, NULL);
}

void on_remove(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    g_autofree char *path = child_path(parent, name);
    if (!event_of(request, path, EVENT_REMOVED)) {
        fuse_reply_err(request, EACCES);
        return;
    }
    node_retire(path);
    events_raised(path);
    fuse_reply_err(request, 0);
}

void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags)
{
    fuse_reply_err(request, EACCES);
}
