#include "core/archive/archive.h"

#include "core/base/files.h"

#include <archive.h>
#include <archive_entry.h>

typedef struct archive Writer;
typedef struct archive_entry Entry;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Writer, archive_write_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, archive_entry_free)

static bool fail_writing(Writer *writer, const char *path, GError **error)
{
    return fail(error, archive_errno(writer) > 0 ? archive_errno(writer) : EIO,
                "cannot write %s: %s", path, archive_error_string(writer));
}

static bool add_file(Writer *writer, const char *path, const char *file, GError **error)
{
    g_autofree char *name = g_path_get_basename(file);
    g_auto(Fd) fd = open(file, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_errno(error, "cannot read %s", file);
    g_autoptr(Entry) entry = archive_entry_new();
    archive_entry_copy_stat(entry, &info);
    archive_entry_copy_pathname(entry, name);
    if (archive_write_header(writer, entry) < ARCHIVE_WARN)
        return fail_writing(writer, path, error);
    char chunk[65536];
    for (ssize_t count; (count = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof chunk)));) {
        if (count < 0)
            return fail_errno(error, "cannot read %s", file);
        if (archive_write_data(writer, chunk, (size_t)count) != count)
            return fail_writing(writer, path, error);
    }
    return true;
}

static bool write_flat_zip(const char *path, Words files, GError **error)
{
    g_autoptr(Writer) writer = archive_write_new();
    if (archive_write_set_format_zip(writer) != ARCHIVE_OK ||
        archive_write_open_filename(writer, path) != ARCHIVE_OK)
        return fail_writing(writer, path, error);
    FOR_EACH_WORD (file, files)
        if (!add_file(writer, path, file, error))
            return false;
    return archive_write_close(writer) == ARCHIVE_OK || fail_writing(writer, path, error);
}

const ArchiveModule archive_module = {write_flat_zip};
