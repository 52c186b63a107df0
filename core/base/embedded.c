#include "core/base/embedded.h"

#include "core/base/files.h"

const Embedded *embedded_file(const char *path)
{
    FOR_EACH_ROW (Embedded, file, embedded_files, path)
        if (streq(file->path, path))
            return file;
    return NULL;
}

const char *embedded_text(const char *path)
{
    const Embedded *file = embedded_file(path);
    return file ? file->text : NULL;
}

List *embedded_list(const char *directory, const char *suffix)
{
    List *names = list_new();
    FOR_EACH_ROW (Embedded, file, embedded_files, path) {
        const char *name = path_below(file->path, directory);
        if (name && g_str_has_suffix(name, suffix))
            g_ptr_array_add(names, g_strndup(name, strlen(name) - strlen(suffix)));
    }
    return names;
}
