/* Writing and reading a zip file. */
#include "core/archive/module.h"
#include "core/base/text.h"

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

/* Only in a UTF-8 locale does libarchive mark names as UTF-8, without which Python reads them as
 * CP437, and read the names that are so marked. Returns what leave_utf8() takes. */
static locale_t enter_utf8(void)
{
    return uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL));
}

static void leave_utf8(locale_t before)
{
    locale_t utf8 = uselocale(before);
    if (utf8 != before)
        freelocale(utf8);
}

bool write_zip(const Zip *zip, GError **error)
{
    locale_t before = enter_utf8();
    bool ok = write_members(zip, error);
    leave_utf8(before);
    return ok;
}

static void free_zip_file(void *data)
{
    ZipFile *file = data;
    g_free(file->name);
    g_bytes_unref(file->content);
    g_free(file);
}

static bool fail_to_read(Archive *reader, GError **error)
{
    const char *why = archive_error_string(reader);
    g_autofree char *shown = text_one_line(why ? why : "it is cut short", 200);
    return fail(error, EBADMSG, "it is not a whole zip archive: %s", g_strstrip(shown));
}

static bool read_member(Archive *reader, Entry *entry, size_t most, GPtrArray *files,
                        GError **error)
{
    const char *name = archive_entry_pathname(entry);
    size_t size = (size_t)archive_entry_size(entry);
    size_t wanted = MIN(size, most);
    if (!name || wanted >= SSIZE_MAX)
        return fail_to_read(reader, error);
    g_autofree char *content = g_try_malloc(wanted + 1);
    if (!content)
        return fail(error, ENOMEM, "a file of %zu bytes in it does not fit in memory", size);
    /* Asking for a byte more than there is has libarchive compare the checksum. */
    size_t asked = wanted == size ? size + 1 : wanted;
    if (archive_read_data(reader, content, asked) != (ssize_t)wanted)
        return fail_to_read(reader, error);
    ZipFile *file = g_new(ZipFile, 1);
    *file = (ZipFile){.name = g_utf8_make_valid(name, -1),
                      .size = size,
                      .content = g_bytes_new_take(g_steal_pointer(&content), wanted)};
    g_ptr_array_add(files, file);
    return true;
}

static bool read_members(GBytes *zip, size_t most, GPtrArray *files, GError **error)
{
    g_autoptr(Archive) reader = archive_read_new();
    archive_read_support_format_zip_seekable(reader);
    size_t size = 0;
    const void *data = g_bytes_get_data(zip, &size);
    if (archive_read_open_memory(reader, data, size) != ARCHIVE_OK)
        return fail(error, EBADMSG, "it is not a whole zip archive: its end is missing");
    for (;;) {
        Entry *entry = NULL;
        int status = archive_read_next_header(reader, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK)
            return fail_to_read(reader, error);
        bool is_directory = archive_entry_filetype(entry) == AE_IFDIR;
        if (!is_directory && !read_member(reader, entry, most, files, error))
            return false;
    }
}

GPtrArray *read_zip(GBytes *zip, size_t most, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(free_zip_file);
    locale_t before = enter_utf8();
    bool ok = read_members(zip, most, files, error);
    leave_utf8(before);
    return ok ? g_steal_pointer(&files) : NULL;
}
