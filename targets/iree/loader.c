#include "targets/iree/loader.h"

#include "core/base/files.h"

#define LOADER_CACHE "/etc/ld.so.cache"

bool loader_add_directories(List *directories, const char *search, const char *origin)
{
    g_auto(GStrv) pieces = g_strsplit_set(search ? search : "", ":;", -1);
    bool is_known = true;
    FOR_EACH_WORD (piece, pieces) {
        GString *directory = g_string_new(*piece ? piece : ".");
        g_string_replace(directory, "${ORIGIN}", origin, 0);
        g_string_replace(directory, "$ORIGIN", origin, 0);
        FOR_EACH_WORD (token, WORDS("$LIB", "${LIB}", "$PLATFORM", "${PLATFORM}"))
            is_known &= !strstr(piece, token);
        g_ptr_array_add(directories, g_string_free(directory, FALSE));
    }
    return is_known;
}

char *loader_find(const char *name, const List *directories)
{
    if (strchr(name, '/'))
        return file_exists(name) ? g_strdup(name) : NULL;
    FOR_EACH (const char, directory, directories) {
        g_autofree char *path = path_join(directory, name);
        if (file_exists(path))
            return g_steal_pointer(&path);
    }
    return NULL;
}

/* Every format of ld.so.cache ends with the libraries' paths, each followed by a NUL. */
List *loader_find_registered(const char *name)
{
    List *paths = list_new();
    g_autoptr(GMappedFile) file = g_mapped_file_new(LOADER_CACHE, FALSE, NULL);
    if (!file || !g_mapped_file_get_length(file))
        return paths;
    const char *start = g_mapped_file_get_contents(file);
    const char *end = start + g_mapped_file_get_length(file);
    g_autofree char *ending = g_strconcat("/", name, NULL);
    size_t size = strlen(ending) + 1; /* with its NUL */
    const char *found = memmem(start, (size_t)(end - start), ending, size);
    while (found) {
        const char *before = memrchr(start, '\0', (size_t)(found - start));
        if (before && before[1] == '/')
            list_add(paths, before + 1);
        found = memmem(found + size, (size_t)(end - found) - size, ending, size);
    }
    return paths;
}
