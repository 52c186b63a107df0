#include "recipes/chipyard/firesim/permissions.h"

#include "recipes/chipyard/firesim/workload.h"

bool permissions_begin(Chipyard *cy, const char *name, Readers readers, GError **error)
{
    if (readers.kind == READERS_ALL)
        return true;
    FOR_EACH_WORD (directory,
                   WORDS(workload_directory(cy, name), workload_image_directory(cy, name))) {
        if (!directory_make_parent(directory, error))
            return false;
        if (mkdir(directory, S_IRWXU) != 0)
            return fail_errno(error, "cannot create %s", directory);
        if (!privacy_share(directory, 0777, readers, error))
            return false;
    }
    return true;
}

static bool limit_file(const char *path, Readers readers, GError **error)
{
    struct stat info;
    if (lstat(path, &info) != 0 || !S_ISREG(info.st_mode) || privacy_is_kept(path, readers))
        return true;
    if (chmod(path, info.st_mode & S_IRWXU) != 0)
        return fail_errno(error, "cannot keep others from reading %s", path);
    return privacy_share(path, info.st_mode & 0777, readers, error);
}

bool permissions_limit(Chipyard *cy, const char *name, Readers readers, GError **error)
{
    FOR_EACH_WORD (directory,
                   WORDS(workload_directory(cy, name), workload_image_directory(cy, name))) {
        g_autoptr(List) files = directory_walk("/", directory);
        FOR_EACH (const char, file, files)
            if (!limit_file(file, readers, error))
                return false;
    }
    return true;
}

bool permissions_limit_slot(Chipyard *cy, const char *name, const char *slot, GError **error)
{
    Readers readers = privacy_readers(WORDS(workload_directory(cy, name)), slot);
    g_autoptr(List) entries = directory_list(slot, "");
    const char *prefix = chipyard_text(cy, "%s0-", name); /* FireSim's, for the first simulation */
    FOR_EACH (const char, entry, entries) {
        g_autofree char *path = path_join(slot, entry);
        if (g_str_has_prefix(entry, prefix) && !limit_file(path, readers, error))
            return false;
    }
    return true;
}
