#include "core/archive/module.h"

/* For a failed write(), libarchive's own words are only "Write error". */
bool fail_packing(Archive *writer, const char *path, GError **error)
{
    int code = archive_errno(writer);
    if (code > 0)
        return fail(error, code, "cannot write %s: %s", path, g_strerror(code));
    return fail(error, EIO, "cannot write %s: %s", path, archive_error_string(writer));
}

const ArchiveModule archive_module = {
    .write_zip = write_zip, .read_zip = read_zip, .pack_tar = pack_tar, .unpack_tar = unpack_tar};
