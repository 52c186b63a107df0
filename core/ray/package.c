#include "core/ray/package.h"

#include "core/base/module.h"

#define PIECE_SIZE (32 << 20)
#define MOST_PACKAGES 64 /* each lengthens the job's PYTHONPATH, so past this they are bundled */

bool package_is_private(const Workspace *ws, const char *path)
{
    static char *token, *cache; /* a process that sends has one environment */
    if (!token) {
        g_autofree char *token_path = ray_token_path(ws), *cache_path = workspace_cache_dir(ws);
        token = workspace_resolve(ws, ws->root, token_path, NULL);
        cache = workspace_resolve(ws, ws->root, cache_path, NULL);
    }
    return streq(path, token) || path_below(path, ws->state) || strstr(path, "/.merlinfs/") ||
           (cache && path_below(path, cache));
}

static void member_clear(void *member)
{
    g_free(((Member *)member)->name);
    g_free(((Member *)member)->path);
}

GArray *members_new(void)
{
    GArray *members = g_array_new(FALSE, FALSE, sizeof(Member));
    g_array_set_clear_func(members, member_clear);
    return members;
}

bool members_add(GArray *members, const char *name, const char *path, GError **error)
{
    struct stat info;
    Hash hash;
    if (stat(path, &info) != 0)
        return fail_errno(error, "cannot read %s", path);
    if (!hash_file(path, &hash, error))
        return false;
    Member member = {g_strdup(name), g_strdup(path), hash, 0, info.st_size};
    g_array_append_val(members, member);
    return true;
}

static char *package_name(const Member *members, guint count)
{
    g_autoptr(GString) listing = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        g_string_append_printf(listing, "%s %d %s\n", members[i].hash.hex,
                               file_is_program(members[i].path), members[i].name);
    Hash hash = hash_text(listing->str);
    return g_strdup_printf("merlinfs_%.32s.zip", hash.hex);
}

/* Other content under this name would mislead every later job. */
static bool check_unchanged(const Member *members, guint count, GError **error)
{
    for (guint i = 0; i < count; i++) {
        Hash now;
        if (!hash_file(members[i].path, &now, error))
            return false;
        if (!streq(now.hex, members[i].hash.hex))
            return fail(error, ESTALE, "%s changed while it was sent; try again", members[i].path);
    }
    return true;
}

static bool upload(Ray *ray, const char *name, const Member *members, guint count, GError **error)
{
    const PackageModule *module = module_load("package", error);
    g_autofree char *temporary = NULL;
    g_auto(Fd) fd = module ? g_file_open_tmp("merlinfs-XXXXXX", &temporary, error) : -1;
    if (fd < 0)
        return false;
    unlink(temporary);
    g_autofree char *zip = g_strdup_printf("/proc/self/fd/%d", fd);
    return module->write_zip(fd, members, count, error) && check_unchanged(members, count, error) &&
           ray_put_package(ray, name, zip, error);
}

char *package_send(Ray *ray, const Member *members, guint count, GError **error)
{
    g_autofree char *name = package_name(members, count);
    bool there = false;
    return ray_has_package(ray, name, &there, error) &&
                   (there || upload(ray, name, members, count, error))
               ? g_strconcat("gcs://", name, NULL)
               : NULL;
}

static GArray *cut_into_pieces(const GArray *files)
{
    GArray *pieces = members_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < files->len; i++) {
        Member *file = &g_array_index(files, Member, i);
        bool is_new = g_hash_table_add(seen, file->hash.hex);
        for (int64_t at = 0; is_new && at < file->size; at += PIECE_SIZE) {
            Member piece = {g_strdup_printf("%s.%d", file->hash.hex, (int)(at / PIECE_SIZE)),
                            g_strdup(file->path), file->hash, at, MIN(PIECE_SIZE, file->size - at)};
            g_array_append_val(pieces, piece);
        }
    }
    return pieces;
}

Json *package_send_pieces(Ray *ray, const GArray *files, GError **error)
{
    g_autoptr(GArray) pieces = cut_into_pieces(files);
    g_autoptr(Json) uris = json_array();
    guint most = 1 + pieces->len / MOST_PACKAGES;
    for (guint first = 0, count = 0; first < pieces->len; first += count) {
        const Member *bundle = &g_array_index(pieces, Member, first);
        int64_t size = 0;
        for (count = 0; count < MIN(most, pieces->len - first) && size < PIECE_SIZE; count++)
            size += bundle[count].size;
        g_autofree char *uri = package_send(ray, bundle, count, error);
        if (!uri)
            return NULL;
        json_array_append_new(uris, json_text(uri));
    }
    return g_steal_pointer(&uris);
}

/* Ray puts the directory of each package on PYTHONPATH. */
static GMappedFile *find_piece(const char *hash, int number)
{
    g_auto(GStrv) directories =
        g_strsplit(g_getenv("PYTHONPATH") ? g_getenv("PYTHONPATH") : "", ":", -1);
    GMappedFile *piece = NULL;
    for (char **at = directories; *at && !piece; at++) {
        g_autofree char *path = g_strdup_printf("%s/%s.%d", *at, hash, number);
        piece = g_mapped_file_new(path, FALSE, NULL);
    }
    return piece;
}

bool package_assemble(const char *hash, const char *path, mode_t mode, GError **error)
{
    if (!directory_make_parent(path, error))
        return false;
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    for (int number = 0;; number++) {
        g_autoptr(GMappedFile) piece = find_piece(hash, number);
        if (fd < 0 || (piece && !fd_write(fd, g_mapped_file_get_contents(piece),
                                          g_mapped_file_get_length(piece))))
            return fail_errno(error, "cannot write %s", path);
        if (!piece)
            break;
    }
    Hash found;
    return hash_file(path, &found, error) &&
           (streq(found.hex, hash) || fail(error, EIO, "%s did not arrive whole", path));
}
