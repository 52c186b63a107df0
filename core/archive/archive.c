#include "core/archive/archive.h"

#include "core/base/module.h"

bool zip_write(const Zip *zip, GError **error)
{
    const ArchiveModule *module = module_load("archive", error);
    return module && module->write_zip(zip, error);
}

bool zip_write_files(const char *path, Words files, GError **error)
{
    g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(ZipMember));
    FOR_EACH_WORD (file, files) {
        struct stat info;
        if (stat(file, &info) != 0)
            return fail_errno(error, "cannot read %s", file);
        ZipMember member = {.name = basename(file),
                            .path = file,
                            .size = info.st_size,
                            .permissions = info.st_mode & ALLPERMS};
        g_array_append_val(members, member);
    }
    g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    Zip zip = {.fd = fd,
               .shown_as = path,
               .is_compressed = true,
               .members = (const ZipMember *)members->data,
               .count = members->len};
    return zip_write(&zip, error);
}

GPtrArray *zip_read(GBytes *zip, size_t most, GError **error)
{
    const ArchiveModule *module = module_load("archive", error);
    return module ? module->read_zip(zip, most, error) : NULL;
}

bool tar_pack(Step *step, const char *path, const TarContent *content, GError **error)
{
    const ArchiveModule *module = module_load("archive", error);
    return module && module->pack_tar(step, path, content, error);
}

bool tar_unpack(Step *step, const char *path, const char *directory, GError **error)
{
    const ArchiveModule *module = module_load("archive", error);
    return module && module->unpack_tar(step, path, directory, error);
}
