#include "core/store/kept_files.h"

#include <stdio.h>

#define KEPT "merlinfs-kept"

static char *numbered_directory(const char *directory, int number)
{
    return g_strdup_printf("%s/" KEPT "/%d", directory, number);
}

char *kept_files_make_directory(const char *directory, mode_t mode, GError **error)
{
    g_autofree char *parent = path_join(directory, KEPT);
    if (!directory_make(parent, error))
        return NULL;
    for (int number = 1;; number++) {
        g_autofree char *path = numbered_directory(directory, number);
        if (mkdir(path, mode) == 0)
            return g_steal_pointer(&path);
        if (errno != EEXIST) {
            error_set_errno(error, "cannot create %s", path);
            return NULL;
        }
    }
}

char *kept_files_free_path(const char *directory, const char *path)
{
    for (int number = 1;; number++) {
        g_autofree char *numbered = numbered_directory(directory, number);
        g_autofree char *kept = path_join(numbered, path_below(path, directory));
        if (!file_or_link_exists(kept))
            return g_steal_pointer(&kept);
    }
}

bool kept_files_move(const char *path, const char *kept, GError **error)
{
    if (!directory_make_parent(kept, error))
        return false;
    return rename(path, kept) == 0 || fail_errno(error, "cannot keep %s as %s", path, kept);
}
