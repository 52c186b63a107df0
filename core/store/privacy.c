#include "core/store/privacy.h"

#include "core/base/walk.h"

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#define ACL_NAME "system.posix_acl_access"
#define MOST_ACL_ENTRIES 64
#define MOST_LISTED 10000 /* below one source; a larger directory counts as private */
#define NOT_THE_OWNER (S_IRWXG | S_IRWXO)

static const Readers owner = {.kind = READERS_OWNER}, all = {.kind = READERS_ALL};

Readers privacy_both(Readers a, Readers b)
{
    if (a.kind == READERS_GROUP && b.kind == READERS_GROUP && a.group != b.group)
        return owner;
    return a.kind < b.kind ? a : b;
}

/* With an access list, the group's bits in a mode are only an upper limit, and any entry may shut
 * somebody out. */
static bool acl_denies_someone(const char *path, mode_t permission)
{
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[MOST_ACL_ENTRIES];
    } acl;
    ssize_t size = getxattr(path, ACL_NAME, &acl, sizeof acl);
    if (size < 0)
        return errno != ENODATA && errno != ENOTSUP;
    size_t count = ((size_t)size - sizeof acl.header) / sizeof acl.entries[0];
    for (size_t i = 0; i < count; i++)
        if (!(GUINT16_FROM_LE(acl.entries[i].e_perm) & permission))
            return true;
    return false;
}

/* Who has that permission for one file or directory. It is S_IROTH or S_IXOTH. */
static Readers permitted(const char *path, mode_t permission)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return owner;
    mode_t group_permission = permission << 3;
    if (!(info.st_mode & group_permission) || acl_denies_someone(path, permission))
        return owner;
    if (info.st_mode & permission)
        return all;
    return (Readers){.kind = READERS_GROUP, .group = info.st_gid};
}

/* The real path of `path`, or of the nearest directory above it that exists. */
static char *nearest_real_path(const char *path)
{
    char *real = realpath(path, NULL);
    if (real)
        return real;
    g_autofree char *parent = g_path_get_dirname(path);
    return streq(parent, path) ? g_strdup("/") : nearest_real_path(parent);
}

static Readers readers_of_file(const char *path, const char *destination)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real)
        return owner;
    Readers readers = permitted(real, S_IROTH);
    for (char *slash = strrchr(real, '/'); slash > real; slash = strrchr(real, '/')) {
        *slash = '\0';
        if (path_below(destination, real))
            break;
        readers = privacy_both(readers, permitted(real, S_IXOTH));
    }
    return readers;
}

typedef struct {
    const char *destination;
    Readers readers; /* of the files so far */
} Survey;

static WalkAction narrow_readers(const WalkEntry *entry, void *data)
{
    Survey *survey = data;
    if (entry->kind == WALK_MISSING || entry->kind == WALK_UNLISTABLE) {
        survey->readers = owner;
    } else if (entry->kind != WALK_DIRECTORY) {
        Readers of_file = readers_of_file(entry->path, survey->destination);
        survey->readers = privacy_both(survey->readers, of_file);
    }
    return survey->readers.kind == READERS_OWNER ? WALK_STOP : WALK_CONTINUE;
}

/* Those who can read every file at or below `path`. */
static Readers readers_of_tree(const char *path, const char *destination)
{
    Survey survey = {.destination = destination, .readers = all};
    size_t names_left = MOST_LISTED;
    walk_tree(path, "",
              &(Walk){.visit = narrow_readers, .data = &survey, .names_left = &names_left});
    return survey.readers;
}

Readers privacy_readers(Words sources, const char *destination)
{
    g_autofree char *real_destination = nearest_real_path(destination);
    Readers readers = all;
    FOR_EACH_WORD (source, sources) {
        g_autofree char *real = realpath(source, NULL);
        if (!real)
            return owner;
        readers = privacy_both(readers, readers_of_tree(real, real_destination));
    }
    return readers;
}

bool privacy_share(const char *path, mode_t mode, Readers readers, GError **error)
{
    if (readers.kind == READERS_OWNER)
        return true;
    if (readers.kind == READERS_GROUP) {
        if (lchown(path, (uid_t)-1, readers.group) != 0)
            return true;              /* we are not in that group, so it stays ours alone */
        lremovexattr(path, ACL_NAME); /* its directory may have given it other readers */
        mode &= ~(mode_t)S_IRWXO;
    }
    return chmod(path, mode & ~file_umask()) == 0 ||
           fail_errno(error, "cannot set the permissions of %s", path);
}

bool privacy_is_kept(const char *path, Readers readers)
{
    struct stat info;
    if (readers.kind == READERS_ALL)
        return true;
    if (stat(path, &info) != 0 || info.st_mode & S_IROTH)
        return false;
    if (!(info.st_mode & S_IRGRP))
        return true;
    return readers.kind == READERS_GROUP && readers.group == info.st_gid &&
           getxattr(path, ACL_NAME, NULL, 0) < 0;
}

/* Some filesystems, such as FAT, give every file the same permissions. */
static bool check_can_be_private(const char *path, Readers readers, GError **error)
{
    if (!file_create(path, "", 0, 0600, error))
        return false;
    bool kept = privacy_is_kept(path, readers);
    unlink(path);
    return kept || fail(error, EPERM,
                        "%s comes from private files, and its filesystem would let others read it; "
                        "choose another directory, or let everyone read those files",
                        path);
}

bool privacy_copy(const char *from, const char *to, mode_t mode, Readers readers, GError **error)
{
    if (readers.kind == READERS_ALL)
        return file_copy(from, to, mode, error);
    return check_can_be_private(to, readers, error) && file_copy(from, to, mode & S_IRWXU, error) &&
           privacy_share(to, mode, readers, error);
}

mode_t privacy_narrow_umask(Readers readers)
{
    mode_t mask = file_umask();
    if (readers.kind != READERS_ALL)
        umask(mask | NOT_THE_OWNER);
    return mask;
}
