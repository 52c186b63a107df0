#include "targets/iree/packages.h"

List *packages_directories(const char *environment)
{
    List *directories = list_new();
    g_autofree char *lib = path_join(environment, "lib");
    g_autoptr(List) names = directory_list(lib, "");
    for (guint i = names->len; i--;) {
        const char *python = names->pdata[i];
        if (!g_str_has_prefix(python, "python3"))
            continue;
        FOR_EACH_WORD (name, WORDS("site-packages", "dist-packages"))
            g_ptr_array_add(directories, path_join(lib, python, name));
    }
    return directories;
}

char *packages_directory(const char *environment)
{
    g_autoptr(List) directories = packages_directories(environment);
    FOR_EACH (const char, packages, directories) {
        g_autofree char *iree = path_join(packages, "iree");
        if (file_exists(iree))
            return g_strdup(packages);
    }
    return NULL;
}

char *packages_version(const char *directory, const char *name)
{
    g_autofree char *prefix = g_strconcat(name, "-", NULL);
    g_autoptr(List) records = directory_list(directory, ".dist-info");
    FOR_EACH (const char, record, records)
        if (g_str_has_prefix(record, prefix))
            return g_strdup(record + strlen(prefix));
    return NULL;
}
