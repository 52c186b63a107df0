#include "core/ray/pieces.h"

#include "core/ray/cipher.h"

#define JOB_CONFIG_VARIABLE "RAY_JOB_CONFIG_JSON_ENV_VAR"
#define PIECE_SIZE (32 << 20)
#define MOST_PACKAGES 64 /* each lengthens the job's PYTHONPATH, so past this they are bundled */

/* Equal files give equal pieces, so that they are sent once. */
static Hash key_of_file(const char *key, const char *hash)
{
    g_autofree char *both = g_strconcat(key, " ", hash, NULL);
    return hash_text(both);
}

static char *piece_name(const Hash *file_key, int64_t offset)
{
    Hash name = hash_text(file_key->hex);
    return g_strdup_printf("%s.%d", name.hex, (int)(offset / PIECE_SIZE));
}

static GArray *cut_into_pieces(const char *key, const GArray *files)
{
    GArray *pieces = members_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < files->len; i++) {
        Member *file = &g_array_index(files, Member, i);
        if (!g_hash_table_add(seen, file->hash.hex))
            continue;
        Hash file_key = key_of_file(key, file->hash.hex);
        for (int64_t at = 0; at < file->size; at += PIECE_SIZE) {
            Member piece = {.name = piece_name(&file_key, at),
                            .path = g_strdup(file->path),
                            .hash = file->hash,
                            .offset = at,
                            .size = MIN(PIECE_SIZE, file->size - at),
                            .key = file_key};
            g_array_append_val(pieces, piece);
        }
    }
    return pieces;
}

/* How many pieces, from `first` on, go into one package. */
static guint count_bundled(const GArray *pieces, guint first)
{
    guint most = MIN(1 + pieces->len / MOST_PACKAGES, pieces->len - first);
    guint count = 0;
    for (int64_t size = 0; count < most && size < PIECE_SIZE; count++)
        size += g_array_index(pieces, Member, first + count).size;
    return count;
}

List *pieces_send(Ray *ray, const char *key, const GArray *files, GError **error)
{
    g_autoptr(GArray) pieces = cut_into_pieces(key, files);
    g_autoptr(List) uris = list_new();
    guint first = 0;
    while (first < pieces->len) {
        guint count = count_bundled(pieces, first);
        g_autofree char *uri =
            package_send(ray, &g_array_index(pieces, Member, first), count, error);
        if (!uri)
            return NULL;
        list_add(uris, uri);
        first += count;
    }
    return g_steal_pointer(&uris);
}

struct Pieces {
    char *key;
    List *directories;
};

/* Ray puts the directory of each package on PYTHONPATH, where it could change what a tool does. */
static List *take_directories(void)
{
    const char *search = g_getenv("PYTHONPATH");
    g_auto(GStrv) directories = g_strsplit(search ? search : "", ":", -1);
    List *ours = list_new();
    g_autoptr(List) others = list_new();
    FOR_EACH_WORD (directory, directories) {
        if (*directory)
            list_add(strstr(directory, "/" PACKAGE_PREFIX) ? ours : others, directory);
    }
    g_autofree char *rest = list_join(others, ":");
    if (*rest)
        g_setenv("PYTHONPATH", rest, TRUE);
    else
        g_unsetenv("PYTHONPATH");
    return ours;
}

Pieces *pieces_open(GError **error)
{
    const char *text = g_getenv(JOB_CONFIG_VARIABLE);
    g_autoptr(Json) config = json_loads(text ? text : "{}", 0, NULL);
    const char *key = json_get_text(json_object_get(config, "metadata"), PIECES_KEY_FIELD);
    if (!key) {
        fail(error, ENOTSUP,
             "$" JOB_CONFIG_VARIABLE " lacks the job's metadata, and so the key to its inputs; "
             "send it with this node's merlinfs");
        return NULL;
    }
    g_unsetenv(JOB_CONFIG_VARIABLE);
    Pieces *pieces = g_new(Pieces, 1);
    *pieces = (Pieces){.key = g_strdup(key), .directories = take_directories()};
    return pieces;
}

void pieces_free(Pieces *pieces)
{
    g_free(pieces->key);
    g_ptr_array_unref(pieces->directories);
    g_free(pieces);
}

static GMappedFile *find_piece(const Pieces *pieces, const Hash *file_key, int64_t offset)
{
    g_autofree char *name = piece_name(file_key, offset);
    FOR_EACH (const char, directory, pieces->directories) {
        g_autofree char *path = path_join(directory, name);
        GMappedFile *piece = g_mapped_file_new(path, FALSE, NULL);
        if (piece)
            return piece;
    }
    return NULL;
}

static bool write_piece(int fd, GMappedFile *piece, const Hash *file_key, int64_t offset)
{
    char chunk[CIPHER_CHUNK];
    size_t size = g_mapped_file_get_length(piece);
    for (size_t done = 0; done < size; done += sizeof chunk) {
        size_t count = MIN(sizeof chunk, size - done);
        memcpy(chunk, g_mapped_file_get_contents(piece) + done, count);
        cipher_apply(file_key, offset + (int64_t)done, chunk, count);
        if (!fd_write(fd, chunk, count))
            return false;
    }
    return true;
}

bool pieces_assemble(const Pieces *pieces, const char *hash, const char *path, mode_t mode,
                     GError **error)
{
    if (!directory_make_parent(path, error))
        return false;
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", path);
    Hash file_key = key_of_file(pieces->key, hash);
    for (int64_t offset = 0;; offset += PIECE_SIZE) {
        g_autoptr(GMappedFile) piece = find_piece(pieces, &file_key, offset);
        if (!piece)
            break;
        if (!write_piece(fd, piece, &file_key, offset))
            return fail_errno(error, "cannot write %s", path);
    }
    fd_close(&fd);
    Hash found;
    if (!hash_file(path, &found, error))
        return false;
    return streq(found.hex, hash) || fail(error, EIO, "%s did not arrive whole", path);
}
