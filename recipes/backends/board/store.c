#include "recipes/backends/board/store.h"

#define MOST_FILES 2000
#define SPARE_BYTES (16 << 20) /* left free for outputs, if removing files can do that */
#define PIECE (1 << 20)
#define SIZE_COLUMN 4

void board_store_note(BoardStore *store, const char *line)
{
    const char *name = strrchr(line, ' ');
    if (*line != '-' || !name || !hash_is_valid(name + 1))
        return;
    for (int column = 0; column < SIZE_COLUMN; column++) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    int64_t size = CLAMP(g_ascii_strtoll(line, NULL, 10), 0, (int64_t)1 << 44);
    json_object_set_new(store->idle, name + 1, json_integer(size));
    store->bytes += size;
}

static bool remove_file(BoardStore *store, Agent *agent, const char *hash, GError **error)
{
    g_autofree char *path = path_join(store->path, hash);
    store->bytes -= json_get_int(store->idle, hash);
    store->free += json_get_int(store->idle, hash);
    json_object_del(store->idle, hash);
    return agent_tell(agent, WORDS("rm", "-f", path), error);
}

static bool has_room(const BoardStore *store, int64_t size)
{
    size_t files = json_object_size(store->idle) + json_object_size(store->in_use);
    bool fits_disk = !size || size + SPARE_BYTES <= store->free;
    return store->bytes + size <= store->limit && fits_disk && files <= MOST_FILES;
}

static bool make_room(BoardStore *store, Agent *agent, int64_t size, GError **error)
{
    while (json_object_size(store->idle) && !has_room(store, size)) {
        const char *oldest = json_object_iter_key(json_object_iter(store->idle));
        if (!remove_file(store, agent, oldest, error))
            return false;
    }
    return true;
}

static bool still_has_hash(const char *path, const Hash *hash)
{
    Hash now;
    return hash_file(path, &now, NULL) && streq(now.hex, hash->hex);
}

/* The last piece is held back until the file is known to be what was hashed. */
static bool upload(Agent *agent, Step *step, const char *path, const Hash *hash, int64_t size,
                   GError **error)
{
    g_auto(Fd) fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autofree char *piece = g_malloc(PIECE);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *shown = g_format_size((guint64)size);
    step_log(step, "# sending %s, %s", name, shown);
    Words request = WORDS("receive", hash->hex, plan_string(step->plan, "%" G_GINT64_FORMAT, size));
    if (!agent_tell(agent, request, error))
        return false;
    for (int64_t sent = 0; sent < size && !agent_connection(agent)->ended;) {
        ssize_t count = read(fd, piece, (size_t)MIN(PIECE, size - sent));
        if (count < 0)
            return fail_errno(error, "cannot read %s", path);
        sent += count;
        if (!count || (sent == size && !still_has_hash(path, hash)))
            return fail(error, EIO, "%s changed while it was being sent; run it again", path);
        if (!agent_send(agent, piece, (size_t)count, error))
            return false;
        if (sent / PIECE % 8 == 7)
            step_progress(step, "sending %s: %d%% of %s", name, (int)(100 * sent / size), shown);
    }
    return true;
}

bool board_store_provide(BoardStore *store, Agent *agent, Step *step, const char *path, Hash *hash,
                         GError **error)
{
    struct stat info;
    if (!hash_file(path, hash, error))
        return false;
    if (stat(path, &info) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (json_object_get(store->in_use, hash->hex))
        return true;
    json_object_set_new(store->in_use, hash->hex, json_integer(info.st_size));
    const Json *size = json_object_get(store->idle, hash->hex);
    if (size && json_integer_value(size) == info.st_size) {
        json_object_del(store->idle, hash->hex);
        return true;
    }
    /* A stored file of another size was cut short when the board lost power. */
    if ((size && !remove_file(store, agent, hash->hex, error)) ||
        !make_room(store, agent, info.st_size, error))
        return false;
    store->bytes += info.st_size;
    store->free -= info.st_size;
    return upload(agent, step, path, hash, info.st_size, error);
}
