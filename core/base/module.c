#include "core/base/module.h"

#include "core/base/files.h"

#include <dlfcn.h>

/* A module is beside the program in a build tree, else where modules are installed. An RPATH would
 * do, but has every start look there for each of the system's libraries. */
static char *find_module(const char *name)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *bin = g_path_get_dirname(program ? program : "/");
    g_autofree char *beside = g_strdup_printf("%s/merlinfs-%s.so", bin, name);
    if (file_exists(beside))
        return g_steal_pointer(&beside);
    return g_strdup_printf("%s/" MODULES_FROM_BIN "/merlinfs-%s.so", bin, name);
}

const void *module_load(const char *name, GError **error)
{
    g_autofree char *path = find_module(name);
    g_autofree char *symbol = g_strdup_printf("%s_module", name);
    void *library = dlopen(path, RTLD_NOW);
    const void *table = library ? dlsym(library, symbol) : NULL;
    if (!table)
        fail(error, ELIBACC, "cannot load a part of merlinfs: %s; reinstall it", dlerror());
    return table;
}
