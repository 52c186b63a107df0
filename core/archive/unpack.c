/* Unpacking a tar file that may be hostile.
 *
 * No name is absolute or has `..`, and libarchive writes through no link. So every member is where
 * its name says, and a link that only climbs as far as the top and then descends stays inside. */
#include "core/archive/module.h"
#include "core/store/privacy.h"

#include "core/base/text.h"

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
    char top[NAME_MAX + 1];
    char buffer[65536];
} Unpacking;

static la_ssize_t read_piece(Archive *reader, void *data, const void **piece)
{
    Unpacking *unpacking = data;
    int count = gzread(unpacking->file, unpacking->buffer, sizeof unpacking->buffer), code = Z_OK;
    gzerror(unpacking->file, &code);
    *piece = unpacking->buffer;
    if (code != Z_OK)
        archive_set_error(reader, EBADMSG, code == Z_BUF_ERROR ? "it is cut short" : "bad data");
    return code == Z_OK ? count : -1;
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

/* Where a member goes, and how far below the top that is. */
static char *place(Unpacking *unpacking, const char *name, int *depth, GError **error)
{
    g_autoptr(List) names = split_path(name ? name : "");
    if (!name || name[0] == '/' || list_has(names, "..")) {
        refuse(unpacking, name, "would be written outside the destination", error);
        return NULL;
    }
    if (names->len && !*unpacking->top)
        g_strlcpy(unpacking->top, names->pdata[0], sizeof unpacking->top);
    if (names->len && !streq(names->pdata[0], unpacking->top)) {
        refuse(unpacking, name, "is beside the top directory, of which there must be one", error);
        return NULL;
    }
    *depth = (int)names->len - 1;
    g_autofree char *below = g_strjoinv("/", (GStrv)list_words(names) + (names->len > 0));
    return path_join(unpacking->directory, below);
}

static bool link_stays_inside(const char *target, int depth)
{
    g_autoptr(List) names = split_path(target ? target : "");
    int climbs = 0;
    FOR_EACH (const char, name, names)
        if (streq(name, "..") && climbs++ != (int)name_index)
            return false;
    return target && target[0] != '/' && climbs < depth;
}

/* A second name for a symbolic link would have another depth, so only files may have one. */
static bool place_hard_link(Unpacking *unpacking, Entry *entry, GError **error)
{
    g_autofree char *target = place(unpacking, archive_entry_hardlink(entry), &(int){0}, error);
    struct stat info;
    if (!target)
        return false;
    if (lstat(target, &info) != 0 || !S_ISREG(info.st_mode))
        return refuse(unpacking, archive_entry_pathname(entry), "is a hard link to no file", error);
    archive_entry_copy_hardlink(entry, target);
    return true;
}

static bool admit(Unpacking *unpacking, Entry *entry, GError **error)
{
    const char *name = archive_entry_pathname(entry);
    mode_t type = archive_entry_hardlink(entry) ? AE_IFREG : archive_entry_filetype(entry);
    int depth = 0;
    g_autofree char *path = place(unpacking, name, &depth, error);
    if (!path || (archive_entry_hardlink(entry) && !place_hard_link(unpacking, entry, error)))
        return false;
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
    const void *piece = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    for (int status; (status = archive_read_data_block(unpacking->reader, &piece, &size,
                                                       &offset)) != ARCHIVE_EOF;) {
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
    Entry *entry = NULL;
    for (int status;
         (status = archive_read_next_header(unpacking->reader, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) /* a name that the locale lacks warns */
            return fail_reading(unpacking, error);
        if (!step_check_stop(error) || !admit(unpacking, entry, error) ||
            !write_member(unpacking, entry, error))
            return false;
        if (archive_file_count(unpacking->reader) % PROGRESS_MEMBERS == 0)
            step_progress(step, "%d files unpacked", archive_file_count(unpacking->reader));
    }
    const void *rest = NULL;
    for (la_ssize_t count; (count = read_piece(unpacking->reader, unpacking, &rest));)
        if (count < 0)
            return fail_reading(unpacking, error);
    return *unpacking->top || fail(error, EBADMSG, "%s is empty", unpacking->path);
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
    Unpacking unpacking = {path, real, file, reader, writer};
    archive_read_support_format_tar(reader);
    archive_write_disk_set_options(writer, WRITE_FLAGS);
    if (archive_read_open(reader, &unpacking, NULL, read_piece, NULL) != ARCHIVE_OK)
        return fail_reading(&unpacking, error);
    return write_members(step, &unpacking, error) &&
           (archive_write_close(writer) >= ARCHIVE_WARN || fail_writing(writer, directory, error));
}

bool unpack_tar(Step *step, const char *path, const char *directory, GError **error)
{
    mode_t mask = privacy_narrow_umask(privacy_readers(WORDS(path), directory));
    bool ok = unpack_all(step, path, directory, error);
    umask(mask);
    return ok;
}
