#include "core/ray/package.h"

#include "core/archive/archive.h"
#include "core/ray/cipher.h"
#include "core/store/secrets.h"

bool package_is_secret(const Workspace *ws, const char *path)
{
    static char *token; /* a process that sends has one environment */
    if (!token) {
        g_autofree char *named = ray_token_path(ws);
        token = workspace_resolve(ws, ws->root, named, NULL);
    }
    g_autofree char *real = realpath(path, NULL);
    return real && (streq(real, token) || path_holds_secrets(ws, real));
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
    Member member = {
        .name = g_strdup(name), .path = g_strdup(path), .hash = hash, .size = info.st_size};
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
    return g_strdup_printf(PACKAGE_PREFIX "%.32s.zip", hash.hex);
}

/* A package whose content is not what its name stands for would mislead every later job. */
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

static void encrypt_chunk(const void *key, int64_t offset, void *chunk, size_t size)
{
    G_STATIC_ASSERT(ZIP_CHUNK == CIPHER_CHUNK);
    cipher_apply(key, offset, chunk, size);
}

/* The zip is not compressed, since Ray's networks are quicker than deflate. */
static bool write_zip(int fd, const Member *members, guint count, GError **error)
{
    g_autofree ZipMember *zipped = g_new(ZipMember, count);
    for (guint i = 0; i < count; i++) {
        const Member *member = &members[i];
        zipped[i] = (ZipMember){.name = member->name,
                                .path = member->path,
                                .offset = member->offset,
                                .size = member->size,
                                .permissions = file_is_program(member->path) ? 0700 : 0600,
                                .transform = *member->key.hex ? encrypt_chunk : NULL,
                                .transform_data = &member->key};
    }
    g_autofree char *shown_as = g_strconcat("a package in ", g_get_tmp_dir(), NULL);
    Zip zip = {.fd = fd, .shown_as = shown_as, .members = zipped, .count = count};
    return zip_write(&zip, error);
}

static bool upload(Ray *ray, const char *name, const Member *members, guint count, GError **error)
{
    g_autofree char *temporary = NULL;
    g_auto(Fd) fd = g_file_open_tmp("merlinfs-XXXXXX", &temporary, error);
    if (fd < 0)
        return false;
    unlink(temporary);
    g_autofree char *zip = g_strdup_printf("/proc/self/fd/%d", fd);
    return write_zip(fd, members, count, error) && check_unchanged(members, count, error) &&
           ray_put_package(ray, name, zip, error);
}

char *package_send(Ray *ray, const Member *members, guint count, GError **error)
{
    g_autofree char *name = package_name(members, count);
    bool is_there = false;
    if (!ray_has_package(ray, name, &is_there, error))
        return NULL;
    if (!is_there && !upload(ray, name, members, count, error))
        return NULL;
    return g_strconcat("gcs://", name, NULL);
}
