/* Names. Users cannot add, move or remove any; the poker only seems to. */
#include "fs/fuse/requests.h"
#include "fs/watch/pokes.h"

static char *child_path(fuse_ino_t parent, const char *name)
{
    return path_join(node_of(parent)->path, name);
}

static const Poke *poke_of(fuse_req_t request, const char *path)
{
    return pokes_are_from(fuse_req_ctx(request)->pid) ? pokes_in_flight(path) : NULL;
}

void on_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    g_autofree char *path = child_path(parent, name);
    const Poke *poke = poke_of(request, path);
    g_autoptr(Spot) spot =
        !poke || poke->kind > POKE_REMOVED ? spot_find(fuse_req_userdata(request), path) : NULL;
    if (spot || (poke && poke->kind == POKE_REMOVED))
        node_reply_entry(request, parent, path, spot ? spot->shape : poke->shape, NULL);
    else
        fuse_reply_err(request, ENOENT);
}

void on_readlink(fuse_req_t request, fuse_ino_t id)
{
    g_autoptr(Spot) spot = node_spot(request, id);
    if (spot)
        fuse_reply_readlink(request, spot->target);
}

static void add_entry(fuse_req_t request, GString *listing, const char *name, const char *path,
                      const Shape *shape)
{
    struct stat info = {.st_ino = node_inode_number(path), .st_mode = shape_mode(shape)};
    size_t start = listing->len, size = fuse_add_direntry(request, NULL, 0, name, NULL, 0);
    fuse_add_direntry(request, g_string_set_size(listing, start + size)->str + start, size, name,
                      &info, (off_t)(start + size));
}

/* Owns them, since the kernel does not release those that are open when the mount ends. */
static GHashTable *open_listings;

static void listing_free(void *listing)
{
    g_string_free(listing, TRUE);
}

void on_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    g_autoptr(Spot) spot = node_spot(request, id);
    if (!spot)
        return;
    if (!open_listings)
        open_listings = g_hash_table_new_full(NULL, NULL, listing_free, NULL);
    GString *listing = g_string_new(NULL);
    g_hash_table_add(open_listings, listing);
    file->fh = GPOINTER_TO_SIZE(listing);
    if (fuse_reply_open(request, file) != 0)
        g_hash_table_remove(open_listings, listing);
}

static void list_directory(fuse_req_t request, const Spot *spot, GString *listing)
{
    const char *slash = strrchr(spot->path, '/');
    g_autofree char *above = g_strndup(spot->path, slash ? (size_t)(slash - spot->path) : 0);
    add_entry(request, listing, ".", spot->path, spot->shape);
    add_entry(request, listing, "..", above, spot->shape);
    FOR_EACH (const Shape, child, spot->shape->children) {
        g_autoptr(List) names = spot_names(spot, child);
        FOR_EACH (const char, name, names) {
            g_autofree char *path = path_join(spot->path, name);
            add_entry(request, listing, name, path, child);
        }
    }
}

/* The listing is fixed when its start is read, so that paging skips and repeats nothing. */
void on_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t offset,
                struct fuse_file_info *file)
{
    GString *listing = GSIZE_TO_POINTER(file->fh);
    g_autoptr(Spot) spot = offset ? NULL : spot_find(fuse_req_userdata(request), node_of(id)->path);
    if (spot)
        list_directory(request, spot, g_string_truncate(listing, 0));
    reply_part(request, listing->str, listing->len, size, offset);
}

void on_releasedir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *file)
{
    g_hash_table_remove(open_listings, GSIZE_TO_POINTER(file->fh));
    fuse_reply_err(request, 0);
}

static void create(fuse_req_t request, fuse_ino_t parent, const char *name,
                   const struct fuse_file_info *opened)
{
    g_autofree char *path = child_path(parent, name);
    const Poke *poke = poke_of(request, path);
    if (poke && poke->kind == POKE_CREATED) {
        node_reply_entry(request, parent, path, poke->shape, opened);
        pokes_landed(path);
    } else {
        fuse_reply_err(request, EACCES); /* on which editors write in place */
    }
}

void on_create(fuse_req_t request, fuse_ino_t parent, const char *name, mode_t mode,
               struct fuse_file_info *file)
{
    file->direct_io = file->noflush = true;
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
    const Poke *poke = poke_of(request, path);
    bool ours = poke && poke->kind == POKE_REMOVED;
    if (ours) {
        node_retire(path);
        pokes_landed(path); /* or a later poke below it would bring it back */
    }
    fuse_reply_err(request, ours ? 0 : EACCES);
}

void on_rename(fuse_req_t request, fuse_ino_t parent, const char *name, fuse_ino_t new_parent,
               const char *new_name, unsigned flags)
{
    fuse_reply_err(request, EACCES);
}
