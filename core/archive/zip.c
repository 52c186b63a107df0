/* Writing a zip file. */
#include "core/archive/module.h"

#include <locale.h>

static bool add_header(Archive *writer, const Zip *zip, const ZipMember *member, GError **error)
{
    g_autoptr(Entry) header = archive_entry_new();
    archive_entry_copy_pathname(header, member->name);
    archive_entry_set_mode(header, S_IFREG | member->permissions);
    archive_entry_set_size(header, member->size);
    archive_entry_set_mtime(header, file_time(member->path) / G_USEC_PER_SEC, 0);
    return archive_write_header(writer, header) >= ARCHIVE_WARN ||
           fail_packing(writer, zip->shown_as, error);
}

static bool add_content(Archive *writer, const Zip *zip, const ZipMember *member, GError **error)
{
    g_auto(Fd) fd = open(member->path, O_RDONLY | O_CLOEXEC);
    char chunk[ZIP_CHUNK];
    for (int64_t done = 0; done < member->size; done += ZIP_CHUNK) {
        ssize_t count = MIN(ZIP_CHUNK, member->size - done);
        int64_t offset = member->offset + done;
        if (TEMP_FAILURE_RETRY(pread(fd, chunk, (size_t)count, offset)) != count)
            return fail(error, ESTALE, "%s changed while it was sent; try again", member->path);
        if (member->transform)
            member->transform(member->transform_data, offset, chunk, (size_t)count);
        if (archive_write_data(writer, chunk, (size_t)count) != count)
            return fail_packing(writer, zip->shown_as, error);
        if (!step_check_stop(error))
            return false;
    }
    return true;
}

static bool begin(Archive *writer, const Zip *zip)
{
    if (archive_write_set_format_zip(writer) != ARCHIVE_OK)
        return false;
    if (!zip->is_compressed && archive_write_zip_set_compression_store(writer) != ARCHIVE_OK)
        return false;
    return archive_write_open_fd(writer, zip->fd) == ARCHIVE_OK;
}

static bool write_members(const Zip *zip, GError **error)
{
    g_autoptr(Archive) writer = archive_write_new();
    if (!begin(writer, zip))
        return fail_packing(writer, zip->shown_as, error);
    for (size_t i = 0; i < zip->count; i++) {
        const ZipMember *member = &zip->members[i];
        if (!add_header(writer, zip, member, error) || !add_content(writer, zip, member, error))
            return false;
    }
    return archive_write_close(writer) == ARCHIVE_OK || fail_packing(writer, zip->shown_as, error);
}

/* libarchive marks names as UTF-8 only in such a locale, and Python reads the others as CP437. */
bool write_zip(const Zip *zip, GError **error)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t before = uselocale(utf8);
    bool ok = write_members(zip, error);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return ok;
}
