#include "targets/model/weights.h"

#include "core/base/text.h"
#include "targets/model/model.h"
#include "targets/tensor/files.h"

List *weights_names(const Interface *interface)
{
    g_autofree void **keys = g_hash_table_get_keys_as_array(interface->weights_files, NULL);
    List *names = list_of((Words)keys);
    list_sort(names);
    return names;
}

/* The path is not made canonical, since `link/..` is not the directory that holds the link. */
static char *path_beside(const char *model, const char *name)
{
    g_autofree char *directory = g_path_get_dirname(model);
    return path_join(directory, name);
}

/* Links are the user's own, so only the name counts. No real name has this directory in it. */
static bool leads_outside(const char *name)
{
    g_autofree char *path = g_canonicalize_filename(name, "/\n");
    return !path_below(path, "/\n");
}

static bool check_file(const char *model, const char *name, int64_t needed, GError **error)
{
    g_autofree char *path = leads_outside(name) ? NULL : path_beside(model, name);
    g_autofree char *shown = text_one_line(path ? path : name, PATH_MAX);
    if (!path)
        return fail(error, EINVAL,
                    "%s names the weights %s, which are outside its directory; save it again with "
                    "them beside it",
                    model, shown);
    if (!model_check_not_special(path, error))
        return false;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GString) start = file_read_start(path, strlen(GIT_LFS_POINTER), &cause);
    if (g_error_matches(cause, FAILURE, ENOENT))
        return fail(error, ENOENT,
                    "%s keeps its weights in %s, which does not exist; download or copy that file "
                    "too",
                    model, shown);
    if (cause)
        return fail(error, cause->code,
                    "%s keeps its weights in %s: %s; make it readable, or use a "
                    "copy of the model and its weights",
                    model, shown, g_strerror(cause->code));
    if (streq(start->str, GIT_LFS_POINTER))
        return fail(error, EINVAL,
                    "%s is only a Git LFS pointer; fetch the weights with `git lfs pull`", shown);
    int64_t size = file_size_or_zero(path);
    if (size >= needed)
        return true;
    return fail(error, EINVAL,
                "%s is cut short: the model needs %" G_GINT64_FORMAT " bytes of it, and it has "
                "%" G_GINT64_FORMAT "; download or copy it again",
                shown, needed, size);
}

bool weights_check(const Interface *interface, const char *model, GError **error)
{
    g_autoptr(List) names = weights_names(interface);
    FOR_EACH (const char, name, names) {
        const int64_t *needed = g_hash_table_lookup(interface->weights_files, name);
        if (!check_file(model, name, *needed, error))
            return false;
    }
    return true;
}

/* A directory on the way may be the link. */
static bool is_linked(const char *name, const char *directory)
{
    g_autofree char *path = g_canonicalize_filename(name, directory);
    g_autofree char *real = realpath(path, NULL);
    struct stat info;
    if (!real || stat(real, &info) != 0)
        return false;
    return !streq(real, path) || info.st_nlink > 1;
}

bool weights_are_linked(const Interface *interface, const char *model)
{
    g_autofree char *directory = g_path_get_dirname(model);
    g_autoptr(List) names = weights_names(interface);
    FOR_EACH (const char, name, names)
        if (is_linked(name, directory))
            return true;
    return false;
}

/* There are none if the model cannot be parsed. */
static List *find_paths(const Workspace *ws, const char *model)
{
    g_autoptr(Interface) interface = interface_read(ws, model, NULL);
    g_autoptr(List) names = interface ? weights_names(interface) : NULL;
    List *paths = list_new();
    FOR_EACH (const char, name, names)
        g_ptr_array_add(paths, path_beside(model, name));
    return paths;
}

bool weights_are_beside(const Workspace *ws, const char *model)
{
    g_autoptr(List) paths = find_paths(ws, model);
    FOR_EACH (const char, path, paths)
        if (!file_exists(path))
            return false;
    return paths->len > 0;
}

int weights_model_size_mib(const Workspace *ws, const char *model)
{
    g_autoptr(List) paths = find_paths(ws, model);
    int64_t size = file_size_or_zero(model);
    FOR_EACH (const char, path, paths)
        size += file_size_or_zero(path);
    return (int)(size >> 20);
}
