/* Unpacking a tar file that may be hostile.
 *
 * No name is absolute or has `..`, and libarchive writes through no link. So every member is where
 * its name says, and a link that only climbs as far as the top and then descends stays inside. */
#include "core/archive/module.h"
#include "core/base/text.h"
#include "core/store/privacy.h"

#include <zlib.h>

#define WRITE_FLAGS \
    (ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT)
#define PROGRESS_MEMBERS 64

typedef struct gzFile_s GzFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GzFile, gzclose)

typedef struct {
    const char *path;
    const char *directory; /* without links */
    GzFile *file;          /* zlib checks gzip's checksum, which libarchive does not */
    Archive *reader, *writer;
    char top[NAME_MAX + 1]; /* the top directory of the first member */
    char buffer[65536];
} Unpacking;

static la_ssize_t read_piece(Archive *reader, void *data, const void **piece)
{
    Unpacking *unpacking = data;
    *piece = unpacking->buffer;
    int count = gzread(unpacking->file, unpacking->buffer, sizeof unpacking->buffer);
    int code = Z_OK;
    gzerror(unpacking->file, &code);
    if (code == Z_OK)
        return count;
    archive_set_error(reader, EBADMSG, code == Z_BUF_ERROR ? "it is cut short" : "bad data");
    return -1;
}

static bool fail_reading(const Unpacking *unpacking, GError **error)
{
    const char *why = archive_error_string(unpacking->reader);
    return fail(error, EBADMSG, "%s is not a whole tar archive: %s", unpacking->path,
                why ? why : "it is cut short");
}

static bool fail_writing(Archive *writer, const char *path, GError **error)
{
    int code = archive_errno(writer) > 0 ? archive_errno(writer) : EIO;
    return fail(error, code, "cannot write %s: %s", path, archive_error_string(writer));
}

static bool refuse(const Unpacking *unpacking, const char *name, const char *why, GError **error)
{
    g_autofree char *shown = text_one_line(name ? name : "", 200);
    return fail(error, EBADMSG, "%s is refused: its member '%s' %s", unpacking->path, shown, why);
}

static List *split_path(const char *path)
{
    g_auto(GStrv) all = g_strsplit(path, "/", -1);
    List *names = list_new();
    FOR_EACH_WORD (name, all)
        if (*name && !streq(name, "."))
            list_add(names, name);
    return names;
}

static bool check_name(Unpacking *unpacking, const char *name, const List *parts, GError **error)
{
    if (!name || name[0] == '/' || list_has(parts, ".."))
        return refuse(unpacking, name, "would be written outside the destination", error);
    if (!parts->len)
        return true;
    if (!*unpacking->top)
        g_strlcpy(unpacking->top, parts->pdata[0], sizeof unpacking->top);
    if (!streq(parts->pdata[0], unpacking->top))
        return refuse(unpacking, name, "is beside the top directory, of which there must be one",
                      error);
    return true;
}

/* Where a member goes, and how far below the top that is. */
static char *destination_of(Unpacking *unpacking, const char *name, int *depth, GError **error)
{
    g_autoptr(List) parts = split_path(name ? name : "");
    if (!check_name(unpacking, name, parts, error))
        return NULL;
    *depth = (int)parts->len - 1;
    if (parts->len)
        g_ptr_array_remove_index(parts, 0);
    g_autofree char *below_top = list_join(parts, "/");
    return path_join(unpacking->directory, below_top);
}

/* The link must climb first, and no higher than the top, and from there only descend. */
static bool link_stays_inside(const char *target, int depth)
{
    if (!target || target[0] == '/')
        return false;
    g_autoptr(List) parts = split_path(target);
    Words rest = list_words(parts);
    int climbs = 0;
    for (; streq(*rest, ".."); rest++)
        climbs++;
    return climbs < depth && !g_strv_contains(rest, "..");
}

/* A second name for a symbolic link would have another depth, so only files may have one. */
static bool redirect_hard_link(Unpacking *unpacking, Entry *entry, GError **error)
{
    int depth = 0;
    g_autofree char *target =
        destination_of(unpacking, archive_entry_hardlink(entry), &depth, error);
    if (!target)
        return false;
    struct stat info;
    if (lstat(target, &info) != 0 || !S_ISREG(info.st_mode))
        return refuse(unpacking, archive_entry_pathname(entry), "is a hard link to no file", error);
    archive_entry_copy_hardlink(entry, target);
    return true;
}

/* Refuses the member, or else changes its paths to those in the destination. */
static bool admit(Unpacking *unpacking, Entry *entry, GError **error)
{
    const char *name = archive_entry_pathname(entry);
    int depth = 0;
    g_autofree char *path = destination_of(unpacking, name, &depth, error);
    if (!path)
        return false;
    bool is_hard_link = archive_entry_hardlink(entry) != NULL;
    if (is_hard_link && !redirect_hard_link(unpacking, entry, error))
        return false;
    mode_t type = is_hard_link ? AE_IFREG : archive_entry_filetype(entry);
    if (type != AE_IFDIR && depth < 1)
        return refuse(unpacking, name, "is not inside a top directory", error);
    if (type != AE_IFDIR && type != AE_IFREG && type != AE_IFLNK)
        return refuse(unpacking, name, "is a device or a pipe", error);
    if (type == AE_IFLNK && !link_stays_inside(archive_entry_symlink(entry), depth))
        return refuse(unpacking, name, "is a link that may lead out of the destination", error);
    if (type == AE_IFDIR) /* so that it can be replaced one day */
        archive_entry_set_perm(entry, archive_entry_perm(entry) | S_IRWXU);
    archive_entry_copy_pathname(entry, path);
    return true;
}

static bool write_member(Unpacking *unpacking, Entry *entry, GError **error)
{
    const char *path = archive_entry_pathname(entry);
    if (archive_write_header(unpacking->writer, entry) != ARCHIVE_OK)
        return fail_writing(unpacking->writer, path, error);
    for (;;) {
        const void *piece = NULL;
        size_t size = 0;
        la_int64_t offset = 0;
        int status = archive_read_data_block(unpacking->reader, &piece, &size, &offset);
        if (status == ARCHIVE_EOF)
            break;
        if (status != ARCHIVE_OK)
            return fail_reading(unpacking, error);
        if (archive_write_data_block(unpacking->writer, piece, size, offset) < ARCHIVE_OK)
            return fail_writing(unpacking->writer, path, error);
        if (!step_check_stop(error))
            return false;
    }
    return archive_write_finish_entry(unpacking->writer) >= ARCHIVE_WARN ||
           fail_writing(unpacking->writer, path, error);
}

static bool write_members(Step *step, Unpacking *unpacking, GError **error)
{
    for (;;) {
        Entry *entry = NULL;
        int status = archive_read_next_header(unpacking->reader, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) /* a name that the locale lacks warns */
            return fail_reading(unpacking, error);
        if (!step_check_stop(error) || !admit(unpacking, entry, error) ||
            !write_member(unpacking, entry, error))
            return false;
        if (archive_file_count(unpacking->reader) % PROGRESS_MEMBERS == 0)
            step_progress(step, "%d files unpacked", archive_file_count(unpacking->reader));
    }
}

/* gzip's checksum comes after the end of the tar data. */
static bool read_to_checksum(Unpacking *unpacking, GError **error)
{
    const void *piece = NULL;
    la_ssize_t count = 0;
    do
        count = read_piece(unpacking->reader, unpacking, &piece);
    while (count > 0);
    return count == 0 || fail_reading(unpacking, error);
}

static bool unpack_all(Step *step, const char *path, const char *directory, GError **error)
{
    if (!directory_make(directory, error))
        return false;
    g_autofree char *real = realpath(directory, NULL);
    g_autoptr(GzFile) file = real ? gzopen(path, "rbe") : NULL;
    if (!file)
        return fail_errno(error, "cannot unpack %s into %s", path, directory);
    g_autoptr(Archive) reader = archive_read_new();
    g_autoptr(Archive) writer = archive_write_disk_new();
    Unpacking unpacking = {
        .path = path, .directory = real, .file = file, .reader = reader, .writer = writer};
    archive_read_support_format_tar(reader);
    archive_write_disk_set_options(writer, WRITE_FLAGS);
    if (archive_read_open(reader, &unpacking, NULL, read_piece, NULL) != ARCHIVE_OK)
        return fail_reading(&unpacking, error);
    if (!write_members(step, &unpacking, error) || !read_to_checksum(&unpacking, error))
        return false;
    if (!*unpacking.top)
        return fail(error, EBADMSG, "%s is empty", path);
    return archive_write_close(writer) >= ARCHIVE_WARN || fail_writing(writer, directory, error);
}

bool unpack_tar(Step *step, const char *path, const char *directory, GError **error)
{
    mode_t mask = privacy_narrow_umask(privacy_readers(WORDS(path), directory));
    bool ok = unpack_all(step, path, directory, error);
    umask(mask);
    return ok;
}
