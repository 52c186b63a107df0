#include "core/base/walk.h"

static bool is_its_own_ancestor(const WalkEntry *directory)
{
    for (const WalkEntry *above = directory->parent; above; above = above->parent)
        if (above->info.st_dev == directory->info.st_dev &&
            above->info.st_ino == directory->info.st_ino)
            return true;
    return false;
}

static void examine(WalkEntry *entry, WalkLinks links)
{
    bool follows = links == FOLLOW_ALL_LINKS || (links == FOLLOW_TOP_LINK && !entry->parent);
    if (fstatat(AT_FDCWD, entry->path, &entry->info, follows ? 0 : AT_SYMLINK_NOFOLLOW) != 0) {
        entry->kind = WALK_MISSING;
        entry->cause = errno;
    } else if (!S_ISDIR(entry->info.st_mode)) {
        entry->kind = S_ISREG(entry->info.st_mode) ? WALK_FILE : WALK_OTHER;
    } else {
        bool loops = links == FOLLOW_ALL_LINKS && is_its_own_ancestor(entry);
        entry->kind = loops ? WALK_LOOP : WALK_DIRECTORY;
    }
}

static int compare_bytes(const void *a, const void *b)
{
    return strcmp(*(Words)a, *(Words)b);
}

/* NULL with errno set if the directory cannot be listed. */
static List *read_names(const char *path, const Walk *walk)
{
    List *names = directory_read(path, walk->names_left ? *walk->names_left : SIZE_MAX);
    if (!names) {
        fd_exit_if_exhausted();
        return NULL;
    }
    if (walk->names_left)
        *walk->names_left -= names->len;
    if (walk->in_byte_order)
        g_ptr_array_sort(names, compare_bytes);
    else
        list_sort(names);
    return names;
}

static bool walk_from(const char *base, const char *name, const WalkEntry *parent, const Walk *walk)
{
    g_autofree char *path = path_join(base, name);
    const char *slash = strrchr(name, '/');
    WalkEntry entry = {
        .path = path, .name = name, .base_name = slash ? slash + 1 : name, .parent = parent};
    examine(&entry, walk->links);
    WalkAction action = walk->visit(&entry, walk->data);
    if (action != WALK_CONTINUE || entry.kind != WALK_DIRECTORY)
        return action != WALK_STOP;

    g_autoptr(List) children = read_names(path, walk);
    if (!children) {
        entry.kind = WALK_UNLISTABLE;
        entry.cause = errno;
        return walk->visit(&entry, walk->data) != WALK_STOP;
    }
    FOR_EACH (const char, child, children) {
        g_autofree char *below = path_join(name, child);
        if (!walk_from(base, below, &entry, walk))
            return false;
    }
    entry.is_empty = children->len == 0;
    if (walk->leave)
        walk->leave(&entry, walk->data);
    return true;
}

bool walk_tree(const char *base, const char *name, const Walk *walk)
{
    return walk_from(base, name, NULL, walk);
}

static WalkAction add_unless_directory(const WalkEntry *entry, void *names)
{
    if (entry->kind == WALK_FILE || entry->kind == WALK_OTHER)
        list_add(names, entry->name);
    return WALK_CONTINUE;
}

List *directory_walk(const char *base, const char *name)
{
    List *names = list_new();
    walk_tree(base, name, &(Walk){.visit = add_unless_directory, .data = names});
    list_sort(names); /* as whole paths, in which `a.txt` comes before `a/b` */
    return names;
}
