#include "recipes/ray/merlin/workspace_copy.h"

#include "core/base/walk.h"
#include "core/ray/package.h"
#include "core/store/hash_memory.h"

#define ZIP_OVERHEAD 200 /* bytes for each file, besides its name twice */

typedef struct {
    const Workspace *ws;
    dev_t device;  /* of the root */
    List *private; /* real paths */
    List *names;
    int64_t size;
    int64_t largest_size;
    const char *largest; /* one of `names` */
} Selection;

static bool is_private(const Selection *selection, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    if (!real)
        return true;
    FOR_EACH (const char, private, selection->private)
        if (path_below(real, private))
            return true;
    /* Of a state directory, not even the artifacts go. */
    return strstr(real, "/.merlinfs/") || package_is_secret(selection->ws, real);
}

static bool is_full(const Selection *selection)
{
    return selection->size > PACKAGE_LIMIT;
}

/* Selects a regular file or a link to one, and nothing else. */
static void select_file(Selection *selection, const char *name)
{
    g_autofree char *path = path_join(selection->ws->root, name);
    struct stat info;
    if (is_full(selection) || is_private(selection, path))
        return;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return;
    list_add(selection->names, name);
    selection->size += info.st_size + ZIP_OVERHEAD + 2 * (int64_t)strlen(name);
    if (info.st_size >= selection->largest_size) {
        selection->largest = array_item(selection->names, selection->names->len - 1);
        selection->largest_size = info.st_size;
    }
}

static bool is_generated(const WalkEntry *entry)
{
    return streq(entry->name, "build") ||
           g_strv_contains(WORDS(".git", ".venv", "venv", "__pycache__"), entry->base_name);
}

/* The walk enters no mount, since one of them may be our own. */
static WalkAction select_entry(const WalkEntry *entry, void *data)
{
    Selection *selection = data;
    if (!entry->parent)
        return WALK_CONTINUE;
    if (is_generated(entry))
        return WALK_SKIP;
    if (entry->kind == WALK_DIRECTORY) {
        bool is_mount = entry->info.st_dev != selection->device;
        return is_mount || is_private(selection, entry->path) ? WALK_SKIP : WALK_CONTINUE;
    }
    select_file(selection, entry->name);
    return is_full(selection) ? WALK_STOP : WALK_CONTINUE;
}

/* git writes an unusual name in quotes, with C's escapes. */
static char *unquote(const char *line)
{
    if (line[0] != '"')
        return g_strdup(line);
    g_autofree char *inside = g_strndup(line + 1, strlen(line) - 2);
    return g_strcompress(inside);
}

/* A submodule is listed as one directory, and so is left out: Merlin's are gigabytes. */
static bool select_what_git_keeps(Selection *selection, GError **error)
{
    const Workspace *ws = selection->ws;
    Words argv = WORDS("git", "-c", "core.quotePath=true", "ls-files", "--cached", "--others",
                       "--exclude-standard");
    g_auto(GStrv) env = workspace_environ(ws);
    g_autofree char *printed = NULL, *said = NULL;
    int status = 0;
    if (!g_spawn_sync(ws->root, (char **)argv, env, G_SPAWN_SEARCH_PATH_FROM_ENVP, NULL, NULL,
                      &printed, &said, &status, error))
        return false;
    if (status)
        return fail(error, EINVAL, "git cannot list the files to send: %s", g_strchomp(said));
    g_auto(GStrv) lines = g_strsplit(printed, "\n", -1);
    FOR_EACH_WORD (line, lines) {
        g_autofree char *name = unquote(line);
        select_file(selection, name);
    }
    return true;
}

static bool select_files(Selection *selection, GError **error)
{
    const char *root = selection->ws->root;
    g_autofree char *git = path_join(root, ".git");
    struct stat info;
    selection->device = stat(root, &info) == 0 ? info.st_dev : 0;
    if (!file_exists(git))
        walk_tree(root, "",
                  &(Walk){.visit = select_entry, .data = selection, .links = FOLLOW_NO_LINKS});
    else if (!select_what_git_keeps(selection, error))
        return false;
    return !is_full(selection) ||
           fail(error, EFBIG,
                "%s holds more than the %d MiB that Ray takes, %s among it; have git ignore large "
                "files, move them to build/, or use --on ray, which has no such limit",
                root, PACKAGE_LIMIT >> 20, selection->largest);
}

char *workspace_copy_send(Ray *ray, const Workspace *ws, const char *state_root, GError **error)
{
    g_autoptr(List) private = list_of(WORDS(ws->state));
    g_autoptr(List) names = list_new();
    FOR_EACH_WORD (part, WORDS("cluster", "runs", "resources"))
        g_ptr_array_add(private, path_join(state_root, part));
    if (!select_files(&(Selection){.ws = ws, .private = private, .names = names}, error))
        return NULL;
    list_sort(names);
    hash_memory_open(ws);
    g_autoptr(GArray) members = members_new();
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(ws->root, name);
        if (!members_add(members, name, path, error))
            return NULL;
    }
    return package_send(ray, (Member *)members->data, members->len, error);
}
