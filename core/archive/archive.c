/* Writing archives. */
#include "core/archive/gzip.h"
#include "core/archive/private.h"

#include <stdio.h>

#define PROGRESS_BYTES (16 << 20)

typedef struct {
    Archive *archive;
    const char *path;
    Step *step;
    Gzip *gzip;
    int64_t bytes;
} Writing;

/* The directories that a walk is inside. */
typedef struct Ancestor {
    struct stat info;
    const struct Ancestor *parent;
} Ancestor;

bool fail_writing(Archive *writer, const char *path, GError **error)
{
    return fail(error, archive_errno(writer) > 0 ? archive_errno(writer) : EIO,
                "cannot write %s: %s", path, archive_error_string(writer));
}

static bool add_header(Writing *writing, const char *name, const struct stat *info, GError **error)
{
    g_autoptr(Entry) entry = archive_entry_new();
    archive_entry_copy_stat(entry, info);
    archive_entry_copy_pathname(entry, name);
    return archive_write_header(writing->archive, entry) >= ARCHIVE_WARN ||
           fail_writing(writing->archive, writing->path, error);
}

static bool add_file(Writing *writing, const char *name, const char *file, GError **error)
{
    g_auto(Fd) fd = open(file, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_errno(error, "cannot read %s", file);
    if (!add_header(writing, name, &info, error))
        return false;
    char chunk[65536];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk)));) {
        if (count < 0)
            return fail_errno(error, "cannot read %s", file);
        if (archive_write_data(writing->archive, chunk, (size_t)count) != count)
            return fail_writing(writing->archive, writing->path, error);
        writing->bytes += count;
        if (writing->step && writing->bytes % PROGRESS_BYTES < count)
            step_progress(writing->step, "%d MiB packed", (int)(writing->bytes >> 20));
        if (!step_check_stop(error))
            return false;
    }
    return true;
}

static bool write_flat_zip(const char *path, Words files, GError **error)
{
    g_autoptr(Archive) writer = archive_write_new();
    if (archive_write_set_format_zip(writer) != ARCHIVE_OK ||
        archive_write_open_filename(writer, path) != ARCHIVE_OK)
        return fail_writing(writer, path, error);
    FOR_EACH_WORD (file, files) {
        g_autofree char *name = g_path_get_basename(file);
        if (!add_file(&(Writing){writer, path}, name, file, error))
            return false;
    }
    return archive_write_close(writer) == ARCHIVE_OK || fail_writing(writer, path, error);
}

static bool add_tree(Writing *writing, const char *name, const char *path, const Ancestor *parent,
                     GError **error)
{
    Ancestor self = {.parent = parent};
    if (stat(path, &self.info) != 0)
        return fail_errno(error, "cannot pack %s, or what it links to", path);
    if (S_ISREG(self.info.st_mode))
        return add_file(writing, name, path, error);
    for (; parent; parent = parent->parent)
        if (parent->info.st_dev == self.info.st_dev && parent->info.st_ino == self.info.st_ino)
            return fail(error, ELOOP, "cannot pack %s: it links to a directory above it", path);
    g_autoptr(GDir) listing = g_dir_open(path, 0, error);
    if (!listing || !add_header(writing, name, &self.info, error))
        return false;
    g_autoptr(List) entries = list_new();
    for (const char *entry; (entry = g_dir_read_name(listing));)
        list_add(entries, entry);
    list_sort(entries);
    FOR_EACH (const char, entry, entries) {
        g_autofree char *entry_name = path_join(name, entry);
        g_autofree char *entry_path = path_join(path, entry);
        if (!add_tree(writing, entry_name, entry_path, &self, error))
            return false;
    }
    return true;
}

static la_ssize_t compress_piece(Archive *writer, void *gzip, const void *bytes, size_t size)
{
    if (gzip_write(gzip, bytes, size))
        return (la_ssize_t)size;
    archive_set_error(writer, errno, "%s", g_strerror(errno));
    return -1;
}

/* GNU's format keeps names as bytes, whatever the locale. */
static bool write_tar(Writing writing, const char *top, const char *base, Words parts,
                      GError **error)
{
    g_autoptr(Archive) writer = writing.archive = archive_write_new();
    if (archive_write_set_format_gnutar(writer) != ARCHIVE_OK ||
        archive_write_open(writer, writing.gzip, NULL, compress_piece, NULL) != ARCHIVE_OK)
        return fail_writing(writer, writing.path, error);
    FOR_EACH_WORD (part, parts) {
        g_autofree char *name = path_join(top, part);
        g_autofree char *source = path_join(base, part);
        if (!add_tree(&writing, name, source, NULL, error)) {
            archive_write_fail(writer); /* or closing would pad the file that was being added */
            return false;
        }
    }
    return archive_write_close(writer) == ARCHIVE_OK || fail_writing(writer, writing.path, error);
}

static bool pack(Step *step, const char *path, const char *top, const char *base, Words parts,
                 GError **error)
{
    g_autofree char *partial = g_strconcat(path, ".part", NULL);
    if (!directory_make_parent(path, error))
        return false;
    g_auto(Fd) fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", partial);
    g_autoptr(Gzip) gzip = gzip_new(fd);
    bool whole = write_tar((Writing){NULL, path, step, gzip}, top, base, parts, error) &&
                 ((gzip_finish(gzip) && fsync(fd) == 0 && rename(partial, path) == 0) ||
                  fail_errno(error, "cannot write %s", path));
    unlink(partial);
    return whole;
}

const ArchiveModule archive_module = {write_flat_zip, pack, tar_unpack};
