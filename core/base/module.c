#include "core/base/module.h"

#include <dlfcn.h>

const void *module_load(const char *name, GError **error)
{
    g_autofree char *file = g_strdup_printf("merlinfs-%s.so", name);
    g_autofree char *symbol = g_strdup_printf("%s_module", name);
    void *library = dlopen(file, RTLD_NOW); /* found through the program's RPATH */
    const void *table = library ? dlsym(library, symbol) : NULL;
    if (!table)
        fail(error, ELIBACC, "cannot load a part of merlinfs: %s; reinstall it", dlerror());
    return table;
}
