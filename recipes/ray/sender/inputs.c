#include "recipes/ray/sender/inputs.h"

#include "core/base/walk.h"
#include "core/store/secrets.h"

#define MOST_FILES 10000

char *marked_path(const char *name)
{
    return g_strconcat(SCRATCH_MARK "/", name, NULL);
}

static bool check_room(size_t taken, const char *path, const char *name, GError **error)
{
    if (taken < MOST_FILES && g_utf8_validate(name, -1, NULL))
        return true;
    return fail(error, E2BIG, "cannot send %s: a job takes %d files, with UTF-8 names", path,
                MOST_FILES);
}

bool task_inputs_add_file(TaskInputs *inputs, const char *path, const char *name, GError **error)
{
    GArray *files = inputs->files;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    if (!check_room(files->len, path, name, error) || !members_add(files, name, path, error))
        return false;
    json_set_text(inputs->order->files, name,
                  g_array_index(files, Member, files->len - 1).hash.hex);
    if (file_is_program(path))
        json_set_bool(inputs->order->programs, name, true);
    return true;
}

/* A secret inside a directory is left out, but one that the user has named is refused. */
static bool add_named_file(TaskInputs *inputs, const char *path, const char *name, GError **error)
{
    if (package_is_secret(inputs->ws, path))
        return fail(
            error, EACCES,
            "%s may hold secrets, and is never sent to Ray; name a copy of it if you mean that",
            path);
    return task_inputs_add_file(inputs, path, name, error);
}

static bool note_directory(TaskInputs *inputs, const char *path, const char *name, GError **error)
{
    if (!check_room(json_object_size(inputs->order->directories), path, name, error))
        return false;
    json_set_bool(inputs->order->directories, name, true);
    return true;
}

/* This takes the files that a cache key covers, so it follows no link to a directory. */
static bool add_directory(TaskInputs *inputs, const char *path, const char *name, GError **error)
{
    if (!note_directory(inputs, path, name, error))
        return false;
    g_autofree char *real = realpath(path, NULL);
    if (!real)
        return true;
    g_autoptr(List) names = directory_walk(real, "");
    bool wants_artifacts = path_is_artifact(inputs->ws, real);
    FOR_EACH (const char, below, names) {
        g_autofree char *file = path_join(real, below);
        g_autofree char *file_name = path_join(name, below);
        bool is_other_jobs = !wants_artifacts && path_is_artifact(inputs->ws, file);
        if (is_other_jobs || package_is_secret(inputs->ws, file))
            continue;
        if (!task_inputs_add_file(inputs, file, file_name, error))
            return false;
    }
    return true;
}

bool task_inputs_add_path(TaskInputs *inputs, const char *spelt, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(spelt, inputs->ws->root);
    g_autofree char *name = scratch_name_of(inputs->ws, path);
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    bool is_sent = is_directory || g_file_test(path, G_FILE_TEST_IS_REGULAR);
    bool holds_on_node = spelt[0] != '/' && !g_str_has_prefix(name, OUTSIDE_FILES "/");
    if (is_sent && !holds_on_node) {
        g_autofree char *on_node = marked_path(name);
        json_set_text(inputs->moves, spelt, on_node);
    }
    if (is_directory)
        return add_directory(inputs, path, name, error);
    return add_named_file(inputs, path, name, error);
}

typedef struct {
    TaskInputs *inputs;
    const char *name; /* of the tree's top */
    GError **error;
} TreeWalk;

static bool add_entry(const TreeWalk *walk, const WalkEntry *entry)
{
    g_autofree char *name = path_join(walk->name, entry->name);
    if (entry->kind == WALK_FILE)
        return add_named_file(walk->inputs, entry->path, name, walk->error);
    if (entry->kind == WALK_DIRECTORY)
        return note_directory(walk->inputs, entry->path, name, walk->error);
    return fail(walk->error, EINVAL, "cannot send %s: it leads to no file or readable directory",
                entry->path);
}

static WalkAction visit_entry(const WalkEntry *entry, void *data)
{
    const TreeWalk *walk = data;
    if (entry->parent && package_is_secret(walk->inputs->ws, entry->path))
        return WALK_SKIP;
    return add_entry(walk, entry) ? WALK_CONTINUE : WALK_STOP;
}

bool task_inputs_add_tree(TaskInputs *inputs, const char *path, const char *name, GError **error)
{
    TreeWalk walk = {.inputs = inputs, .name = name, .error = error};
    return walk_tree(path, "",
                     &(Walk){.visit = visit_entry, .data = &walk, .links = FOLLOW_ALL_LINKS});
}

static bool is_in_name(char character)
{
    return character && !strchr(" \t\r\n\"'=,;:@{}()[]/", character);
}

/* The longest of the moved paths that the text begins with, up to the end of a name; or NULL. */
static const char *moved_path_at(Json *moves, const char *text)
{
    const char *longest = NULL, *path = NULL;
    Json *unused = NULL;
    json_object_foreach (moves, path, unused) {
        if (!g_str_has_prefix(text, path) || is_in_name(text[strlen(path)]))
            continue;
        if (!longest || strlen(path) > strlen(longest))
            longest = path;
    }
    return longest;
}

char *task_inputs_translate(const TaskInputs *inputs, const char *text)
{
    GString *translated = g_string_new(NULL);
    for (const char *at = text; *at;) {
        bool may_begin_path = at == text || (at[-1] != '/' && !is_in_name(at[-1]));
        const char *path = may_begin_path ? moved_path_at(inputs->moves, at) : NULL;
        if (path) {
            g_string_append(translated, json_get_text(inputs->moves, path));
            at += strlen(path);
        } else {
            g_string_append_c(translated, *at);
            at++;
        }
    }
    return g_string_free(translated, FALSE);
}
