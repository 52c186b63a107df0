#include "core/ray/workdir.h"

#include "core/ray/package.h"
#include "core/store/objects.h"

#define ZIP_OVERHEAD 200 /* bytes for each file, besides its name twice */

typedef struct {
    const Workspace *ws;
    dev_t device;
    List *private; /* real paths */
    List *names;
    int64_t size;
    int64_t largest_size;
    const char *largest;
} Selection;

static bool is_private(const Selection *selection, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    FOR_EACH (const char, private, real ? selection->private : NULL)
        if (path_below(real, private))
            return true;
    return !real || package_is_private(selection->ws, real);
}

static void consider(Selection *selection, const char *name);

static void consider_entries(Selection *selection, const char *name)
{
    g_autofree char *path = path_join(selection->ws->root, name);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *entry; listing && (entry = g_dir_read_name(listing));) {
        g_autofree char *below = path_join(name, entry);
        if (!streq(below, "build") &&
            !g_strv_contains(WORDS(".git", ".venv", "venv", "__pycache__"), entry))
            consider(selection, below);
    }
}

/* Enters neither links nor mounts, one of which may be our own. */
static void consider(Selection *selection, const char *name)
{
    g_autofree char *path = path_join(selection->ws->root, name);
    struct stat info;
    if (selection->size > PACKAGE_LIMIT || lstat(path, &info) != 0 || is_private(selection, path))
        return;
    if (S_ISDIR(info.st_mode) && info.st_dev == selection->device) {
        consider_entries(selection, name);
    } else if (stat(path, &info) == 0 && S_ISREG(info.st_mode)) {
        list_add(selection->names, name);
        selection->size += info.st_size + ZIP_OVERHEAD + 2 * (int64_t)strlen(name);
        if (info.st_size >= selection->largest_size) {
            selection->largest = selection->names->pdata[selection->names->len - 1];
            selection->largest_size = info.st_size;
        }
    }
}

/* A submodule is listed as one directory, and is left out: Merlin's are gigabytes. */
static bool consider_what_git_keeps(Selection *selection, GError **error)
{
    const Workspace *ws = selection->ws;
    g_auto(GStrv) env = workspace_environ(ws);
    g_autofree char *printed = NULL, *said = NULL;
    int status = 0;
    if (!g_spawn_sync(ws->root,
                      (char **)WORDS("git", "-c", "core.quotePath=true", "ls-files", "--cached",
                                     "--others", "--exclude-standard"),
                      env, G_SPAWN_SEARCH_PATH_FROM_ENVP, NULL, NULL, &printed, &said, &status,
                      error))
        return false;
    if (status)
        return fail(error, EINVAL, "git cannot list the files to send: %s", g_strchomp(said));
    g_auto(GStrv) lines = g_strsplit(printed, "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        bool quoted = **line == '"';
        (*line)[strlen(*line) - quoted] = '\0';
        g_autofree char *name = g_strcompress(*line + quoted);
        g_autofree char *path = path_join(ws->root, name);
        if (!g_file_test(path, G_FILE_TEST_IS_DIR))
            consider(selection, name);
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
        consider_entries(selection, "");
    else if (!consider_what_git_keeps(selection, error))
        return false;
    return selection->size <= PACKAGE_LIMIT ||
           fail(error, EFBIG,
                "%s holds more than the %d MiB that Ray takes, %s among it; have git ignore large "
                "files, move them to build/, or use --on ray, which has no such limit",
                root, PACKAGE_LIMIT >> 20, selection->largest);
}

char *workdir_send(Ray *ray, const Workspace *ws, const char *state_root, GError **error)
{
    g_autoptr(List) private = list_new();
    g_autoptr(List) names = list_new();
    FOR_EACH_WORD (part, WORDS("cluster", "runs", "resources"))
        g_ptr_array_add(private, path_join(state_root, part));
    if (!select_files(&(Selection){ws, .private = private, .names = names}, error))
        return NULL;
    list_sort(names);
    g_free(objects_open(ws));
    g_autoptr(GArray) members = members_new();
    FOR_EACH (const char, name, names) {
        g_autofree char *path = path_join(ws->root, name);
        if (!members_add(members, name, path, error))
            return NULL;
    }
    return package_send(ray, (Member *)members->data, members->len, error);
}
